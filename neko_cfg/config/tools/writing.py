"""What the writers of each format share."""

from __future__ import annotations

import contextlib
from typing import Any

from ..capture import NODE_TYPE
from ..errors import ConfigError
from ..secrets import Secrets
from ..text import escape
from ..tree import CONTAINERS, MARKERS, UNKNOWN, Origin, Place, Ready, container, entries, rebuilt, walk
from ..view import located
from .source_code import Unwritable


def standalone(config: Any) -> Place:
    """The root of a config that may be a part of a larger one, with references in place of its secrets."""
    document, path = located(config)
    if not path:
        return Place(concealed(document.root, Secrets(config)))
    raise ConfigError(
        "only a whole config can be written: a part's references may lead outside it.", fix="pass the root."
    )


def concealed(root: Any, secrets: Secrets) -> Any:
    """A copy of a tree, and of its history, with a reference in place of each secret."""
    copies: dict[int, Any] = {}

    def history(origin: Origin) -> Origin:
        earlier = origin.earlier and (conceal(origin.earlier[0]), history(origin.earlier[1]))
        return Origin(origin.file if origin.line else secrets.redact(origin.file), origin.line, earlier)

    def conceal(value: Any) -> Any:
        if type(value) is str:
            return secrets.with_references(value)
        if type(value) is int and value.bit_length() < 256:  # a password of digits
            return secrets.references.get(str(value), value) if str(value) not in secrets.variables else value
        if id(value) in copies:
            return copies[id(value)]
        if type(value) is Ready and type(value.value) in (str, *NODE_TYPE):
            with contextlib.suppress(Unwritable):
                data = _as_tree(value.value, value.origin or UNKNOWN)
                texts = [place.value for place in walk(Place(data)) if type(place.value) is str]
                if any(secrets.with_references(text) != text for text in texts):
                    thawed_data.append(data)
                    return copies.setdefault(id(value), conceal(data))
        if type(value) not in CONTAINERS:
            return value
        made = copies[id(value)] = rebuilt(Place(value), lambda child: conceal(child.value))
        vars(made).update(vars(value), origins={key: history(origin) for key, origin in value.origins.items()})
        return made

    thawed_data: list[Any] = []  # kept, since `copies` goes by id
    return conceal(root) if secrets else root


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
