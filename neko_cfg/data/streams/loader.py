"""Batches from a stream."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Iterator, Sized
from dataclasses import dataclass
from typing import Any

from ..errors import DataError
from ..loader import LONGEST_SCORED, Batch, Loader
from ..workers import Job
from .source import Excerpt, Record

_EPOCHS_MARKED = 4  # before the newest, since a step may read past the end of the epoch at which a checkpoint stands


class StreamLoader(Loader):
    """Every rank goes through the whole stream, but decodes and processes only its share of each batch."""

    is_stream = True
    # By epoch, for the latest few, the digests of some of its samples: see `_marked`. The second is a checkpoint's.
    _marks: dict[int, list[int]] = {}
    _stored_marks: dict[int, list[int]] = {}

    def __len__(self) -> int:
        raise TypeError("a stream has no length")

    def one_batch(self) -> Any:
        return self._job(0)(next(enumerate(self._records(0, []))), None).data

    def require_end(self) -> None:
        stream = self.dataset.stream
        if stream.limit is None and not isinstance(stream.function, Sized):
            records = stream.records(0, self._entropy(0), shuffle=False)
            if next(itertools.islice(records, LONGEST_SCORED, None), None):
                problem = f"this stream has not ended after {LONGEST_SCORED:,} samples, so scoring it might never end."
                raise DataError(f"{problem} Give it a `limit`, which may be more than it has.")

    def state_dict(self) -> dict[str, Any]:
        return {"marks": {epoch: list(marks) for epoch, marks in self._marks.items()}}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._marks = self._stored_marks = state.get("marks", {})

    def epoch(self, number: int, start: int = 0) -> Iterator[Batch]:
        """The batches of an epoch from `start` on. The samples before that are read, but not processed.

        A generator that is not repeatable may end sooner on one rank, which then repeats a batch until all are done.
        """
        marks: list[int] = []
        tasks = enumerate(self._records(number, marks))
        skipped = sum(1 for _ in itertools.islice(tasks, start))
        if start and number in self._stored_marks and self.dataset.stream.repeatable:
            pairs = zip(marks, self._stored_marks[number], strict=False)
            self._require_repeated(skipped == start and all(now == then for now, then in pairs))
        self._marks = dict([*self._marks.items()][-_EPOCHS_MARKED:]) | {number: marks}
        batches, data = self._workers.results(self._job(number), tasks, self._worker_count, None), None
        while True:
            data, size, _ = next(batches, (data, 0, 0))
            if not (total := int(self.summed([size])[0])):
                return
            yield Batch(data := self.one_batch() if data is None else data, size, total)

    def _require_repeated(self, is_repeated: bool) -> None:
        """A checkpoint has the first rank's marks, and all ranks must stop together."""
        if self.summed([self.rank == 0 and not is_repeated])[0]:
            problem = "the stream gives other samples than before, so a resume would repeat some and miss others."
            fix = "Restore its data, its shuffle_buffer and the seed. If it cannot repeat, give it repeatable=False."
            raise DataError(f"{problem} {fix}")

    def _marked(self, records: Iterator[Record], marks: list[int]) -> Iterator[Record]:
        """Notes the digests of the first samples, and then of ever fewer: about 120 of a million."""
        due = 0
        for position, record in enumerate(records):
            if position == due:
                marks.append(self.dataset.stream.digest(record))
                due += 1 + due // 10
            yield record

    def _records(self, epoch: int, marks: list[int]) -> Iterator[list[Record]]:
        """Those of each batch, for all ranks together."""
        self.dataset.fit()  # or the first batch would be taken for all the data
        shuffle = self.training if self.shuffle is None else self.shuffle
        records = self._marked(self.dataset.stream.records(epoch, self._entropy(epoch), shuffle), marks)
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
