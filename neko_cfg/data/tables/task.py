"""Predicting for the rows of a table."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ..sources import Source
from ..task import Piece, Task, TrainedRun
from .reading import read_pieces

if TYPE_CHECKING:
    from .delimited import Header
    from .table import Table


@dataclasses.dataclass
class RowsTask(Task):
    """Takes whatever `read_pieces` does, or several files. Subclass it with `header` and `samples`."""

    def header(self, run: TrainedRun) -> tuple[Header, Sequence[str]]:
        """Whether a CSV file has one, if that is known, and the names that it must have."""
        raise NotImplementedError

    def samples(self, table: Table, run: TrainedRun) -> Source:
        raise NotImplementedError

    def pieces(self, given: Any, run: TrainedRun) -> Iterator[Piece]:
        are_files = isinstance(given, list) and given and all(isinstance(one, (str, os.PathLike)) for one in given)
        for data in given if are_files else [given]:
            for table in read_pieces(data, *self.header(run)):
                yield Piece(self.samples(table, run), table=table)
