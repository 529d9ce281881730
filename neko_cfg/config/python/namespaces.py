"""The module that a config file runs in, and how other code finds it by name for just as long as it is in use."""

from __future__ import annotations

import sys
import weakref
from types import ModuleType
from typing import Any

SET_VARIABLE = "__neko_set__"  # in a config module, what sets a variable of any module for its load
MODULE = "__neko_module__"  # in a config module, itself: its functions hold its variables, and so keep it alive
ORDINARY_NAME = "__neko_name__"  # in a module of constants, the name by which other code imports it, and from where


class ConfigModule(ModuleType):
    def __setattr__(self, name: str, value: Any) -> None:
        vars(self)[SET_VARIABLE](self, name, value)


class PackageStandIn(ModuleType):
    """Holds one load's config modules, and passes other names to the real package."""


class Rewritten:
    """A function whose calls wait. Its source does not mean what plain Python would make of it."""


class _Listing(ModuleType):
    """Stands in `sys.modules`, where dataclasses, pickle and MindSpore's compiler look a class's module up."""

    __slots__ = ("_classes", "_module")

    def __init__(self, module: ModuleType) -> None:
        super().__init__(module.__name__)
        self._module = weakref.ref(module)
        self._classes: weakref.WeakValueDictionary[str, type] = weakref.WeakValueDictionary()

    @property
    def __dict__(self) -> dict[str, Any]:  # type: ignore[override]
        module = self._module()
        return {"__name__": self.__name__, **dict(self._classes.items())} if module is None else vars(module)

    def __getattr__(self, name: str) -> Any:
        if name not in self.__dict__:
            raise AttributeError(name)
        return self.__dict__[name]


_listings: dict[str, _Listing] = {}


def list_module(module: ModuleType) -> None:
    """Let a module be found by name while any function or class of it lives, and forget those that are gone."""
    for name, listing in list(_listings.items()):
        if listing._module() is None and not listing._classes:
            del _listings[name]
            sys.modules.pop(name, None)
    if module.__name__ not in _listings:
        sys.modules[module.__name__] = _listings[module.__name__] = _Listing(module)


def list_classes(module: ModuleType) -> None:
    """A class with no methods does not hold its module, yet its objects may still be pickled."""
    if listing := _listings.get(module.__name__):
        classes = {name: value for name, value in vars(module).items() if isinstance(value, type)}
        listing._classes.update({name: kind for name, kind in classes.items() if kind.__module__ == module.__name__})
