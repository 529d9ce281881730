"""Label files and numeric tables, as people and spreadsheets save them."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...config.errors import suggest
from ..errors import DataError
from ..files import IMAGE_SUFFIXES
from ..items import in_class_order
from ..sources import ArraySource

Row = tuple[str, list[Any]]  # where it is written, and its cells

_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+([eE][-+]?\d+)?")


def _text(path: Any) -> str:
    try:
        return Path(path).expanduser().read_text(encoding="utf-8-sig")
    except UnicodeError:
        raise DataError(f'{path} is not UTF-8 text. Save it as UTF-8 ("CSV UTF-8" in a spreadsheet).') from None
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}.") from None


def _table(path: Any) -> tuple[list[Row], str]:
    """The rows of a CSV file without titles, empty rows and empty columns, and the delimiter."""
    text = re.sub(r"\Asep=.\n", "\n", _text(path))

    def split(delimiter: str) -> list[Row]:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [(f"{path}:{reader.line_num}", [cell.strip() for cell in cells]) for cells in reader]
        except csv.Error as error:
            raise DataError(f"{path}:{reader.line_num}: {error}. Check for a quote that is not closed.") from None
        return [row for row in rows if any(row[1])]

    def fit(delimiter: str) -> int:
        return max(Counter(len(cells) for _, cells in split(delimiter) if len(cells) > 1).values(), default=0)

    delimiter = max("\t;|,", key=fit)  # a comma comes last: the others allow it inside cells
    rows = split(delimiter)
    while rows and sum(map(bool, rows[0][1])) < 2 and not rows[0][1][0].lower().endswith(IMAGE_SUFFIXES):
        del rows[0]
    if not rows:
        raise DataError(f"{path} holds no table. It needs two or more columns, split by commas, semicolons or tabs.")
    used = sorted({index for _, cells in rows for index, cell in enumerate(cells) if cell})
    for where, cells in rows:
        if any(cells[len(rows[0][1]) :]):
            raise DataError(f"{where} has more cells than the first row. Quote a cell that contains {delimiter!r}.")
    return [(where, [cells[index] if index < len(cells) else "" for index in used]) for where, cells in rows], delimiter


def _column(header: Sequence[Any], wanted: str | int, path: Any) -> int:
    names = [str(name).lower() for name in header]
    if isinstance(wanted, int) and -len(names) <= wanted < len(names):
        return wanted % len(names)
    if names.count(str(wanted).lower()) != 1:
        amount = "more than one" if str(wanted).lower() in names else "no"
        raise DataError(f"{path} has {amount} column {wanted!r}; {suggest(wanted, header)}")
    return names.index(str(wanted).lower())


class TableSource(ArraySource):
    """A CSV table of numbers, as the entries `input` and `label`.

    `target` is a column's name or position. If it holds text, or with `classify=True`, its values are classes.
    """

    def __init__(
        self, path: Any, target: str | int = -1, features: Sequence[str | int] | None = None, classify: bool = False
    ) -> None:
        rows, delimiter = _table(path)
        # A spreadsheet writes semicolons where the comma is the decimal mark.
        mark = "," if delimiter == ";" and any(_DECIMAL_COMMA.fullmatch(c) for _, cells in rows for c in cells) else "."
        first, last = ([_number(cell, mark) is None for cell in cells] for _, cells in (rows[0], rows[-1]))
        is_numbered = rows[0][1] == [str(index) for index in range(len(first))]  # as pandas names columns
        has_header = is_numbered or all(first) or any(a and not b for a, b in zip(first, last, strict=True))
        header = rows.pop(0)[1] if has_header else [str(index) for index in range(len(rows[0][1]))]
        if not rows:
            raise DataError(f"{path} has a header and no rows.")
        answer = _column(header, target, path)
        # A column with no name is the row number that pandas and R write.
        columns = [_column(header, name, path) for name in features or ()] or [
            index for index, name in enumerate(header) if index != answer and name
        ]

        def numbers(indices: list[int]) -> Any:
            values = np.array([[_number(cells[index], mark) for index in indices] for _, cells in rows], np.float32)
            for row, position in np.argwhere(~np.isfinite(values))[:1]:
                (where, cells), index = rows[row], indices[position]
                problem = f"{where}: {cells[index]!r} in column {header[index]!r} is not a plain number."
                raise DataError(f"{problem} Correct it, or choose the columns with `features`.")
            return values

        answers = [cells[answer] for _, cells in rows]
        # "3 kg" is a number that went wrong, not a class.
        if classify or not any(re.match(r"\W*\d", cell) for cell in answers):
            if "" in answers:
                raise DataError(
                    f"{rows[answers.index('')][0]} has no {header[answer]!r}. Fill it in, or remove the row."
                )
            indices = {name: index for index, name in enumerate(in_class_order(answers))}
            super().__init__(
                list(indices), input=numbers(columns), label=np.array([indices[name] for name in answers], np.int32)
            )
        else:
            super().__init__(input=numbers(columns), label=numbers([answer]))


def _number(cell: str, decimal_mark: str) -> float | None:
    try:  # beside decimal commas a point marks thousands, and the swap makes that fail
        return float(cell.translate(str.maketrans(",.", ".,")) if decimal_mark == "," else cell)
    except ValueError:
        return None
