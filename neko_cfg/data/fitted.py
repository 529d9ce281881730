"""Sources and steps that learn something from the training data, such as a vocabulary or a scale."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any


class Fitted:
    """Mix it into a source or a step. It is fitted to the training part alone, and a run stores what it learnt.

    The part of the same `state_name` in an evaluation dataset, or in a predictor, is given that state.
    """

    is_fitted = False
    note = ""  # what the user should know of the training data, if `fit` finds anything

    @property
    def state_name(self) -> str:
        return type(self).__name__

    def fit(self, training: Any) -> None:
        """A source gets the indices of its training samples; a step gets those samples, as they reach it."""
        raise NotImplementedError

    def state_dict(self) -> dict[str, Any]:
        """What was learnt, as JSON values and arrays."""
        raise NotImplementedError

    def load_state_dict(self, state: dict[str, Any]) -> None:
        raise NotImplementedError


def numbered(named: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """With names that a run can store them by: "Tokenize", "Tokenize 2" and so on."""
    counts = Counter[str]()
    for name, step in named:
        counts[name] += 1
        yield f"{name} {counts[name]}".removesuffix(" 1"), step
