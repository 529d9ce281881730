"""A table in memory: columns by name, and for each row the place where it is written."""

from __future__ import annotations

import contextlib
import functools
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...config.errors import suggest
from ..errors import DataError
from ..items import in_class_order
from .cells import MISSING, as_number, class_name, folded, number_advice

Column = str | int  # a name or a position

_LARGEST = float(np.finfo(np.float32).max)


class Dialect(NamedTuple):
    """How a CSV file is written, so that an answer to it can be written alike."""

    delimiter: str = ","
    decimal_mark: str = "."
    encoding: str = "utf-8"


@dataclass
class Table:
    """All of a table, or some of its rows. The cells of a CSV file stay text until they are asked for as numbers."""

    origin: str  # the file, or what else messages call the table
    arrow: Any
    places: Any  # of each row: its line in a text file, else its number
    place_format: str = "{}, row {}"
    dialect: Dialect = Dialect()  # noqa: RUF009
    has_header: bool = True  # if not, the columns are called "0", "1" and so on

    def __len__(self) -> int:
        return len(self.places)

    @functools.cached_property
    def names(self) -> list[str]:
        return self.arrow.column_names

    def where(self, row: int) -> str:
        return self.place_format.format(self.origin, self.places[row])

    def take(self, rows: Any) -> Table:
        return replace(self, arrow=self.arrow.take(np.asarray(rows)), places=self.places[rows])

    def only(self, column: Column) -> Table:
        return replace(self, arrow=self.arrow.select([self.position(column)]))

    def has(self, name: str) -> bool:
        return column_key(name) in self._positions

    def position(self, column: Column) -> int:
        """A name matches in any letter case, unless only its case tells it from another."""
        if isinstance(column, int) and -len(self.names) <= column < len(self.names):
            return column % len(self.names)
        alike = self._positions.get(column_key(column), [])
        found = [index for index in alike if self.names[index] == column] or alike
        if len(found) > 1:
            raise DataError(f"{self.origin} has more than one column {column!r}. Rename one.")
        if not found:
            hint = suggest(column, self.names) if self.has_header else "its first row holds values, not names."
            raise DataError(f"{self.origin} has no column {column!r}; {hint}")
        return found[0]

    def name(self, column: Column) -> str:
        return self.names[self.position(column)]

    @functools.cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            positions.setdefault(column_key(name), []).append(index)
        return positions

    def cells(self, column: Column) -> Any:
        return self.arrow.column(self.position(column))

    def values(self, column: Column) -> list[Any]:
        """As Python's values. Text loses the spaces around it."""
        return [cell.strip() if isinstance(cell, str) else cell for cell in self.cells(column).to_pylist()]

    def texts(self, column: Column) -> list[str]:
        """Without the spaces around them. A cell with no value is "", and a word such as "NA" stays."""
        return self._trimmed(column).to_pylist()

    def _trimmed(self, column: Column) -> Any:
        cells = self.cells(column)
        try:
            return pc.utf8_trim_whitespace(cells.cast(pa.large_string())).fill_null("")
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            problem = f"{self.origin}: column {self.name(column)!r} holds {cells.type}, not numbers or text."
            raise DataError(f"{problem} Leave it out, or give each of its parts a column.") from None

    def is_in(self, column: Column, words: Sequence[str]) -> Any:
        """For each row, whether its text is one of these."""
        return pc.is_in(self._trimmed(column), pa.array(words, pa.large_string())).to_numpy()

    def is_categorical(self, column: Column) -> bool:
        """Whether its type says so, as that of a DataFrame's or a Parquet file's column can."""
        kind = self.cells(column).type
        return pa.types.is_dictionary(kind) or pa.types.is_boolean(kind)

    def comparable(self, column: Column) -> Any:
        """The values as exact numbers or times where they all are such, so that they sort rightly; else as text."""
        if (is_missing := self.is_in(column, MISSING)).any():
            raise self.error(is_missing.argmax(), column, "is missing, and a split needs it. Fill it in.")
        for kind in (pa.int64(), pa.float64(), pa.timestamp("us"), pa.timestamp("us", "UTC")):
            if (values := _converted(self._with_points(self._trimmed(column)), kind)) is not None:
                return values
        return np.array(self.texts(column), object)

    def _with_points(self, cells: Any) -> Any:
        """Beside decimal commas a point marks thousands, and must not pass for a decimal point."""
        is_plain = self.dialect.decimal_mark == "."
        return cells if is_plain else pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")

    def distinct(self, column: Column) -> tuple[list[str], Any]:
        """The different texts of a column, as they first appear, and each row's index among them."""
        encoded = self._trimmed(column).combine_chunks().dictionary_encode()
        return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()

    def numbers(self, column: Column) -> Any:
        """As float32, with NaN where a value is missing."""
        values = _converted(self._with_points(self.cells(column)), pa.float64())
        if values is None:  # Python reads more forms, such as full-width digits, and finds the cell at fault
            words, indices = self.distinct(column)
            parsed = [np.nan if word in MISSING else as_number(word, self.dialect.decimal_mark) for word in words]
            values = np.array([np.inf if number is None else number for number in parsed])[indices]
        if (is_wrong := np.abs(values) > _LARGEST).any():
            advice = number_advice(self.take([is_wrong.argmax()]).texts(column)[0])
            raise self.error(is_wrong.argmax(), column, f"is not a plain number. {advice}")
        return values.astype(np.float32)

    def days(self, column: Column) -> Any:
        """Dates and times, written year first, as float32 days since 1970, with NaN where one is missing."""
        cells = self.cells(column)
        cells = cells if pa.types.is_temporal(cells.type) else self._trimmed(column)
        if (days := _days(cells)) is None:
            words, indices = self.distinct(column)
            wrong = next((index for index, word in enumerate(words) if not is_date(word) and word not in MISSING), -1)
            problem = "is not a date like 2024-01-31 or 2024-01-31 18:30. Write the whole column in one such form."
            raise self.error((indices == wrong).argmax(), column, problem)
        return days

    def classes(self, column: Column, verbatim: bool = False) -> tuple[list[str], Any]:
        """The class names in order, and each row's index among them. Every row must have a label.

        Two spellings of one word are refused, and "NA" is no label, unless labels are taken `verbatim`.
        """
        words, indices = self.distinct(column)
        names, spellings = words if verbatim else list(map(class_name, words)), dict[str, str]()
        for index, name in enumerate(names):
            if name in (("",) if verbatim else MISSING):
                raise self.error((indices == index).argmax(), column, "is no label. Give one, or remove the row.")
            if not verbatim and (problem := respelling(name, spellings)):
                raise DataError(f"{self.where((indices == index).argmax())}: {problem}")
        order = {name: index for index, name in enumerate(in_class_order(names))}
        return list(order), np.array([order[name] for name in names], np.int32)[indices]

    def error(self, row: int, column: Column, problem: str) -> DataError:
        cell = self.take([int(row)]).texts(column)[0]
        return DataError(f"{self.where(row)}: {cell[:80]!r} in column {self.name(column)!r} {problem}")


def joined(pieces: Sequence[Table]) -> Table:
    arrow = pa.concat_tables([piece.arrow for piece in pieces])
    return replace(pieces[0], arrow=arrow, places=np.concatenate([piece.places for piece in pieces]))


@functools.lru_cache(maxsize=2**16)
def column_key(name: Any) -> str:
    return unicodedata.normalize("NFKC", str(name)).strip().casefold()


def respelling(name: str, spellings: dict[str, str]) -> str | None:
    """Two spellings of one word are more likely a slip than two classes. `spellings` holds those met so far."""
    earlier = spellings.setdefault(folded(name), name)
    return None if earlier == name else f"{name!r} looks like the earlier {earlier!r}. Spell them alike, or rename one."


def is_date(word: str) -> bool:
    return word not in MISSING and _days(pa.chunked_array([[word]])) is not None


def is_text(kind: Any) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def _days(cells: Any) -> Any:
    for zone in (None, "UTC"):
        if (seconds := _converted(cells, pa.timestamp("us", zone))) is not None:
            return ((seconds - np.datetime64(0, "us")) / np.timedelta64(1, "D")).astype(np.float32)
    return None


def _converted(cells: Any, kind: Any) -> Any:
    """A NumPy array, or None if Arrow cannot convert every cell."""
    with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return cells.cast(kind, safe=False).to_numpy()
    if is_text(cells.type):
        trimmed = pc.utf8_trim_whitespace(cells)
        with contextlib.suppress(pa.ArrowInvalid):
            return pc.if_else(pc.is_in(trimmed, pa.array(MISSING)), None, trimmed).cast(kind).to_numpy()
    return None
