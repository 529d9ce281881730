"""From a table's features to a network's input, by what was seen in the training rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..errors import DataError
from .features import CATEGORY, Features

MOST_CATEGORIES = 100

# For each column, by name: its `kind`, and either its `categories` or its `mean`, `centre` and `spread`.
Columns = dict[str, dict[str, Any]]


def fitted_columns(features: Features, rows: Any, scale: bool) -> Columns:
    """A column that has no value in these rows is left out."""
    values, columns = features.values, Columns()

    def blocks() -> Iterator[Any]:
        size = max(1, 2**18 // values.shape[1])
        return (values[rows[start : start + size]].astype(np.float64) for start in range(0, len(rows), size))

    totals, counts = sum(np.stack([np.nansum(block, 0), (block == block).sum(0)]) for block in blocks())  # type: ignore[misc]
    means = totals / np.maximum(counts, 1)
    squares = sum(np.nansum((block - means) ** 2, 0) for block in blocks()) if scale else np.zeros_like(means)
    spreads = np.sqrt(squares / np.maximum(counts, 1))
    for index, (name, kind) in enumerate(features.kinds.items()):
        if counts[index] and kind == CATEGORY:
            columns[name] = dict(kind=kind, categories=_categories(values[rows, index], list(features.codes[name])))
        elif counts[index]:
            mean, spread = float(means[index]), float(np.float32(spreads[index]))
            columns[name] = dict(kind=kind, mean=mean, centre=mean if scale else 0.0, spread=spread or 1.0)
    if not any(column.get("categories", True) for column in columns.values()):
        raise DataError(f"the training rows have nothing to learn from in the columns {', '.join(features.kinds)}.")
    return columns


def _categories(codes: Any, words: list[str]) -> list[str]:
    """All or, of many, the commonest that repeat."""
    counts = np.bincount(codes[~np.isnan(codes)].astype(int))
    seen = np.flatnonzero(counts >= (1 if np.count_nonzero(counts) <= MOST_CATEGORIES else 2))
    return sorted(words[code] for code in sorted(seen, key=lambda code: (-counts[code], words[code]))[:MOST_CATEGORIES])


class Encoder:
    """The input has the numbers and dates first, and then a 0 or 1 for each category of each other column."""

    def __init__(self, columns: Columns, features: Features) -> None:
        """`features` has at least these columns."""
        self._values = features.values
        positions = {name: index for index, name in enumerate(features.kinds)}
        numeric = {name: column for name, column in columns.items() if column["kind"] != CATEGORY}
        self.names = list(numeric)
        self._numeric = np.array([positions[name] for name in numeric], int)
        self._mean, self._centre, self._spread = (
            np.array([column[key] for column in numeric.values()], np.float32) for key in ("mean", "centre", "spread")
        )
        # By column: the place of each code's 1, or -1. The last is for a missing value.
        self._slots: dict[int, Any] = {}
        self.unseen: dict[str, list[str]] = {}
        for name, column in columns.items():
            if name not in numeric:
                slots = {word: len(self.names) + index for index, word in enumerate(column["categories"])}
                words = features.codes.get(name, {})
                self._slots[positions[name]] = np.array([*(slots.get(word, -1) for word in words), -1])
                self.names += [f"{name}={word}" for word in slots]
                self.unseen[name] = [word for word in words if word not in slots]

    def __getitem__(self, index: Any) -> Any:
        rows = np.atleast_2d(self._values[index])
        numbers = rows.take(self._numeric, 1)
        encoded = np.zeros((len(rows), len(self.names) + 1), np.float32)  # a -1 falls into the spare last place
        filled = np.where(np.isnan(numbers), self._mean, numbers)
        encoded[:, : len(self._numeric)] = (filled - self._centre) / self._spread
        for position, slots in self._slots.items():
            encoded[np.arange(len(rows)), slots[np.fmax(rows[:, position], -1).astype(int)]] = 1
        return encoded[:, :-1] if isinstance(index, slice) or np.ndim(index) else encoded[0, :-1]
