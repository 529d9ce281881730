"""The one walk from a tree to plain values, which reading, building and checking each finish their own way."""

from __future__ import annotations

from typing import Any

from .errors import NeedsBuilding
from .references import Resolver, circular
from .text import is_special
from .tree import CONTAINERS, EDITS, PLAIN_TYPE, TARGET, Node, Place, Ready


class Walker:
    """Gives plain dicts, lists and tuples with references resolved. Calls stay dicts."""

    def __init__(self, resolver: Resolver) -> None:
        self.resolver = resolver
        self._results: dict[int, tuple[Any, Any]] = {}
        self._in_progress: dict[int, Place] = {}

    def visit(self, written: Place) -> Any:
        place, value = written, written.value
        if type(value) is not Node or value.shared or EDITS in value:
            try:
                place = self.resolver.follow(written)
            except NeedsBuilding:
                return value
            value = place.value
        kind, identity = type(value), id(value)
        if kind not in CONTAINERS:
            return value.value if kind is Ready else value
        if identity in self._results:
            return self._results[identity][1]
        if identity in self._in_progress:
            raise circular([written, place])
        self._in_progress[identity] = place
        try:
            if kind is not Node:
                items = [item if _is_plain(item) else self.visit(Place(item, place, i)) for i, item in enumerate(value)]
                result = PLAIN_TYPE[kind](items)
            else:
                result = self.call(place) if TARGET in value else self.mapping(place)
        finally:
            del self._in_progress[identity]
        if value.original is not None:
            result = self.same_as(value.original, result)
        self._results[identity] = value, result
        return result

    def fields(self, place: Place) -> dict[Any, Any]:
        visit = self.visit
        return {key: item if _is_plain(item) else visit(Place(item, place, key)) for key, item in place.value.items()}

    def mapping(self, place: Place) -> Any:
        return self.fields(place)

    def same_as(self, original: Any, result: Any) -> Any:
        return result

    def call(self, place: Place) -> Any:
        return self.fields(place)


def _is_plain(value: Any) -> bool:
    """Whether a value is its own meaning, so that a walker need not make a place for it."""
    kind = type(value)
    return not is_special(value) if kind is str else kind not in CONTAINERS and kind is not Ready
