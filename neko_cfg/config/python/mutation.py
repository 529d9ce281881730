"""Assignment to an item or an attribute, in config code."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from ..tree import TARGET, Node, Origin
from .frames import config_frames
from .session import Waiting, running_session


class Mutation:
    """Stands in for the object on the left of `x[key] = ...`, `x.name = ...` or `del`."""

    def __init__(self, subject: Any, origin: Origin) -> None:
        object.__setattr__(self, "state", (subject, origin))

    def __getattribute__(self, name: str) -> Any:
        return running_session().need(getattr(_subject(self), name))

    def __setattr__(self, name: str, value: Any) -> None:
        session, subject = running_session(), _subject(self)
        value = session.use(value, strict=not isinstance(subject, ModuleType))  # a parent may store a reference
        session.before_changing(subject, name)
        settable = next(config_frames()).f_globals.get("__neko_settable__")
        setattr(settable(subject) if settable else subject, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(_subject(self), name)

    def __getitem__(self, key: Any) -> Any:
        return running_session().need(_subject(self)[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        session, (subject, origin) = running_session(), object.__getattribute__(self, "state")
        if call := _editable_call(subject, key):
            call[key], call.origins = session.tree(value, origin), {**call.origins, key: origin}
            return
        subject = session.need(subject)
        session.before_changing(subject)
        origins = session.origins_of(subject)
        subject[key] = session.use(value, strict=type(subject) not in (dict, list)) if origins is None else value
        if origins is not None and type(key) is not slice:
            origins[key % len(subject) if type(subject) is list else key] = origin

    def __delitem__(self, key: Any) -> None:
        call = _editable_call(object.__getattribute__(self, "state")[0], key)
        del (call or _subject(self))[key]


def _subject(mutation: Mutation) -> Any:
    return running_session().need(object.__getattribute__(mutation, "state")[0])


def _editable_call(subject: Any, key: Any) -> Node | None:
    is_open = type(subject) is Waiting and subject.node.built is None and subject.node[TARGET] is not getattr
    if not is_open or type(key) is not str:
        return None
    # What the standard library gives, such as a deep copy or parsed JSON, is data: the key is one of its own.
    home = str(getattr(subject.node[TARGET], "__module__", "")).partition(".")[0]
    return None if home in ("builtins", "collections", "copy", "json", "tomllib", "yaml") else subject.node
