"""The copy that a plain reference makes of a part of the tree."""

from __future__ import annotations

import re
from typing import Any

from .budget import Budget
from .errors import ConfigError
from .text import RELATIVE_START, has_reference, shared_path
from .tree import CONTAINERS, KeyPath, Place, Ready, format_path, is_call, is_constant, parse_path, rebuilt, walk


class Copier:
    """Copies the part at `top`, to stand at `destination`. That is the same place if the copy is only to be edited."""

    def __init__(self, top: Place, destination: Place, budget: Budget, for_edits: bool) -> None:
        self._top, self._destination, self._budget, self._for_edits = top, destination, budget, for_edits
        self._moves = top.path != destination.path
        self._copies: dict[int, Any] = {}

    def copy(self, place: Place) -> Any:
        value = place.value
        if type(value) is str:
            return _anchored(place, self._top.path) if self._moves and "$" in value else value
        if type(value) is Ready and value.origin and self._moves and not is_constant(value.value):
            raise self._cannot_copy(place)
        if type(value) not in CONTAINERS:
            return value
        if is_call(value) and value.shared and not self._moves and place is not self._top:
            return value  # its other uses must see the same object
        if id(value) not in self._copies:
            self._copies[id(value)] = self._new(place)
        elif is_call(value):
            self._copies[id(value)].shared = True
        return self._copies[id(value)]

    def _new(self, place: Place) -> Any:
        value = place.value
        self._budget.spend_values(len(value) + 1, self._destination)
        made = rebuilt(place, self.copy)
        # An edit elsewhere may reach a call through its references, and then it is another recipe.
        if is_call(value) and not (self._for_edits and any(has_reference(inner.value) for inner in walk(place))):
            made.recipe = value.recipe or value
        return made

    def _cannot_copy(self, place: Place) -> ConfigError:
        problem = f"cannot copy {format_path(place.path)}: that object was built while its file loaded."
        fix = f"use the same object with '${{shared:{format_path(self._top.path)}}}', or write a second call."
        return ConfigError.at(self._destination, problem, fix, [("it was built at", place.value.origin)])


def _anchored(place: Place, top: KeyPath) -> str:
    """The text for a copy of the subtree at `top`: what it shares within stays within, and the rest stays put."""
    path, top_depth = place.path, len(top)
    shared = parse_path(shared_path(place.value) or "") or ()
    if len(shared) > top_depth and shared[:top_depth] == tuple(map(str, top)):
        return f"${{shared:{'.' * (len(path) - top_depth)}{format_path(shared[top_depth:])}}}"

    def anchor(start: re.Match[str]) -> str:
        depth = len(path) - len(start[2])
        if depth >= top_depth or depth < 0:
            return start[0]
        return f"{start[1]}{format_path(path[:depth])}{'.' if depth else ''}"

    return RELATIVE_START.sub(anchor, place.value)
