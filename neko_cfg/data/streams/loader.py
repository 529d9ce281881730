"""Batches from a stream."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..errors import DataError
from ..loader import Batch, Loader
from ..workers import Job
from .source import Excerpt, Record


class StreamLoader(Loader):
    """Every rank goes through the whole stream, but decodes and processes only its share of each batch."""

    is_stream = True

    def __len__(self) -> int:
        raise TypeError("a stream has no length")

    def one_batch(self) -> Any:
        return self._job(0)(next(enumerate(self._records(0))), None).data

    def epoch(self, number: int, start: int = 0) -> Iterator[Batch]:
        """The batches of an epoch from `start` on. The samples before that are read, but not processed.

        A generator that is not repeatable may end sooner on one rank, which then repeats a batch until all are done.
        """
        tasks = itertools.islice(enumerate(self._records(number)), start, None)
        batches, data = self._workers.results(self._job(number), tasks, self._worker_count, None), None
        while True:
            data, size, _ = next(batches, (data, 0, 0))
            if not (total := int(self.summed([size])[0])):
                return
            yield Batch(data := self.one_batch() if data is None else data, size, total)

    def _records(self, epoch: int) -> Iterator[list[Record]]:
        """Those of each batch, for all ranks together."""
        self.dataset.fit()  # or the first batch would be taken for all the data
        shuffle = self.training if self.shuffle is None else self.shuffle
        records = self.dataset.stream.records(epoch, self._entropy(epoch), shuffle)
        size = self.dataset.batch_size * self.ranks
        if not (first := list(itertools.islice(records, size))):
            raise DataError(f"the stream gave no sample in epoch {epoch + 1}. It must start anew for each epoch.")
        yield first
        least = size if self.training and self.dataset.drop_last else 1
        while len(batch := list(itertools.islice(records, size))) >= least:
            yield batch

    def _job(self, epoch: int) -> Job:
        return _RecordsJob(self.dataset, self.training, self.rank, self.ranks, self._entropy(epoch))


@dataclass
class _RecordsJob(Job):
    dataset: Any
    entropy: tuple[int, ...]

    def __getstate__(self) -> dict[str, Any]:
        """The generator stays in the main process."""
        dataset = copy.copy(self.dataset)
        dataset.stream = copy.copy(dataset.stream)
        dataset.stream.function = None
        return vars(self) | {"dataset": dataset}

    def samples(self, task: tuple[int, list[Record]]) -> int:
        return len(task[1])

    def load(self, task: tuple[int, list[Record]], cache: Any) -> Batch:
        """The records are a dataset of one batch, which the ordinary loader then loads."""
        number, records = task
        dataset = self.dataset.over(Excerpt(self.dataset.stream, records))
        dataset.batch_size = len(records)
        if len(dataset.groups) > 1:
            problem = f"{type(dataset.bucket).__name__} would split a batch, and a stream's are taken as they come."
            raise DataError(f"{problem} Use a bucket of one size, such as FixedBucket.")
        seed = (*self.entropy, number)
        return next(Loader(dataset, self.training, seed, 0, self.rank, self.ranks, shuffle=False).epoch(0))
