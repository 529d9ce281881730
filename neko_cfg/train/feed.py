"""Which batches each step gets. That depends on its place in the epochs alone, so a run can start at any step."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Generator
from typing import Any, NamedTuple

from ..data.collate import for_network
from ..data.dataset import BaseDataset
from ..data.errors import DataError
from ..data.loader import Batch, Loader, MindSporeLoader


class MicroBatch(NamedTuple):
    """One batch from each dataset. These are a step's parts, and it has as many as it accumulates."""

    batches: list[dict[str, Any]]
    sizes: list[int]  # this rank's samples in each; 0 for a batch that only keeps this rank in step
    totals: list[int]  # the samples of all ranks


class _Place(NamedTuple):
    """In one dataset."""

    epochs: int  # its own
    batches: int  # done in the one after those


Batches = Generator[tuple[Batch, _Place], None, None]  # each with the place after it


class Feed:
    """Batches, and a position. The longest dataset makes an epoch, and the others repeat.

    A stream has no length, so it makes the epoch only if it is the first and all the others are streams too.
    """

    def __init__(self, loaders: dict[str, Loader], accumulation: int) -> None:
        self.loaders, self._accumulation = loaders, accumulation
        self.epochs = 0  # that are complete
        self.steps = 0  # done in the one after those
        self._places: dict[str, _Place] = {}  # of the streams; the others' follow from the position
        self._readers: list[Batches] = []
        self._next: list[MicroBatch] | None = None
        self._places_after: dict[str, _Place] = {}  # the next step
        self._read_lengths()

    def _read_lengths(self) -> None:
        lengths = [len(loader) for loader in self.loaders.values() if not loader.is_stream]
        self._parts_per_epoch = max(lengths, default=None)
        self.steps_per_epoch = math.ceil(max(lengths) / self._accumulation) if lengths else None

    def count_batches(self, say: Callable[[str], None]) -> None:
        """For a schedule: have MindSpore find the lengths of its generators, by reading them through."""
        for name, loader in self.loaders.items():
            if isinstance(loader, MindSporeLoader) and loader.is_stream and not loader.repeats_forever:
                say(f"Counting the batches of {name} for the schedule. If it is endless, set train.train_steps.")
                loader.is_stream = False
        self._read_lengths()

    def steps_until(self, epochs: int) -> int | None:
        """How many steps are left until that many epochs are complete. None if that cannot be known."""
        return self.steps_per_epoch and (epochs - self.epochs) * self.steps_per_epoch - self.steps

    def peek(self) -> list[MicroBatch]:
        """The parts of the next step. The position stays, so a step that fails has not used them up."""
        if self._next is None:
            self._readers = self._readers or list(itertools.starmap(self._reader, self.loaders.items()))
            parts: list[MicroBatch] = []
            while not parts or not (len(parts) == self._accumulation or self._ends_epoch(len(parts))):
                batches, places = zip(*map(next, self._readers), strict=True)
                parts.append(_part(batches))
                self._places_after = dict(zip(self.loaders, places, strict=True))
            self._next = parts
        return self._next

    def _reader(self, name: str, loader: Loader) -> Batches:
        done = self.steps * self._accumulation
        if loader.is_stream:
            return _of_stream(loader, self._places.get(name, _Place(self.epochs, done)))
        return _of_dataset(loader, self.epochs * (self._parts_per_epoch or 0) + done)

    def _ends_epoch(self, parts: int) -> bool:
        """Whether the last of the next step's parts does."""
        if self._parts_per_epoch is None:
            return next(iter(self._places_after.values())).batches == 0
        return self.steps * self._accumulation + parts >= self._parts_per_epoch

    def advance(self) -> None:
        ends_epoch = self._ends_epoch(len(self.peek()))
        self.epochs, self.steps = (self.epochs + 1, 0) if ends_epoch else (self.epochs, self.steps + 1)
        self._places = {name: place for name, place in self._places_after.items() if self.loaders[name].is_stream}
        self._next = None

    def close(self) -> None:
        """Stop reading ahead, and end the workers. The next `peek` starts again from the position."""
        for reader in self._readers:
            reader.close()
        for loader in self.loaders.values():
            loader.close()
        self._readers, self._next = [], None

    def state_dict(self) -> dict[str, Any]:
        streams = {name: [one.epochs, one.batches * _stride(self.loaders[name])] for name, one in self._places.items()}
        return {"epochs": self.epochs, "steps": self.steps, "steps_per_epoch": self.steps_per_epoch, "streams": streams}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """If an epoch now has another number of steps, the same share of it is done. A stream goes by its samples."""
        self.close()
        self._read_lengths()  # the datasets have loaded their own state, and may have changed
        self.epochs, self.steps = state["epochs"], state["steps"]
        if now := self.steps_per_epoch:
            self.steps = min(math.ceil(self.steps * now / (state["steps_per_epoch"] or now)), now - 1)
        self._places = {
            name: _Place(epochs, samples // _stride(self.loaders[name]))
            for name, (epochs, samples) in state.get("streams", {}).items()
            if name in self.loaders
        }


def _stride(loader: Loader) -> int:
    """How many of a stream's items all ranks together take for one batch each."""
    return loader.ranks * (loader.dataset.batch_size if isinstance(loader.dataset, BaseDataset) else 1)


def _part(batches: tuple[Batch, ...]) -> MicroBatch:
    return MicroBatch(
        [for_network(one.data) for one in batches], [one.size for one in batches], [one.total for one in batches]
    )


def _of_dataset(loader: Loader, done: int) -> Batches:
    length = len(loader)
    first, start = divmod(done, length)
    for epoch in itertools.count(first):
        count = start
        for batch in loader.epoch(epoch, start):
            count += 1
            yield batch, _Place(epoch, count)
        if count != length:
            raise DataError(
                f"a dataset gave {count} batches in epoch {epoch + 1}, not {length}. It must be repeatable."
            )
        start = 0


def _of_stream(loader: Loader, place: _Place) -> Batches:
    """It looks one batch ahead, since a step must know that it is the last of its epoch."""
    first, start = place
    for epoch in itertools.count(first):
        count = start
        for batch, following in itertools.pairwise(itertools.chain(loader.epoch(epoch, start), [None])):
            assert batch is not None
            count += 1
            yield batch, _Place(epoch, count) if following else _Place(epoch + 1, 0)
        if not count:
            raise DataError(f"a dataset gave no batch in epoch {epoch + 1}. It must start anew for each epoch.")
        start = 0
