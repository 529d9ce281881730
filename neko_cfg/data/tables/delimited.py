"""CSV files as people and spreadsheets save them.

Arrow parses each block of lines that is regular. Python's `csv` takes the first lines, where the layout shows, and any
block with uneven rows or a cell of several lines, since it can say on which line a mistake is.
"""

from __future__ import annotations

import contextlib
import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..errors import DataError
from ..files import IMAGE_SUFFIXES
from .cells import MISSING, as_number
from .table import Dialect, Table, column_key

Header = bool | Callable[[list[list[str]]], bool] | None

BLOCK = 4 << 20  # characters
_HEAD_LINES = 200

csv.field_size_limit(2**31 - 1)  # a document, or a wide row tried with the wrong delimiter, is one long cell


class Record(NamedTuple):
    """A row as it is written."""

    first_line: int
    last_line: int
    cells: list[str]


def csv_pieces(file: IO[str], origin: str, header: Header, expected: Sequence[str], pads: bool) -> Iterator[Table]:
    layout = _layout(file, origin, header, expected, pads)
    _rewind(file, layout.lines_above)
    line, size = layout.lines_above + 1, max(BLOCK, BLOCK // 4096 * layout.width)
    for number in itertools.count():
        block = file.read(size) + file.readline()
        if number and not block:
            return
        block += "" if block.endswith("\n") else "\n"
        piece, line = layout.quickly(block, line) or layout.plainly(block, line, file)
        yield piece


@dataclass
class _Layout:
    origin: str
    dialect: Dialect
    lines_above: int  # titles and the header
    width: int  # with the empty columns that spreadsheets leave
    columns: dict[int, str]
    has_header: bool
    pads: bool
    has_quoting: bool

    def quickly(self, block: str, line: int) -> tuple[Table, int] | None:
        """The rows of a block and the number of the next line, if each line is one whole row."""
        delimiter, names, count = self.dialect.delimiter, list(map(str, range(self.width))), block.count("\n")
        if self.has_quoting and '"' in block and ' "' in block and re.search(f'[\n{delimiter}] +"', "\n" + block):
            return None
        try:
            arrow = pyarrow.csv.read_csv(
                pa.py_buffer(block.encode()),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**30),
                pyarrow.csv.ParseOptions(
                    delimiter=delimiter, quote_char=self.has_quoting and '"', ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
            )
        except pa.ArrowInvalid:
            return None
        if len(arrow) != count or "\n" in arrow.column(-1)[-1].as_py():
            return None
        if not all(_is_blank(arrow.column(index)).all() for index in range(self.width) if index not in self.columns):
            return None
        arrow, lines = arrow.select(list(self.columns)), np.arange(line, line + count)
        is_blank = np.ones(count, bool)
        for cells in arrow.itercolumns():
            is_blank &= _is_blank(cells)
            if not is_blank.any():
                return self._table(arrow.columns, lines), line + count
        return self._table(arrow.filter(~is_blank).columns, lines[~is_blank]), line + count

    def plainly(self, block: str, line: int, rest: Iterable[str]) -> tuple[Table, int]:
        """As `quickly`, for any block. A last row that goes on is completed from `rest`."""
        rows, lines, end, last = [], [], line + block.count("\n") - 1, line
        needed, delimiter = max(self.columns) + 1, self.dialect.delimiter
        is_gapless = needed == len(self.columns)
        following = itertools.chain(io.StringIO(block), rest)
        for first, last, cells in _records(following, delimiter, self.has_quoting, line, self.origin):
            if any(map(str.strip, cells)):
                if len(cells) != needed or not is_gapless:
                    cells = self._fitted(cells, needed, f"{self.origin}:{first}")
                rows.append(cells)
                lines.append(first)
            if last >= end:
                break
        columns = zip(*rows, strict=True) if rows else [()] * len(self.columns)
        return self._table([pa.array(cells, pa.string()) for cells in columns], np.array(lines, int)), last + 1

    def _fitted(self, cells: list[str], needed: int, where: str) -> list[str]:
        if any(cell.strip() for index, cell in enumerate(cells) if index not in self.columns):
            fix = f"Quote a cell that contains {self.dialect.delimiter!r}, and remove any notes above the header."
            raise DataError(f"{where} has more cells than the first row. {fix}")
        if len(cells) < needed and not self.pads:
            problem = f"{where} has {len(cells)} of {needed} cells, and starts with {cells[0][:40]!r}."
            raise DataError(f"{problem} Complete the row, or remove it.")
        return [cells[index] if index < len(cells) else "" for index in self.columns]

    def _table(self, columns: list[Any], lines: Any) -> Table:
        arrow = pa.table(columns, names=list(self.columns.values()))
        return Table(self.origin, arrow, lines, "{}:{}", self.dialect, self.has_header)


def _is_blank(cells: Any) -> Any:
    return pc.equal(pc.utf8_trim_whitespace(cells), "").to_numpy()


def _records(
    lines: Iterable[str], delimiter: str, has_quoting: bool, start: int, origin: str | None = None
) -> Iterator[Record]:
    """With `origin`, a stray quote that would swallow the following rows is an error in that file."""
    taken: list[str] = []

    def noted() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    quoting: Any = csv.QUOTE_MINIMAL if has_quoting else csv.QUOTE_NONE
    for cells in csv.reader(noted(), delimiter=delimiter, skipinitialspace=True, quoting=quoting):
        if origin and (len(taken) > 1 or (cells and cells[-1].endswith("\n"))):
            unspaced = (line.replace('" ' + delimiter, '"' + delimiter).replace('" \n', '"\n') for line in taken)
            try:
                next(csv.reader(unspaced, delimiter=delimiter, skipinitialspace=True, strict=True))
            except csv.Error:
                fix = 'Close it, or quote the whole cell and double the quotes inside: "a ""big"" dog".'
                raise DataError(f"{origin}:{start} opens a quote that is not closed. {fix}") from None
        yield Record(start, start + len(taken) - 1, cells)
        start += len(taken)
        taken.clear()


def _rewind(file: IO[str], lines: int) -> None:
    file.seek(0)
    for _ in range(lines):
        file.readline()


class _Trial(NamedTuple):
    """The first lines of a file, as one delimiter splits them."""

    delimiter: str
    has_quoting: bool
    records: list[Record]  # without the blank ones
    named: int | None  # the one that has the expected names

    @classmethod
    def of(cls, lines: list[str], start: int, delimiter: str, has_quoting: bool, expected: Sequence[str]) -> _Trial:
        split = _records(lines[start - 1 :], delimiter, has_quoting, start)
        stripped = (record._replace(cells=[cell.strip() for cell in record.cells]) for record in split)
        records, wanted = [record for record in stripped if any(record.cells)], set(map(column_key, expected))
        rows = enumerate(records[:20] if wanted else ())
        named = next((index for index, record in rows if wanted <= set(map(column_key, record.cells))), None)
        return cls(delimiter, has_quoting, records, named)

    @property
    def splits_names(self) -> bool:
        return self.named is not None and len(self.records[self.named].cells) > 1

    @property
    def even_rows(self) -> int:
        """The most rows that it splits into one number of cells."""
        return max(Counter(len(record.cells) for record in self.records if len(record.cells) > 1).values(), default=0)


def _best_trial(file: IO[str], expected: Sequence[str]) -> _Trial:
    """With the delimiter that fits best, and without the titles and notes above the table."""
    head = [file.readline() for _ in range(5)] + file.readlines(1 << 18)[:_HEAD_LINES]
    declared = re.fullmatch(r"sep=(.)\n", head[0])
    is_raw = "\t" in head[0] and _is_split_by_tabs_alone(file, head[0].count("\t"))
    trials = [
        _Trial.of(head, 2 if declared else 1, delimiter, not (is_raw and delimiter == "\t"), expected)
        for delimiter in (declared[1] if declared else "\t;|,")  # a comma comes last: the others allow it inside cells
    ]
    best = max(trials, key=lambda trial: (trial.splits_names, trial.even_rows))
    is_one_column = not (declared or best.splits_names) and (best.named is not None or not best.even_rows)
    if is_one_column:
        return trials[-1]._replace(records=trials[-1].records[best.named :], named=best.named)
    if best.named is None:
        return best._replace(records=list(itertools.dropwhile(lambda record: _is_title(record.cells), best.records)))
    return best._replace(records=best.records[best.named :])


def _layout(file: IO[str], origin: str, header: Header, expected: Sequence[str], pads: bool) -> _Layout:
    encoding = "utf-8-sig" if file.buffer.peek(3).startswith(b"\xef\xbb\xbf") else "utf-8"  # type: ignore[attr-defined]
    delimiter, has_quoting, records, named = _best_trial(file, () if header is False else expected)
    if not records:
        raise DataError(f"{origin} holds no table. It needs columns that are split by commas, semicolons or tabs.")
    dialect = Dialect(delimiter, _decimal_mark(file) if delimiter == ";" else ".", encoding)
    rows, top = [record.cells for record in records], records[0]
    used = [column for column in range(len(top.cells)) if any(any(row[column : column + 1]) for row in rows)]
    rows = [[row[column] if column < len(row) else "" for column in used] for row in rows]
    if callable(header):
        header = header(rows)
    elif header is None:
        header = named is not None or _has_header(rows, dialect.decimal_mark, f"{origin}:{top.first_line}")
    columns = dict(zip(used, rows[0] if header else map(str, range(len(used))), strict=True))
    above = top.last_line if header else top.first_line - 1
    width = max(len(records[:2][-1].cells), used[-1] + 1)  # of the first row that is surely no header
    return _Layout(origin, dialect, above, width, columns, header, pads, has_quoting)


def _is_split_by_tabs_alone(file: IO[str], tabs: int) -> bool:
    """Whether quotes are part of the text, as in most corpora: each line is a whole row, and a cell has a stray one."""
    stray = re.compile(r'"(?<![^\t\n]")(?!(?:[^"\t\n]|"")*+" *(?:[\t\n]|$))')
    with contextlib.suppress(UnicodeError):  # reported when the rows are read
        if any(map(stray.search, _blocks(file))):
            file.seek(0)
            return all(line.count("\t") == tabs for line in file if line.strip())
    return False


def _blocks(file: IO[str]) -> Iterator[str]:
    """Of whole lines, from the start."""
    file.seek(0)
    while block := file.read(BLOCK) + file.readline():
        yield block


def _is_title(cells: list[str]) -> bool:
    text, *others = filter(None, cells)
    return not others and as_number(text) is None and not text.lower().endswith(IMAGE_SUFFIXES)


def _decimal_mark(file: IO[str]) -> str:
    """A spreadsheet writes semicolons where the comma is the decimal mark."""
    number = re.compile(r'[;\n][ "]*[-+]?\d+,\d+([eE][-+]?\d+)?[ "]*[;\n]')
    with contextlib.suppress(UnicodeError):  # reported when the rows are read
        if any("," in block and number.search(f"\n{block}\n") for block in _blocks(file)):
            return ","
    return "."


def _has_header(rows: list[list[str]], decimal_mark: str, where: str) -> bool:
    def is_number(cell: str) -> bool:
        return cell not in MISSING and as_number(cell, decimal_mark) is not None

    first = rows[0]
    if not any(map(is_number, first)) or first == list(map(str, range(len(first)))):  # as pandas names columns
        return True
    words = {
        (cell, index): [row[index] for row in rows[1:]]
        for index, cell in enumerate(first)
        if cell not in MISSING and not is_number(cell)
    }
    if not words or any(cell in below for (cell, _), below in words.items()):
        return False
    if any(any(map(is_number, below)) for below in words.values()):
        return True
    raise DataError(f"{where} may be a header or a row of values. Say which, with header=True or header=False.")
