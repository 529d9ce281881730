"""Plain functions that read a config function's variables."""

from __future__ import annotations

from collections.abc import Callable
from types import CellType, FunctionType
from typing import Any

from ..capture import same_items
from ..errors import ConfigError
from ..text import has_reference
from ..tree import TARGET, Node, Place, walk

_EMPTY = object()


class Closures:
    """They outlive the load, so the variables that they read must end up holding real objects."""

    def __init__(self) -> None:
        self._functions: set[FunctionType] = set()
        self._in_order: list[FunctionType] = []
        self._calls: list[tuple[Node, list[Any]]] = []

    def add(self, function: FunctionType) -> None:
        self._functions.add(function)
        self._in_order.append(function)

    def note_call(self, call: Node) -> None:
        """A waiting call of a closure must see the variables as they are now."""
        if call[TARGET] in self._functions:
            self._calls.append((call, _contents(call[TARGET])))

    def finish(self, use: Callable[[Any], Any]) -> None:
        for call, contents in self._calls:
            function = call[TARGET]
            if not same_items(contents, _contents(function)):  # rebound since the call was written
                cells = tuple(CellType() if content is _EMPTY else CellType(content) for content in contents)
                call[TARGET] = FunctionType(function.__code__, function.__globals__, None, function.__defaults__, cells)
                call[TARGET].__kwdefaults__ = function.__kwdefaults__
                self.add(call[TARGET])
        for function in list(self._in_order):
            for cell, content in zip(function.__closure__ or (), _contents(function), strict=True):
                if content is not _EMPTY:
                    cell.cell_contents = use(content)

    def refuse_references(self, tree: Any) -> None:
        for place in walk(Place(tree)) if self._functions else ():
            is_closure = type(place.value) is FunctionType and place.value in self._functions
            for content in filter(has_reference, _contents(place.value) if is_closure else ()):
                problem = f"this function reads the reference {content!r}, which is plain text to it."
                raise ConfigError.at(place, problem, "pass the value as an argument: partial(function, '${key}').")


def _contents(function: FunctionType) -> list[Any]:
    # An empty cell equals only another empty one, and comparing with one never looks at the contents.
    return [_EMPTY if cell == CellType() else cell.cell_contents for cell in function.__closure__ or ()]
