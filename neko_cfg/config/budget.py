"""How much the references of one config may expand to, all together."""

from __future__ import annotations

from collections.abc import Sized
from typing import Any

from . import limits
from .errors import LimitError
from .tree import Place

_SMALL_SECTION = 50


class Budget:
    def __init__(self) -> None:
        self._values = self._characters = self._grammar = self._searches = 0

    def spend_values(self, count: int, place: Place) -> None:
        self._values += count
        if self._values > limits.COPIED_VALUES:
            problem = f"references expand to more than {limits.COPIED_VALUES:,} values."
            raise LimitError.at(place, problem, "use ${shared:...}, which copies nothing.")

    def spend_text(self, value: Any, place: Place) -> None:
        """Count a value that is about to become part of a text."""
        if isinstance(value, (str, bytes)):
            self._characters += len(value)
        elif type(value) is int:
            self._characters += value.bit_length() // 3
        if self._characters > limits.TEXT_LENGTH:
            problem = f"references expand to more than {limits.TEXT_LENGTH:,} characters."
            raise LimitError.at(place, problem, "check for texts that repeat one another.")

    def spend_grammar(self, text: str, place: Place) -> None:
        self._grammar += len(text)
        if self._grammar > limits.GRAMMAR_LENGTH:
            problem = f"texts with resolvers or nested references have more than {limits.GRAMMAR_LENGTH:,} characters."
            raise LimitError.at(place, problem, "compute each value at one key, and refer to that key.")

    def may_search(self, names: Sized) -> bool:
        """Whether to look for a near name. Doing so for every mistake in a large section takes quadratic time."""
        self._searches += len(names) > _SMALL_SECTION
        return len(names) <= _SMALL_SECTION or self._searches <= limits.SUGGESTIONS
