"""Label files: which image has which class, or classes."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ..errors import DataError
from ..files import IMAGE_SUFFIXES
from .cells import class_name
from .reading import read_table

if TYPE_CHECKING:
    from .table import Table

_IMAGE_COLUMNS = ("image", "file", "filename", "file_name", "path", "image_id", "name", "id")
_LABEL_COLUMNS = ("label", "labels", "class", "category", "target", "tags")


def read_labels(
    path: Any, find: Callable[[str], Any], image_column: str | None, label_column: str | None, separator: str | None
) -> Iterator[tuple[str, str, Any]]:
    """(where, image, label) for each row. `find` tells whether a text names an image."""

    def has_header(rows: list[list[str]]) -> bool:
        return not (find(rows[0][0]) or rows[0][0].lower().endswith(IMAGE_SUFFIXES))

    expected = [name for name in (image_column, label_column) if isinstance(name, str)]
    table = read_table(path, has_header, expected, pads=True, mapping_names=("image", "label"))
    image = table.position(_chosen(table, image_column, _IMAGE_COLUMNS) or 0)
    labels = _labels(table, image, _chosen(table, label_column, _LABEL_COLUMNS))
    is_multiple, spellings = separator or any(isinstance(label, list) for label in labels), dict[str, str]()
    for row, (text, label) in enumerate(zip(table.texts(image), labels, strict=True)):
        where = table.where(row)
        classes = _classes(label, separator, spellings, where)
        if not (classes or is_multiple):
            raise DataError(f"{where}: {text!r} has no label. Give it one, or remove the row.")
        yield where, text, classes if is_multiple else classes[0]


def _chosen(table: Table, given: str | None, usual: Sequence[str]) -> str | None:
    return next(filter(table.has, usual), None) if given is None else given


def _labels(table: Table, image: int, column: str | None) -> list[Any]:
    """The cells of `column`. Without one, those of the only other column; or, if there are several, their flags."""
    others = [index for index in range(len(table.names)) if index != image]
    if not others:
        raise DataError(f"{table.origin} has one column. It needs the image and its label, split by a comma or a tab.")
    if column is None and len(others) > 1:
        flags = {table.names[index]: list(map(str, table.values(index))) for index in others}
        if not all(set(cells) <= {"0", "1"} for cells in flags.values()):
            problem = f"{table.origin} has the columns {', '.join(table.names)}."
            raise DataError(f"{problem} Say which holds the label with label_column.")
        return [[name for name, cells in flags.items() if cells[row] == "1"] for row in range(len(table))]
    labels = table.values(others[0] if column is None else column)
    if all(type(one) is list and len(one) == len(labels[0]) > 1 and set(one) <= {0, 1} for one in labels):
        problem = f"{table.origin} has lists of 0 and 1, which may be flags or classes."
        raise DataError(f"{problem} List the class names instead.")
    return labels


def _classes(label: Any, separator: str | None, spellings: dict[str, str], where: str) -> list[str]:
    """Those that one cell names."""
    from .table import respelling

    if not isinstance(label, list):
        label = label.split(separator) if separator and isinstance(label, str) else [label]
    classes = [class_name(part) for part in label if part is not None and str(part).strip()]
    for name in classes:
        if re.fullmatch(r"-?\d+\.\d+", name):
            fix = "For regression, give IndexSource (path, value) pairs."
            raise DataError(f"{where}: {name} is a quantity, not a class. {fix}")
        if problem := respelling(name, spellings):
            raise DataError(f"{where}: {problem}")
    return classes
