"""Samples from a generator, which may be endless."""

from __future__ import annotations

import inspect
import itertools
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..collate import as_dict
from ..context import sample_keys, seeded_globals
from ..digests import value_digests
from ..errors import DataError, fail
from ..items import class_index
from ..sources import Sample, Source, Stream
from ..types import with_masks

_READ_AT_ONCE = 32  # lending the global generators costs about as much as reading this many small samples
_FITTED_TO = 10_000  # samples


class Record(NamedTuple):
    """A sample on its way through a stream, before any work is spent on it."""

    number: int  # in the order of reading
    content: Any


class StreamSource(Stream):
    """The samples that `function()` yields: dicts, or (image, label) pairs. Each epoch calls it again.

    A function with a parameter `epoch` gets that number, from 0. Python's and NumPy's global generators are seeded
    for it. In training, each sample is drawn from the next `shuffle_buffer`. An epoch ends with the generator, or after
    `limit` samples. Labels may be names or indices of `classes`. A resume is refused if the function then gives other
    samples than before, unless `repeatable` is false.
    """

    def __init__(
        self,
        function: Any,
        shuffle_buffer: int = 0,
        limit: int | None = None,
        classes: Sequence[Any] | None = None,
        repeatable: bool = True,
    ) -> None:
        if isinstance(function, Iterator) or not (callable(function) or isinstance(function, Iterable)):
            problem = f"StreamSource must start again for each epoch, which a {type(function).__name__} cannot."
            raise DataError(f"{problem} Give the function itself: StreamSource(read), or partial(read, path).")
        for name, value, least in (("shuffle_buffer", shuffle_buffer, 0), ("limit", 1 if limit is None else limit, 1)):
            if type(value) is not int or value < least:
                raise DataError(f"{name} must be a whole number, at least {least}, not {value!r}.")
        self.function, self.shuffle_buffer, self.limit, self.repeatable = function, shuffle_buffer, limit, repeatable
        self.classes = None if classes is None else [str(name) for name in classes]

    @property
    def num_classes(self) -> int:
        return Excerpt(self, []).num_classes

    def records(self, epoch: int, entropy: Sequence[int], shuffle: bool) -> Iterator[Record]:
        """One epoch, which is the same for the same `entropy` if the function is repeatable."""
        generator = np.random.default_rng(entropy) if shuffle else None
        contents = itertools.islice(self._contents(epoch, generator), self.limit)
        records = _numbered(contents, int(sample_keys(entropy, 1)[0]) % 2**32)
        return _shuffled(records, self.shuffle_buffer, generator) if generator and self.shuffle_buffer else records

    def _contents(self, epoch: int, generator: np.random.Generator | None) -> Iterator[Any]:
        if callable(self.function):
            samples = self.function(**{"epoch": epoch} if _takes_epoch(self.function) else {})
        elif hasattr(samples := self.function, "set_epoch"):
            samples.set_epoch(epoch)
        for sample in samples:  # it may fill one dict or array again for the next sample
            yield {key: part.copy() if isinstance(part, np.ndarray) else part for key, part in as_dict(sample).items()}

    def sample(self, content: Any) -> Sample:
        return content

    def digest(self, record: Record) -> int:
        return int(value_digests([record.content])[0])

    def name(self, record: Record) -> str:
        return f"sample {record.number} of the stream"

    def head(self, count: int = _FITTED_TO) -> Excerpt:
        return Excerpt(self, list(itertools.islice(self.records(0, [0], shuffle=False), count)))


class Excerpt(Source):
    """Some records of a stream, as an ordinary source."""

    def __init__(self, stream: StreamSource, records: list[Record]) -> None:
        self._stream, self._records, self.classes = stream, records, stream.classes

    def __len__(self) -> int:
        return len(self._records)

    def __getitem__(self, index: int) -> Sample:
        sample = with_masks(self._stream.sample(self._records[index].content))
        label = sample.get("label")
        if self.classes and isinstance(label, str):
            return sample | {"label": class_index(label, {name: at for at, name in enumerate(self.classes)})}
        if self.classes and isinstance(label, (int, np.integer)) and not 0 <= label < len(self.classes):
            raise DataError(f"the label {label} is not the index of one of the {len(self.classes)} classes.")
        return sample

    def name(self, index: int) -> str:
        return self._stream.name(self._records[index])


def _numbered(contents: Iterator[Any], seed: int) -> Iterator[Record]:
    """The user's generator finds the global random generators as it left them, whatever has drawn meanwhile."""
    left: Any = None
    for start in itertools.count(0, _READ_AT_ONCE):
        read: list[Any] = []
        try:
            with seeded_globals(seed):
                if left:
                    random.setstate(left[0])
                    np.random.set_state(left[1])
                read.extend(itertools.islice(contents, _READ_AT_ONCE))
                left = random.getstate(), np.random.get_state()
        except Exception as error:
            fail(error, item=getattr(error, "item", "") or f"sample {start + len(read)} of the stream")
        yield from map(Record, itertools.count(start), read)
        if len(read) < _READ_AT_ONCE:
            return


def _takes_epoch(function: Callable[..., Any]) -> bool:
    try:
        return "epoch" in inspect.signature(function).parameters
    except ValueError:  # a built-in
        return False


def _shuffled(records: Iterator[Record], size: int, generator: np.random.Generator) -> Iterator[Record]:
    held = list(itertools.islice(records, size))
    places = itertools.chain.from_iterable(generator.integers(size, size=1024).tolist() for _ in itertools.count())
    for record, place in zip(records, places, strict=False):
        yield held[place]
        held[place] = record
    yield from (held[place] for place in generator.permutation(len(held)))
