"""Which batches each step gets. That depends on the step's number alone, so a run can start at any step."""

from __future__ import annotations

import itertools
import math
from collections.abc import Generator, Iterator

from ..data.collate import for_network
from ..data.errors import DataError
from ..data.loader import Batch, Loader
from .step import Part


class Feed:
    """Each part of a step has a batch from every dataset. The longest makes an epoch, and the others repeat."""

    def __init__(self, loaders: dict[str, Loader], accumulation: int) -> None:
        self.loaders, self._accumulation = loaders, accumulation
        self.lengths = [len(loader) for loader in loaders.values()]
        self._parts_per_epoch = max(self.lengths)
        self.steps_per_epoch = math.ceil(self._parts_per_epoch / accumulation)

    def steps(self, first: int) -> Generator[tuple[list[Part], int], None, None]:
        """From step `first` on, without end: each step's parts, and its number of samples on all ranks."""
        epoch, step = divmod(first, self.steps_per_epoch)
        done = epoch * self._parts_per_epoch + step * self._accumulation
        streams = [
            _stream(loader, length, done) for loader, length in zip(self.loaders.values(), self.lengths, strict=True)
        ]
        while True:
            count = min(self._accumulation, self._parts_per_epoch - done % self._parts_per_epoch)
            rows = [[next(stream) for stream in streams] for _ in range(count)]
            totals = [sum(batch.total for batch in column) for column in zip(*rows, strict=True)]
            done += count
            yield [_part(row, totals) for row in rows], sum(totals)


def _part(row: list[Batch], totals: list[int]) -> Part:
    shares = [batch.size / total for batch, total in zip(row, totals, strict=True)]
    return Part([for_network(batch.data) for batch in row], shares)


def _stream(loader: Loader, length: int, done: int) -> Iterator[Batch]:
    first, start = divmod(done, length)
    for epoch in itertools.count(first):
        count = start
        for batch in loader.epoch(epoch, start):
            count += 1
            yield batch
        if count != length:
            raise DataError(
                f"a dataset gave {count} batches in epoch {epoch + 1}, not {length}. It must be repeatable."
            )
        start = 0
