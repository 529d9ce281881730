"""The dict in which an mmengine file meets its parents' values."""

from __future__ import annotations

from typing import Any

from ..capture import NODE_TYPE
from ..errors import ConfigError, suggest
from ..python.frames import running_line
from ..python.session import running_session
from ..tree import MMCV_REPLACE, UNKNOWN, Node


class Inherited(dict[Any, Any]):
    """Its keys are attributes too, it copies the plain dicts and lists put into it, and `update` goes deep."""

    def __getattr__(self, key: str) -> Any:
        if key.startswith("__"):
            raise AttributeError(key)
        if key not in self:
            raise ConfigError(f"the parents have no key {key!r} here.", fix=suggest(key, self))
        return self[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(key, inherited(value))
        if origins := _origins(self):
            origins[key] = running_line() or UNKNOWN

    __setattr__, __delattr__ = __setitem__, dict.__delitem__

    def update(self, other: Any = (), /, **more: Any) -> None:
        for key, value in dict(other, **more).items():
            if isinstance(value, dict) and isinstance(self.get(key), dict):
                self[key].update(value)
            else:
                self[key] = value

    def merge(self, other: dict[Any, Any]) -> None:
        """Like `update`, but it follows `_delete_=True`, and takes a copy of everything."""
        if other.get(MMCV_REPLACE):
            self.clear()
        for key, value in other.items():
            if isinstance(value, dict) and isinstance(self.get(key), dict):
                self[key] = inherited(self[key], is_copy=True)  # another name for the old dict keeps it as it was
                self[key].merge(value)
            elif key != MMCV_REPLACE:
                self[key] = inherited(value, is_copy=True)

    def pop(self, key: Any, default: Any = None) -> Any:
        return super().pop(key, default)

    def copy(self) -> Inherited:
        return _noted(Inherited((key, inherited(item)) for key, item in self.items()), self)


NODE_TYPE[Inherited] = Node


def inherited(value: Any, is_copy: bool = False) -> Any:
    """A copy in which each dict is an `Inherited`. Those that are already stay themselves, unless `is_copy`."""
    if type(value) in (list, tuple):
        return _noted(type(value)(inherited(item, is_copy) for item in value), value)
    if type(value) is dict or (is_copy and type(value) is Inherited):
        return _noted(Inherited((key, inherited(item, is_copy)) for key, item in value.items()), value)
    return value


def _origins(value: Any) -> dict[Any, Any] | None:
    session = running_session(None)
    return session.origins_of(value) if session else None


def _noted(copy: Any, original: Any) -> Any:
    origins = _origins(original)
    return running_session().own(copy, dict(origins)) if origins else copy
