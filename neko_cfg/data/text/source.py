"""Texts from a table, a folder or one long file."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..digests import value_digests
from ..errors import DataError
from ..files import file_names
from ..items import in_class_order
from ..sources import Sample, Source
from ..tables.cells import class_name
from ..tables.reading import read_table
from .files import TEXT_SUFFIXES, is_plain_text, numbered_lines, read_text
from .tasks import TextTask, header_for
from .tokenizers import Tokenizer, tokenizer_named


@dataclass(frozen=True, eq=False)
class Window:
    """A stretch of a long text, already cut into pieces, since it may begin in the middle of a word or a character."""

    pieces: Any
    tokenizer: Tokenizer

    def __repr__(self) -> str:
        return repr(self.tokenizer.joined(self.pieces))


class TextSource(Source):
    """Samples with a `text` and, where there are classes, a `label`. `data` is one of these:

    - a table (CSV, JSON Lines, Parquet or a DataFrame) with the columns that `text` and `label` name or, if it has
      no header, give by position from 0;
    - a folder with a subfolder of .txt files for each class;
    - a text file, of which each line is a sample.

    With `label=None` no classes are read. With `window`, each file or row is one long text, and is cut into samples
    of that many tokens and the one that follows them. `tokenizer` must then be that of the `Tokenize` step.
    """

    def __init__(
        self,
        data: Any,
        text: str | int = "text",
        label: str | int | None = "label",
        window: int | None = None,
        tokenizer: Any = "bytes",
    ) -> None:
        if window is not None and (type(window) is not int or window < 1):
            raise DataError(f"window must be a whole number of tokens above 0, not {window!r}.")
        self._text_column, self._origin = text, os.fspath(data) if isinstance(data, (str, os.PathLike)) else "the table"
        self._table: Any = None
        self._names: list[str] = []  # where the texts are no rows of a table
        self._are_names_lasting = True
        self._texts: list[Any] = []
        self._cut_from: Any = None  # for each window, the number of its long text
        label = None if window else label
        if isinstance(data, (str, os.PathLike)) and os.path.isdir(folder := os.path.expanduser(data)):
            self._read_folder(folder, has_classes=label is not None)
        elif is_plain_text(data) and (text != "text" or label not in ("label", None)):
            raise DataError(f"{data} is read as plain text, which has no columns. Rename it to end in .csv or .tsv.")
        elif is_plain_text(data) and window:
            self._texts = [read_text(data)]
        elif is_plain_text(data):
            lines, self._are_names_lasting = list(numbered_lines(data)), False
            self._names, self._texts = [f"line {number}" for number, _ in lines], [line for _, line in lines]
        else:
            self._read_table(data, label)
        if window:
            self._cut(window, tokenizer_named(tokenizer))
        if not self._texts:
            raise DataError(f"{self._origin} holds no text{' of two tokens or more' * bool(window)}.")

    def _read_folder(self, folder: str, has_classes: bool) -> None:
        self._names = list(file_names(folder, TEXT_SUFFIXES))
        self._texts = [read_text(os.path.join(folder, name)).strip() for name in self._names]
        if has_classes:
            for loose in (name for name in self._names if "/" not in name):
                fix = "Put it in its class's subfolder, or give label=None."
                raise DataError(f"{os.path.join(folder, loose)} has no class. {fix}")
            names = [class_name(name.partition("/")[0]) for name in self._names]
            self.classes = in_class_order(names)
            self.labels = np.array(list(map(self.classes.index, names)), np.int32)

    def _read_table(self, data: Any, label: str | int | None) -> None:
        columns = [self._text_column, *([] if label is None else [label])]
        self._table = read_table(data, *header_for(columns))
        self._texts = self._table.texts(self._text_column)
        if label is not None:
            self.classes, self.labels = self._table.classes(label)
            if not self._table.has_header and np.count_nonzero(self.labels == self.labels[0]) == 1:
                fix = "If this row is a header, give the columns by their names. If not, move it down."
                raise self._table.error(0, label, f"is the label of no other row. {fix}")

    def _cut(self, length: int, tokenizer: Tokenizer) -> None:
        """Neighbours share one token: the last label of one is the first input of the next."""
        windows, names, cut_from = [], [], []
        for index, pieces in enumerate(map(tokenizer.cut, self._texts)):
            whole = self._whole_name(index)
            for number, start in enumerate(range(0, len(pieces) - 1, length), 1):
                windows.append(Window(pieces[start : start + length + 1], tokenizer))
                names.append(f"{whole}, window {number}")
                cut_from.append(index)
        self._texts, self._names, self._table, self._cut_from = windows, names, None, np.array(cut_from)

    def _whole_name(self, index: int) -> str:
        if self._table is not None:
            return f"row {index + 1}"
        return self._names[index] if self._names else os.path.basename(self._origin)

    def __len__(self) -> int:
        return len(self._texts)

    def __getitem__(self, index: int) -> Sample:
        return {"text": self._texts[index]} | ({} if self.labels is None else {"label": self.labels[index]})

    @property
    def task(self) -> TextTask | None:
        return TextTask(self._text_column) if self.classes else None

    def name(self, index: int) -> str:
        return f"{self._origin}: {self._names[index]}" if self._table is None else self._table.where(index)

    def column(self, key: str) -> Any:
        """Any column of a table, so that a `Split` can go by author or by date."""
        return super().column(key) if self._table is None or key in ("text", "label") else self._table.values(key)

    def sample_names(self) -> list[str] | None:
        """A row or a line has none, since its number changes with those above it."""
        return self._names if self._names and self._are_names_lasting else None

    def digests(self) -> Any:
        # As bytes, or a text that happens to name a file would stand for that file.
        return value_digests(str(text).encode() for text in self._texts)

    def copies(self) -> Any:
        """Texts that differ at most in letter case and spacing."""
        if self._cut_from is not None:
            return None
        return value_digests(" ".join(text.casefold().split()).encode() for text in self._texts)

    def check_edits(self, is_edited: Any, is_used: Any) -> None:
        """Text that is put in or taken out moves all that follows it into other windows."""
        if self._cut_from is None:
            return
        has_moved = is_edited[:-1] & is_edited[1:] & (self._cut_from[:-1] == self._cut_from[1:])
        is_divided = np.isin(self._cut_from, np.intersect1d(self._cut_from[is_used], self._cut_from[~is_used]))
        if (is_lost := has_moved & is_divided[:-1]).any():
            problem = f"the text has changed from {self._names[is_lost.argmax()]} on, so the run's split is lost."
            raise DataError(f"{problem} Restore it, or give the new text under another name to split it anew.")
