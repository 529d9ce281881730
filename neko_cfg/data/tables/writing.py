"""Writing a table piece by piece, as CSV, JSON Lines or Parquet."""

from __future__ import annotations

import json
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from ..errors import DataError
from .reading import JSON_LINES, PARQUET
from .table import Dialect, Table, is_text

SUFFIXES = (".csv", ".tsv", *JSON_LINES, *PARQUET)

_FORMULA, _HARMLESS = r"^\s*[-+=@－＋＝＠]", r"^\s*[-+]?(\d*[.,]?\d*([eE][-+]?\d+)?%?|inf)\s*$"


class TableWriter:
    """`suffix` chooses the format. A CSV file is written as the one was that its rows came from."""

    def __init__(self, stream: IO[bytes], suffix: str) -> None:
        self._stream, self._suffix = stream, suffix
        self._first: Table | None = None
        self._parquet: Any = None

    def write(self, table: Table) -> None:
        is_first, first = self._first is None, self._first or table
        self._first, arrow = first, table.arrow
        if table.names != first.names:
            if sorted(table.names) != sorted(first.names):
                raise DataError(f"{table.origin} has other columns than {first.origin}. Give each its own output.")
            arrow = arrow.select(first.names)
        if self._suffix in PARQUET:
            self._write_parquet(arrow)
        elif self._suffix in JSON_LINES:
            lines = (json.dumps(row, ensure_ascii=False, default=str) + "\n" for row in arrow.to_pylist())
            self._stream.write("".join(lines).encode())
        else:
            dialect = first.dialect
            if self._suffix == ".tsv" or (self._suffix and dialect.delimiter == "\t"):
                dialect = dialect._replace(delimiter="\t" if self._suffix == ".tsv" else ",")
            if is_first and table.has_header:
                self._stream.write(_lines([pa.array([name]) for name in first.names], dialect).encode(dialect.encoding))
            self._stream.write(_lines(arrow.columns, dialect).encode())

    def _write_parquet(self, arrow: Any) -> None:
        import pyarrow.parquet

        self._parquet = self._parquet or pyarrow.parquet.ParquetWriter(self._stream, arrow.schema)
        try:
            self._parquet.write_table(arrow.cast(self._parquet.schema))
        except pa.ArrowException as error:
            raise DataError(f"a column changes its type, which Parquet cannot hold ({error}). Write CSV.") from None

    def close(self) -> None:
        if self._parquet:
            self._parquet.close()


def _lines(columns: list[Any], dialect: Dialect) -> str:
    lines = pc.binary_join_element_wise(*(_cells(column, dialect) for column in columns), dialect.delimiter)
    return "\n".join(lines.to_pylist()) + "\n"


def _cells(column: Any, dialect: Dialect) -> Any:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    if pa.types.is_nested(column.type) or pa.types.is_binary(column.type):
        values = column.to_pylist()
        column = pa.array(["" if one is None else json.dumps(one, ensure_ascii=False, default=str) for one in values])
    cells = column.cast(pa.string()).fill_null("")
    if pa.types.is_floating(column.type):
        cells = pc.replace_substring(cells, ".", dialect.decimal_mark)
    elif is_text(column.type) or pa.types.is_dictionary(column.type):
        is_formula = pc.match_substring_regex(cells, _FORMULA)
        if pc.any(is_formula).as_py():
            is_formula = pc.and_not(is_formula, pc.match_substring_regex(cells, _HARMLESS))
            cells = pc.if_else(is_formula, pc.binary_join_element_wise("'", cells, ""), cells)
    needs_quotes = pc.match_substring_regex(cells, f'["\n\r{dialect.delimiter}]')
    if not pc.any(needs_quotes).as_py():
        return cells
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(needs_quotes, quoted, cells)
