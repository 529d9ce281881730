"""Tables whose values have types: JSON, Parquet, and what is already in memory."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, Any

import numpy as np
import pyarrow as pa

from ..errors import DataError
from .table import Table

_PIECE_ROWS = 16384


def parquet_pieces(file: IO[bytes], origin: str) -> Iterator[Table]:
    import pyarrow.parquet

    try:
        parquet, start = pyarrow.parquet.ParquetFile(file, pre_buffer=False), 1
        batches = parquet.iter_batches(4 * _PIECE_ROWS, use_threads=False)
        for batch in batches if parquet.metadata.num_rows else [parquet.schema_arrow.empty_table()]:
            yield Table(origin, pa.table(batch), np.arange(start, start := start + len(batch)))
    except pa.ArrowException as error:
        raise DataError(f"cannot read {origin} as Parquet: {error}") from None


def json_table(file: IO[str], origin: str, mapping_names: Sequence[str] | None) -> Table:
    parsed = _parsed(file.read(), origin)
    if isinstance(parsed, dict) and mapping_names:
        parsed = [dict(zip(mapping_names, pair, strict=True)) for pair in parsed.items()]
    if not isinstance(parsed, list) or not all(isinstance(record, dict) for record in parsed):
        raise DataError(f'{origin} must hold a list of records, like [{{"name": "Tom", "label": "cat"}}].')
    return Table(origin, _of_records(parsed), np.arange(1, len(parsed) + 1), "{}, entry {}")


def json_lines_pieces(file: IO[str], origin: str, is_whole: bool) -> Iterator[Table]:
    """Arrow's own JSON reader would turn text that looks like a date into one, and refuse labels such as 1 and "a"."""

    def records() -> Iterator[tuple[int, dict[str, Any]]]:
        file.seek(0)
        for number, line in enumerate(file, 1):
            parsed = _parsed(line, origin, number) if line.strip() else []
            for record in parsed if isinstance(parsed, list) else [parsed]:
                if not isinstance(record, dict):
                    raise DataError(f'{origin}:{number} must be a record, like {{"name": "Tom", "label": "cat"}}.')
                yield number, record

    # A key may first appear late in the file, and all pieces must have the same columns.
    names = None if is_whole else list(dict.fromkeys(key for _, record in records() for key in record))
    remaining = records()
    while piece := list(itertools.islice(remaining, None if is_whole else _PIECE_ROWS)):
        lines, rows = zip(*piece, strict=True)
        yield Table(origin, _of_records(rows, names), np.array(lines), "{}:{}")


def _parsed(text: str, origin: str, line: int | None = None) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        hint = " Each line must be one whole record; a list over several lines needs the suffix .json." if line else ""
        raise DataError(f"{origin}:{line or error.lineno} is not valid JSON: {error.msg}.{hint}") from None


def table_in_memory(data: Any) -> Table:
    origin, has_header = f"the {type(data).__name__}", True
    if hasattr(data, "iloc") and data.ndim == 1:  # one row of a DataFrame
        data = data.to_dict()
    if isinstance(data, Mapping) and not any(np.ndim(value) for value in data.values()):
        data = [data]
    if isinstance(data, Mapping) or hasattr(data, "iloc"):
        names, columns = [str(name) for name, _ in data.items()], [_column(cells) for _, cells in data.items()]
        if len(set(map(len, columns))) > 1:
            raise DataError(f"the columns differ in length: {dict(zip(names, map(len, columns), strict=True))}.")
        arrow = pa.table(columns, names=names)
    elif hasattr(data, "__arrow_c_stream__"):
        arrow = pa.table(data)
    elif isinstance(data, (list, tuple)) and all(isinstance(row, Mapping) for row in data):
        arrow = _of_records(data)
    elif isinstance(data, (list, tuple, np.ndarray)) and (rows := np.array(data, object)).ndim == 2:
        arrow, has_header = pa.table({str(index): _column(cells) for index, cells in enumerate(rows.T)}), False
    else:
        raise DataError(f"{origin} is not a table. Give a file, a DataFrame, or rows as dicts.")
    return Table(origin, arrow, np.arange(1, len(arrow) + 1), has_header=has_header)


def _of_records(records: Sequence[Mapping[Any, Any]], names: Iterable[str] | None = None) -> Any:
    names = names or dict.fromkeys(key for record in records for key in record)
    return pa.table({str(name).strip(): _column([record.get(name) for record in records]) for name in names})


def _column(cells: Any) -> Any:
    """Values of several types become text, as in a CSV file. Where some are lists, all do."""
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        if any(isinstance(cell, list) for cell in cells):
            lists = (cell if isinstance(cell, list) else [cell] for cell in cells)
            return pa.array([[str(part) for part in parts if part is not None] for parts in lists])
        return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())
