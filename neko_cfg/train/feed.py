"""Which batches each step gets. That depends on its place in the epochs alone, so a run can start at any step."""

from __future__ import annotations

import itertools
import math
from collections.abc import Generator
from typing import Any, NamedTuple

from ..data.collate import for_network
from ..data.errors import DataError
from ..data.loader import Batch, Loader


class Part(NamedTuple):
    """One batch from each dataset. A step has as many parts as it accumulates."""

    batches: list[dict[str, Any]]
    sizes: list[int]  # this rank's samples in each; 0 for a batch that only keeps this rank in step
    totals: list[int]  # the samples of all ranks


class Feed:
    """Batches, and a position. The longest dataset makes an epoch, and the others repeat."""

    def __init__(self, loaders: dict[str, Loader], accumulation: int) -> None:
        self.loaders, self._accumulation = loaders, accumulation
        self._parts_per_epoch = max(map(len, loaders.values()))
        self.steps_per_epoch = math.ceil(self._parts_per_epoch / accumulation)
        self.epochs = 0  # that are complete
        self.steps = 0  # done in the one after those
        self._streams: list[Generator[Batch, None, None]] = []
        self._next: list[Part] | None = None

    def steps_until(self, epochs: int) -> int | None:
        """How many steps are left until that many epochs are complete. None if that cannot be known."""
        return (epochs - self.epochs) * self.steps_per_epoch - self.steps

    def peek(self) -> list[Part]:
        """The parts of the next step. The position stays, so a step that fails has not used them up."""
        if self._next is None:
            done = self.steps * self._accumulation
            before = self.epochs * self._parts_per_epoch + done
            self._streams = self._streams or [_stream(loader, before) for loader in self.loaders.values()]
            count = min(self._accumulation, self._parts_per_epoch - done)
            self._next = [_part([next(stream) for stream in self._streams]) for _ in range(count)]
        return self._next

    def advance(self) -> None:
        self._next = None
        self.epochs, self.steps = divmod(self.epochs * self.steps_per_epoch + self.steps + 1, self.steps_per_epoch)

    def close(self) -> None:
        """Stop reading ahead. The next `peek` starts again from the position."""
        for stream in self._streams:
            stream.close()
        self._streams, self._next = [], None

    def state_dict(self) -> dict[str, Any]:
        return {"epochs": self.epochs, "steps": self.steps, "steps_per_epoch": self.steps_per_epoch}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """If an epoch now has another number of steps, the same share of it is done."""
        self.close()
        steps = math.ceil(state["steps"] * self.steps_per_epoch / state["steps_per_epoch"])
        self.epochs, self.steps = state["epochs"], min(steps, self.steps_per_epoch - 1)


def _part(batches: list[Batch]) -> Part:
    return Part(
        [for_network(one.data) for one in batches], [one.size for one in batches], [one.total for one in batches]
    )


def _stream(loader: Loader, done: int) -> Generator[Batch, None, None]:
    length = len(loader)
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
