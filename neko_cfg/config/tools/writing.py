"""What the writers of each format share."""

from __future__ import annotations

from typing import Any

from ..capture import NODE_TYPE
from ..errors import ConfigError
from ..text import escape
from ..tree import MARKERS, UNKNOWN, Origin, Place, Ready, container, entries
from ..view import located
from .source_code import Unwritable


def standalone(config: Any) -> Place:
    """The root of a config that may be a part of a larger one."""
    document, path = located(config)
    if not path:
        return Place(document.root)
    raise ConfigError(
        "only a whole config can be written: a part's references may lead outside it.", fix="pass the root."
    )


def thawed(place: Place) -> Place:
    """Plain data that was computed while loading, as if it had been written out."""
    value = place.value
    return place.holding(_as_tree(value.value, place.origin or UNKNOWN)) if type(value) is Ready else place


def _as_tree(value: Any, origin: Origin) -> Any:
    if type(value) not in NODE_TYPE:
        return escape(value) if type(value) is str else value
    items = {key: _as_tree(item, origin) for key, item in entries(value)}
    if not MARKERS.isdisjoint(items):
        raise Unwritable("it holds computed data with keys that look like markers")
    return container(
        NODE_TYPE[type(value)], items if type(value) is dict else items.values(), dict.fromkeys(items, origin)
    )


def refusal(place: Place, reason: Unwritable, form: str) -> ConfigError:
    built = [("it was built at", place.value.origin)] if type(place.value) is Ready else []
    fix = "write it as a call inside make_cfg(), or move it into a module that can be imported."
    return ConfigError.at(place, f"cannot be written as {form}: {reason}.", fix, built)
