"""Label files and numeric tables, as people and spreadsheets save them."""

from __future__ import annotations

import csv
import io
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...config.errors import suggest
from ..errors import DataError
from ..files import IMAGE_SUFFIXES
from ..items import in_class_order
from ..sources import ArraySource

Row = tuple[str, list[Any]]  # where it is written, and its cells

_IMAGE_COLUMNS = ("image", "file", "filename", "file_name", "path", "image_id", "name", "id")
_LABEL_COLUMNS = ("label", "labels", "class", "category", "target", "tags")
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


def _json_rows(path: Any) -> list[Row]:
    """A header and rows, from {image: label}, from a list of records, or from one record a line."""
    text, is_lines = _text(path), Path(path).suffix.lower() != ".json"
    records: list[tuple[str, Any]] = []
    for number, part in enumerate(text.split("\n") if is_lines else [text], 1):
        try:
            parsed = json.loads(part) if part.strip() else []
        except json.JSONDecodeError as error:
            raise DataError(f"{path}:{number if is_lines else error.lineno} is not valid JSON: {error.msg}.") from None
        if isinstance(parsed, dict) and not is_lines:
            parsed = [{"image": image, "label": label} for image, label in parsed.items()]
        for index, record in enumerate(parsed if isinstance(parsed, list) else [parsed], 1):
            records.append((f"{path}:{number}" if is_lines else f"{path}, entry {index}", record))
    if not records or not all(isinstance(record, dict) for _, record in records):
        raise DataError(
            f'{path} must hold {{"cat.jpg": "cat"}}, or records like {{"image": "cat.jpg", "label": "cat"}}.'
        )
    header = list(dict.fromkeys(key for _, record in records for key in record))
    return [(str(path), header), *((where, [record.get(key) for key in header]) for where, record in records)]


def read_labels(
    path: Any, find: Callable[[str], Any], image_column: str | None, label_column: str | None, separator: str | None
) -> Iterator[tuple[str, str, Any]]:
    """(where, image, label) for each row. `find` tells whether a text names an image."""
    rows = _json_rows(path) if Path(path).suffix.lower() in (".json", ".jsonl", ".ndjson") else _table(path)[0]
    has_header = not any(find(cell) or cell.lower().endswith(IMAGE_SUFFIXES) for cell in rows[0][1][:1])
    header = rows.pop(0)[1] if has_header else [str(index) for index in range(len(rows[0][1]))]
    if not rows:
        raise DataError(f"{path} lists no image.")
    names = [name.lower() for name in header]
    image = _column(header, image_column or next((name for name in _IMAGE_COLUMNS if name in names), 0), path)
    others = [index for index in range(len(header)) if index != image]
    named = label_column or next((name for name in _LABEL_COLUMNS if name in names), None)
    is_flags = not named and len(others) > 1 and all(str(cells[i]) in ("0", "1") for _, cells in rows for i in others)
    if not (named or is_flags or len(others) == 1):
        raise DataError(f"{path} has the columns {', '.join(header)}. Say which holds the label with label_column.")
    column = _column(header, named or others[0], path)
    is_multiple = is_flags or separator or any(isinstance(cells[column], list) for _, cells in rows)
    vectors = [cells[column] for _, cells in rows]
    if all(type(v) is list and len(v) == len(vectors[0]) > 1 and all(flag in (0, 1) for flag in v) for v in vectors):
        raise DataError(f"{path} has lists of 0 and 1, which may be flags or classes. List the class names instead.")
    spellings: dict[str, str] = {}
    for where, cells in rows:
        label = [header[index] for index in others if str(cells[index]) == "1"] if is_flags else cells[column]
        if not is_multiple and label in (None, ""):
            raise DataError(f"{where}: {cells[image]!r} has no label. Give it one, or remove the row.")
        parts = label if isinstance(label, list) else str(label or "").split(separator) if separator else [label]
        classes = [_class_name(part, where, spellings) for part in parts if part not in (None, "")]
        yield where, str(cells[image]), classes if is_multiple else classes[0]


def _class_name(label: Any, where: str, spellings: dict[str, str]) -> str:
    """A spreadsheet writes class 3 as 3.0. Two spellings of one word are more likely a slip than two classes."""
    name = re.sub(r"^(-?\d+)\.0+$", r"\1", unicodedata.normalize("NFC", str(label).strip()))
    if re.fullmatch(r"-?\d+\.\d+", name):
        raise DataError(
            f"{where}: {name} is a quantity, not a class. For regression, give IndexSource (path, value) pairs."
        )
    word = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
    if len(word) > 1 and spellings.setdefault(word, name) != name:
        raise DataError(
            f"{where}: {name!r} looks like the earlier {spellings[word]!r}. Spell them alike, or rename one."
        )
    return name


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
