"""The feature columns of a table, as they are written: numbers, dates and categories, four bytes to a cell."""

from __future__ import annotations

import zlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import DataError
from .cells import MISSING, as_number, class_name, folded, starts_like_a_number

if TYPE_CHECKING:
    from .table import Table

NUMBER, DATE, CATEGORY = "number", "date", "category"
MOST_DISTINCT_TEXTS = 100_000


class Features:
    """`kinds` has each column's kind, or None where its values are to show it. `add` takes the rows, piece by piece."""

    def __init__(self, kinds: Mapping[str, str | None]) -> None:
        self.kinds, self._declared = dict(kinds), {name for name, kind in kinds.items() if kind}
        self.codes: dict[str, dict[str, int]] = {}  # of each category, by column
        self._bytes = bytearray()  # it grows in place, where joining arrays would need the memory twice

    @property
    def values(self) -> Any:
        """A row for each sample. NaN is a missing value, and a category stands as its code."""
        return np.frombuffer(self._bytes, np.float32).reshape(-1, len(self.kinds))

    def add(self, table: Table) -> None:
        columns = np.empty((len(self.kinds), len(table)), np.float32)
        for column, name in zip(columns, self.kinds, strict=True):
            try:
                column[:] = self._read(table, name)
            except DataError as error:
                if name in self._declared or not table.has(name):
                    raise
                fix = (
                    f"If the column holds categories, pass categorical=[{name!r}]; to leave it out, ignore=[{name!r}]."
                )
                raise DataError(f"{error.problem} {fix}") from None
        self._bytes += np.ascontiguousarray(columns.T).data

    def _read(self, table: Table, name: str) -> Any:
        kind = self.kinds[name] = self.kinds[name] or _kind(table, name)
        if kind != CATEGORY:
            return np.nan if kind is None else table.days(name) if kind == DATE else table.numbers(name)
        words, indices = table.distinct(name)
        codes = self.codes.setdefault(name, {})
        coded = [np.nan if word in MISSING else codes.setdefault(category(word), len(codes)) for word in words]
        if len(codes) > MOST_DISTINCT_TEXTS and name not in self._declared:
            problem = f"column {name!r} has over {MOST_DISTINCT_TEXTS:,} different texts, as names or notes would."
            raise DataError(f"{table.origin}: {problem}")
        return np.array(coded, np.float32)[indices]

    def identities(self, rows: slice, names: Sequence[str]) -> Any:
        """These rows, in a form that depends neither on the other rows nor on the order of the columns.

        Only the columns of these names count, if all of them are here.
        """
        values = self.values[rows].copy()
        for column, name in zip(values.T, self.kinds, strict=True):
            if name in self.codes:
                present, indices = np.unique(np.nan_to_num(column, nan=-1).astype(int), return_inverse=True)
                words = [*self.codes[name], ""]
                column[:] = np.array([zlib.crc32(words[code].encode()) >> 8 for code in present])[indices]
        own, wanted = [name.lower() for name in self.kinds], set(map(str.lower, names))
        wanted = wanted if wanted <= set(own) else set(own)
        order = [column for column in np.argsort(own) if own[column] in wanted]
        return np.nan_to_num(values, copy=False, nan=np.inf)[:, order]


def category(word: str) -> str:
    return folded(class_name(word))


def _kind(table: Table, name: str) -> str | None:
    """None while every value is missing. One number makes a column of numbers, so that a slip in it is reported."""
    import pyarrow as pa

    from .table import is_date

    if table.is_categorical(name):
        return CATEGORY
    if pa.types.is_temporal(table.cells(name).type):
        return DATE
    if (first := str(table.cells(name)[0].as_py()).strip()) not in MISSING and as_number(first) is not None:
        return NUMBER
    if not (words := [word for word in table.distinct(name)[0] if word not in MISSING]):
        return None
    if is_date(words[0]):
        return DATE
    has_number = any(as_number(word, table.dialect.decimal_mark) is not None for word in words)
    return NUMBER if has_number or all(map(starts_like_a_number, words)) else CATEGORY
