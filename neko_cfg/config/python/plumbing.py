"""Calls that run while loading yet leave their items deferred: config functions, and list and dict plumbing."""

from __future__ import annotations

from itertools import repeat
from types import BuiltinMethodType, GeneratorType
from typing import Any

from ..capture import VIEWS
from ..markers import ref, replace
from ..tree import REPLACE, Origin, entries
from .functions import ConfigFunction
from .session import Session, Waiting
from .sites import Site

_PLUMBING = (dict, list, tuple, zip, enumerate)
# For each method of a list or dict, the positional argument that it only stores or hands back.
_STORED_ARGUMENT = {"append": 0, "insert": 1, "get": 1, "pop": 1, "setdefault": 1, "fromkeys": 1}
_REORDERS = frozenset({"insert", "pop", "remove", "reverse", "sort"})
_ONLY_READS = frozenset({"copy", "count", "fromkeys", "get", "index", "items", "keys", "values"})
_COMPARES_ITEMS = frozenset({"sort", "index", "count", "remove"})


def runs_while_loading(target: Any) -> bool:
    kind = type(target)
    if kind is type:
        return target in _PLUMBING
    if kind is BuiltinMethodType:
        return type(target.__self__) in (dict, list) or target.__self__ is dict
    return kind is ConfigFunction or target is ref or target is replace


def plumb(session: Session, site: Site, target: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Run a config function or container plumbing, which leave the items that they handle deferred."""
    if target is dict and not arguments:
        return session.own(keywords, dict(site.keyed), site.origin)
    if target is ref:
        return ref(*map(session.need, arguments, repeat(False)), **keywords)
    if target is replace:
        return _replacing(session, site, *arguments, **keywords)
    if type(target) is ConfigFunction:
        result = session.expand(target.body, arguments, keywords)
        return session.own(result, {}, site.origin) if type(result) is GeneratorType else result
    if type(target) is not type:
        return _container_method(session, site, target, arguments, keywords)
    arguments = tuple(map(session.need, arguments))
    result = target(*arguments, **(keywords if target is dict else session.use(keywords)))
    if target in (zip, enumerate):
        return session.own(result, {}, site.origin)
    if target is dict:
        result = {session.use(key): item for key, item in result.items()}
    return session.own(result, inherited_origins(session, result, arguments, site.origin) | site.keyed, site.origin)


def _replacing(session: Session, site: Site, value: Any, /) -> Any:
    if type(value) is Waiting:  # marked in place, since one call is one object
        value.node[REPLACE], value.node.origins = True, {**value.node.origins, REPLACE: site.origin}
        return value
    marked = replace(value)
    if marked is value:
        return value
    return session.own(marked, inherited_origins(session, marked, [value], site.origin), site.origin)


def _container_method(session: Session, site: Site, method: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
    receiver, name = method.__self__, method.__name__
    origins = session.origins_of(receiver)
    if name not in _ONLY_READS:
        session.before_changing(receiver)
    if name in _COMPARES_ITEMS:
        session.use(receiver, strict=False)
    if name in _COMPARES_ITEMS or (origins is None and name not in ("get", "fromkeys")):
        arguments, keywords = session.use(arguments, strict=False), session.use(keywords, strict=False)
    else:
        stored = _STORED_ARGUMENT.get(name)
        arguments = [item if index == stored else session.need(item) for index, item in enumerate(arguments)]
    before = session.own(list(receiver), origins) if origins and name in _REORDERS and type(receiver) is list else None
    length = 0 if origins is None else len(receiver)
    result = method(*arguments, **keywords)
    if name in ("copy", "fromkeys") or type(result) in VIEWS:
        session.own(result, dict(origins or {}), site.origin)
    elif before is not None:
        session.own(receiver, inherited_origins(session, receiver, [before], site.origin))
    elif origins is not None and type(receiver) is list:
        origins.update(dict.fromkeys(range(length, len(receiver)), site.origin))
    elif origins is not None and name in ("update", "setdefault"):
        given = [*keywords, *(key for item in arguments if type(item) is dict for key in item)]
        changed = given if name == "update" else list(receiver)[length:]
        origins.update({key: site.keyed.get(key, site.origin) for key in changed})
    return result


def inherited_origins(session: Session, result: Any, sources: Any, default: Origin) -> dict[Any, Origin]:
    """Items keep the line that wrote them when they move from the `sources` into a new container."""
    is_dict = type(result) is dict
    known = {
        key if is_dict else id(item): record[1][key]
        for record in (session.written.get(id(source)) for source in sources)
        if record and type(record[0]) in ((dict,) if is_dict else (list, tuple))
        for key, item in entries(record[0])
        if key in record[1]
    }
    return {key: known.get(key if is_dict else id(item), default) for key, item in entries(result)}
