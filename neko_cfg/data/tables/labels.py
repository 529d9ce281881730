"""Label files: which image has which class, or classes."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

from ..errors import DataError
from ..files import IMAGE_SUFFIXES
from .cells import class_name
from .reading import read_table

_IMAGE_COLUMNS = ("image", "file", "filename", "file_name", "path", "image_id", "name", "id")
_LABEL_COLUMNS = ("label", "labels", "class", "category", "target", "tags")


def read_labels(
    path: Any, find: Callable[[str], Any], image_column: str | None, label_column: str | None, separator: str | None
) -> Iterator[tuple[str, str, Any]]:
    """(where, image, label) for each row. `find` tells whether a text names an image."""
    from .table import respelling

    def has_header(rows: list[list[str]]) -> bool:
        return not (find(rows[0][0]) or rows[0][0].lower().endswith(IMAGE_SUFFIXES))

    expected = [name for name in (image_column, label_column) if isinstance(name, str)]
    table = read_table(path, has_header, expected, pads=True, mapping_names=("image", "label"))
    image = table.position(image_column or next(filter(table.has, _IMAGE_COLUMNS), 0))
    others = [index for index in range(len(table.names)) if index != image]
    if not others:
        raise DataError(f"{table.origin} has one column. It needs the image and its label, split by a comma or a tab.")
    named = label_column or next(filter(table.has, _LABEL_COLUMNS), None)
    flags = {} if named or len(others) == 1 else {table.names[index]: table.values(index) for index in others}
    if not all(str(flag) in ("0", "1") for column in flags.values() for flag in column):
        problem = f"{table.origin} has the columns {', '.join(table.names)}."
        raise DataError(f"{problem} Say which holds the label with label_column.")
    if flags:
        labels = [[name for name in flags if str(flags[name][row]) == "1"] for row in range(len(table))]
    else:
        labels = table.values(named or others[0])
    if all(type(one) is list and len(one) == len(labels[0]) > 1 and set(one) <= {0, 1} for one in labels):
        problem = f"{table.origin} has lists of 0 and 1, which may be flags or classes."
        raise DataError(f"{problem} List the class names instead.")
    is_multiple, spellings = separator or any(isinstance(label, list) for label in labels), dict[str, str]()
    for row, (text, label) in enumerate(zip(table.texts(image), labels, strict=True)):
        where = table.where(row)
        parts = label.split(separator) if separator and isinstance(label, str) else label
        parts = parts if isinstance(parts, list) else [parts]
        classes = [class_name(part) for part in parts if part is not None and str(part).strip()]
        if not (classes or is_multiple):
            raise DataError(f"{where}: {text!r} has no label. Give it one, or remove the row.")
        for name in classes:
            if re.fullmatch(r"-?\d+\.\d+", name):
                fix = "For regression, give IndexSource (path, value) pairs."
                raise DataError(f"{where}: {name} is a quantity, not a class. {fix}")
            if problem := respelling(name, spellings):
                raise DataError(f"{where}: {problem}")
        yield where, text, classes if is_multiple else classes[0]
