"""The one loader: which samples form each batch, and fetching them ahead."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from .cache import ImageCache
from .collate import count, require_even, split
from .context import TRAINING, VALIDATION, Context, entered, sample_keys
from .copies import ShallowCopies
from .dataset import BaseDataset
from .errors import DataError
from .memory import CAN_SHARE
from .show import grid, show_sample
from .workers import Job, Workers, default_count, in_threads

LONGEST_SCORED = 100_000  # items that a generator may yield for scoring, if nothing says where it ends
_CHUNK_BYTES = 1024 * 1024  # of raw samples: enough to spread Python's overhead, and still within the CPU's cache


class Batch(NamedTuple):
    data: Any
    size: int  # this rank's samples; 0 if `data` is only a filler, since every rank must take a step
    total: int  # the samples of all ranks


class _Planned(NamedTuple):
    """One batch, for all ranks together."""

    indices: Any
    keys: Any  # for each sample's random draws
    size: tuple[int, ...] | None


@dataclass
class Loader:
    """With several ranks, each takes its share of a batch that is `ranks` times as large."""

    dataset: Any
    training: bool = True
    seed: int | tuple[int, ...] = 0
    workers: int | None = None  # the most threads or processes; None: one for each CPU
    rank: int = 0
    ranks: int = 1
    shuffle: bool | None = None  # None: in training
    summed: Callable[[list[float]], list[float]] = list  # over the ranks, for data that may end unevenly
    _epoch: int = 0

    @functools.cached_property
    def is_stream(self) -> bool:
        """Whether the number of batches is unknown."""
        return False

    def __len__(self) -> int:
        return len(self._plan(0))

    def __iter__(self) -> Iterator[Any]:
        """The batches of one epoch, and of the next one on the next call."""
        self._epoch += 1
        return (batch.data for batch in self.epoch(self._epoch - 1) if batch.size)

    def order(self, epoch: int = 0) -> Any:
        """The indices of the samples, in the order in which an epoch gives them."""
        return np.concatenate([group.indices for group in self._plan(epoch)])

    def one_batch(self) -> Any:
        return next(self.epoch(0)).data

    def decode_batch(self, batch: Any, max_n: int = 9) -> list[Any]:
        return [self.dataset.decode(batch, index) for index in range(min(max_n, count(batch)))]

    def show_batch(self, max_n: int = 9, **style: Any) -> Image.Image:
        return grid([show_sample(sample, **style) for sample in self.decode_batch(self.one_batch(), max_n)])

    def epoch(self, number: int, start: int = 0) -> Iterator[Batch]:
        """The batches of an epoch from `start` on. Nothing before that is read."""
        plan, is_steady = self._plan(number), True
        while start < len(plan):
            job = _ChunkJob(self.dataset, self.training, self.rank, self.ranks)
            # Built-in steps work ahead. Workers watch the others, which may also change themselves.
            settings = ShallowCopies(() if job.has_user_code else map(vars, self.dataset.all_steps()))
            for batch in itertools.chain.from_iterable(self._loaded(job, plan[start:], is_steady)):
                yield batch
                start += 1
                if settings.are_outdated():  # by a hook, which may well do so after every batch
                    is_steady = False
                    break

    def _loaded(self, job: Job, plan: list[_Planned], is_steady: bool) -> Iterator[list[Batch]]:
        chunks = self._chunks(plan) if is_steady else ([batch] for batch in plan)
        if job.is_parallel and self.dataset.source.is_stacked:  # whole arrays, for which no worker pays
            return in_threads(lambda chunk: job(chunk, None), chunks, self.workers or 0)
        return self._workers.results(job, list(chunks), self._worker_count, self._cache)

    def require_end(self) -> None:
        """Refuse data that seems endless, since scoring it would never finish."""

    def state_dict(self) -> dict[str, Any]:
        """What a resume needs to know, besides the place at which it starts."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        pass

    def close(self) -> None:
        """End the worker processes, as dropping the loader also does. They start again if they are needed."""
        self._workers.close()

    @property
    def _worker_count(self) -> int:
        return default_count(self.ranks) if self.workers is None else self.workers

    @functools.cached_property
    def _workers(self) -> Workers:
        return Workers()

    @functools.cached_property
    def _cache(self) -> ImageCache | None:
        share = self.dataset.cache_share
        return ImageCache(share, self.ranks, len(self.dataset)) if share and CAN_SHARE else None

    def __getstate__(self) -> dict[str, Any]:
        """A copy may be given another dataset, so it measures its own costs."""
        return {name: value for name, value in vars(self).items() if name not in ("_workers", "_cache")}

    def _entropy(self, epoch: int) -> tuple[int, ...]:
        return (*np.atleast_1d(self.seed).tolist(), epoch)

    def _plan(self, epoch: int) -> list[_Planned]:
        generator = np.random.default_rng(self._entropy(epoch))
        shuffle = self.training if self.shuffle is None else self.shuffle
        size, plan = self.dataset.batch_size * self.ranks, []
        for order, keys, group_size in self._orders(epoch, shuffle, generator):
            drops_last = self.training and self.dataset.drop_last and len(order) >= size
            starts = range(0, len(order) // size * size if drops_last else len(order), size)
            plan += [_Planned(order[start : start + size], keys[start : start + size], group_size) for start in starts]
        if shuffle and len(self.dataset.groups) > 1:
            return [plan[index] for index in generator.permutation(len(plan))]
        return plan

    def _orders(self, epoch: int, shuffle: bool, generator: np.random.Generator) -> Iterator[_Planned]:
        """All that the epoch takes from each of the bucket's groups."""
        dataset: BaseDataset = self.dataset
        if dataset.sampler is None or not self.training:
            keys = sample_keys(self._entropy(epoch), len(dataset))
            for indices, size in dataset.groups:
                order = generator.permutation(indices) if shuffle else indices
                yield _Planned(order, keys[order], size)
            return
        # A key for each draw, so that a sample that comes twice is augmented in two ways.
        for number, (group, draws) in enumerate(zip(dataset.groups, dataset.sampler.counts(dataset), strict=True)):
            if draws:
                order = dataset.sampler.draw(dataset, np.asarray(group.indices), draws, self.ranks, generator)
                yield _Planned(order, sample_keys((*self._entropy(epoch), number), draws), group.size)

    def _chunks(self, plan: list[_Planned]) -> Iterator[list[_Planned]]:
        """Batches to load together. Draws go by sample, so this changes only the speed."""
        source, length = self.dataset.source, 1
        # The user's code is seeded once for all that it is given, so it must always be given the same.
        if source.is_stacked and not any(step.is_foreign for step in self.dataset.handler.all_steps()):
            raw = sum(np.asarray(part).nbytes for part in source[0].values())
            pixels = max((math.prod(group.size) for group in self.dataset.groups if group.size), default=0)
            length = max(1, _CHUNK_BYTES // (max(raw, pixels, 256) * self.dataset.batch_size))
        for _, alike in itertools.groupby(plan, key=lambda group: group.size):
            while chunk := list(itertools.islice(alike, length)):
                yield chunk


class _ChunkJob(Job):
    def samples(self, chunk: list[_Planned]) -> int:
        return sum(len(batch.indices) for batch in chunk)

    def load(self, chunk: list[_Planned], cache: ImageCache | None) -> list[Batch]:
        shares = [slice(self.rank if self.rank < len(batch.indices) else 0, None, self.ranks) for batch in chunk]
        indices = np.concatenate([batch.indices[share] for batch, share in zip(chunk, shares, strict=True)])
        keys = [batch.keys[share] for batch, share in zip(chunk, shares, strict=True)]
        phase = TRAINING if self.training else VALIDATION
        context = Context(np.concatenate(keys), phase, is_batch=True, size=chunk[0].size, cache=cache)
        loaded, batches = split(self.dataset.load(indices, context), list(map(len, keys))), []
        for batch, own, data in zip(chunk, keys, loaded, strict=True):
            if self.dataset.batch_handler.steps:
                # Its draws must not repeat those of the handler's steps.
                with entered(replace(context, keys=~own, uses={}, is_whole_batch=True)):
                    data = self.dataset.batch_handler(data)
            require_even(data)
            batches.append(Batch(data, len(own) * (self.rank < len(batch.indices)), len(batch.indices)))
        return batches


class MindSporeLoader(Loader):
    """A `mindspore.dataset` object. Its order and augmentation are its own, so a resume cannot be exact."""

    @functools.cached_property
    def is_stream(self) -> bool:
        """MindSpore finds the length of a generator by reading it through, and so might never."""
        return self.repeats_forever or any(getattr(node, "source_len", 0) == -1 for node in _nodes(self._batched))

    @property
    def repeats_forever(self) -> bool:
        return any(type(node).__name__ == "RepeatDataset" and node.count == -1 for node in _nodes(self.dataset))

    def require_end(self) -> None:
        if not self.is_stream or any(type(node).__name__ == "TakeDataset" for node in _nodes(self.dataset)):
            return
        rows = self._batched.create_tuple_iterator(num_epochs=1, output_numpy=True)
        if self.repeats_forever or next(itertools.islice(rows, LONGEST_SCORED, None), None) is not None:
            raise DataError("this mindspore.dataset object seems endless. To score it, end it with .take(batches).")

    def __len__(self) -> int:
        return self._length

    @functools.cached_property
    def _length(self) -> int:
        own = self._batched.get_dataset_size()
        if not self._is_sharded:
            return -(-own // self.ranks)
        lengths = self.summed([own * (rank == self.rank) for rank in range(self.ranks)])
        if not min(lengths):
            raise DataError("a shard of this mindspore.dataset object is empty. Use fewer processes.")
        return int(max(lengths))

    @functools.cached_property
    def _is_sharded(self) -> bool:
        shards = set(_shard_counts(self.dataset))
        if self.ranks > 1 and shards not in ({1}, {self.ranks}):
            problem = f"this mindspore.dataset object has num_shards={max(shards)}, for {self.ranks} processes."
            raise DataError(f"{problem} Give that number to all of its sources, or leave num_shards out.")
        return self.ranks > 1 and shards == {self.ranks}

    @functools.cached_property
    def _batched(self) -> Any:
        node, is_batched = self.dataset, False
        while node is not None and not is_batched:
            is_batched, node = "Batch" in type(node).__name__, next(iter(node.children), None)
        if not is_batched:
            raise DataError("this mindspore.dataset object gives single samples. End it with .batch(size).")
        return self.dataset

    def epoch(self, number: int, start: int = 0) -> Iterator[Batch]:
        from mindspore.dataset import config

        # All ranks read the same order and keep their own batches; it still differs from epoch to epoch.
        config.set_seed(int(sample_keys(self._entropy(number), 1)[0]) % 2**32)
        names = self._batched.get_col_names()
        # Two columns with other names are also an input and its label.
        is_pair = len(names) == 2 and not {"image", "input"} & set(names) and names[0] != "label"
        aliases = ["image", "label"] if is_pair else []
        rows = self._batched.create_tuple_iterator(num_epochs=1, output_numpy=True)
        for own, size, total in (self._own_shard if self._is_sharded else self._in_turns)(rows, start):
            yield Batch(dict([*zip(aliases, own, strict=False), *zip(names, own, strict=True)]), size, total)

    def _in_turns(self, rows: Iterator[Any], start: int) -> Iterator[tuple[Any, int, int]]:
        rows = itertools.islice(rows, start * self.ranks, None)
        while together := list(itertools.islice(rows, self.ranks)):
            own = together[self.rank % len(together)]
            yield own, len(own[0]) * (self.rank < len(together)), sum(len(row[0]) for row in together)

    def _own_shard(self, rows: Iterator[Any], start: int) -> Iterator[tuple[Any, int, int]]:
        """A rank whose shard has ended repeats its last batch as a filler."""
        own: Any = None
        for position in itertools.count() if self.repeats_forever else range(len(self)):
            row = next(rows, None)
            own, size = (own, 0) if row is None else (row, len(row[0]))
            if position >= start:
                yield own, size, int(self.summed([size])[0])


def _nodes(node: Any) -> Iterator[Any]:
    """A `mindspore.dataset` object, and all that it reads from."""
    yield node
    for child in node.children:
        yield from _nodes(child)


def _shard_counts(node: Any) -> Iterator[int]:
    """Into how many shards each source of a `mindspore.dataset` object is cut."""
    sampler = getattr(node, "sampler", None)
    count = getattr(node, "num_shards", None) or getattr(sampler, "num_shards", None) or 1
    if count > 1 or not node.children:
        yield count
    else:
        for child in node.children:
            yield from _shard_counts(child)
