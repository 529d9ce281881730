"""The one way to read a table, a label file or a file of texts. Arrow is imported when the first is read."""

from __future__ import annotations

import gzip
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from ..errors import DataError

if TYPE_CHECKING:
    from .delimited import Header
    from .table import Table

PARQUET, JSON_LINES = (".parquet", ".pq"), (".jsonl", ".ndjson")
TABLE_SUFFIXES = (".csv", ".tsv", ".json", *JSON_LINES, *PARQUET)
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")


def format_suffix(path: Any) -> str:
    """In lower case, and without a .gz after it."""
    return os.path.splitext(os.fspath(path).lower().removesuffix(".gz"))[1]


def read_table(data: Any, header: Header = None, expected: Sequence[str] = (), **options: Any) -> Table:
    """All of a table. It takes what `read_pieces` takes."""
    from .table import joined

    return joined(list(read_pieces(data, header, expected, is_whole=True, **options)))


def read_pieces(
    data: Any,
    header: Header = None,
    expected: Sequence[str] = (),
    *,
    pads: bool = False,
    mapping_names: Sequence[str] | None = None,
    is_whole: bool = False,
) -> Iterator[Table]:
    """A table, some thousands of rows at a time. One that has no rows is refused.

    `data` is a CSV, JSON, JSON Lines or Parquet file; or a DataFrame, an Arrow table, a dict of columns, or rows.
    `header` says whether a CSV file has one, where its first rows do not show it. The row that holds the `expected`
    names, if any does, is the header, whatever stands above it. With `pads`, a row may leave out its last cells.
    With `mapping_names`, a JSON file may be one object, whose keys and values are two columns of these names.
    """
    from .records import table_in_memory

    is_file = isinstance(data, (str, os.PathLike))
    pieces = _of_file(data, header, expected, pads, mapping_names, is_whole) if is_file else [table_in_memory(data)]
    has_rows = False
    for piece in filter(len, pieces):
        has_rows = True
        yield piece
    if not has_rows:
        raise DataError(f"{data if is_file else 'the table'} has no rows.")


def _of_file(
    path: Any, header: Header, expected: Sequence[str], pads: bool, mapping_names: Sequence[str] | None, is_whole: bool
) -> Iterator[Table]:
    from .delimited import csv_pieces
    from .records import json_lines_pieces, json_table, parquet_pieces

    origin, suffix = os.fspath(path), format_suffix(path)
    if suffix in _WORKBOOKS:
        raise DataError(f'{origin} is a workbook. Save its sheet as "CSV UTF-8".')
    opener: Any = gzip.open if origin.lower().endswith(".gz") else open
    mode = dict(mode="rb") if suffix in PARQUET else dict(mode="rt", encoding="utf-8-sig")
    try:
        with opener(os.path.expanduser(origin), **mode) as file:
            if suffix in PARQUET:
                yield from parquet_pieces(file, origin)
            elif suffix in JSON_LINES:
                yield from json_lines_pieces(file, origin, is_whole)
            elif suffix == ".json":
                yield json_table(file, origin, mapping_names)
            else:
                yield from _one_ahead(csv_pieces(file, origin, header, expected, pads))
    except UnicodeError:
        raise DataError(f'{origin} is not UTF-8 text. Save it as UTF-8 ("CSV UTF-8" in a spreadsheet).') from None
    except (OSError, EOFError) as error:
        raise DataError(f"cannot read {origin}: {getattr(error, 'strerror', None) or error}.") from None


def _one_ahead(pieces: Iterator[Table]) -> Iterator[Table]:
    """Arrow parses the next piece, without the GIL, while the caller converts this one."""
    with ThreadPoolExecutor(1, "neko-tables") as pool:
        coming = pool.submit(next, pieces, None)
        while (piece := coming.result()) is not None:
            coming = pool.submit(next, pieces, None)
            yield piece
