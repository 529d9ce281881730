"""What a step may know about the samples passing through it, above all their random numbers.

A draw is a hash of the seed, the epoch, the sample and the kind of step. It has no state, so it is the same
alone or in a batch, in any worker, and after a resume.
"""

from __future__ import annotations

import functools
import random
import threading
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from .cache import ImageCache

TRAINING, VALIDATION = 0, 1

_GOLDEN = 0x9E3779B97F4A7C15
_MASK = 2**64 - 1

# Taken by whoever borrows the global generators, which all threads share.
GLOBAL_RANDOMNESS = threading.RLock()


def scrambled(keys: Any) -> Any:
    """SplitMix64's finaliser, on an array of unsigned 64-bit integers, or far more quickly on a single `int`."""
    keys = (keys ^ (keys >> 30)) * 0xBF58476D1CE4E5B9 & _MASK
    keys = (keys ^ (keys >> 27)) * 0x94D049BB133111EB & _MASK
    return keys ^ (keys >> 31)


@functools.lru_cache(maxsize=256)
def _salts(salt: int, count: int) -> Any:
    return scrambled(np.arange(count, dtype=np.uint64) + np.uint64(salt & _MASK))[:, None]


def sample_keys(seed: Sequence[int], count: int) -> Any:
    """One key for each sample of an epoch."""
    start = np.random.SeedSequence(seed).generate_state(1, np.uint64)
    return start + np.arange(count, dtype=np.uint64) * np.uint64(_GOLDEN)


@dataclass
class Context:
    keys: Any  # one for each sample
    split: int | None = None
    is_batch: bool = False  # whether arrays have a first axis of samples
    size: tuple[int, ...] | None = None  # what the bucket chose: (height, width), or (length,)
    is_whole_batch: bool = False  # whether these samples are exactly one batch, as the network will see it
    is_resized_at_once: bool = False  # to that size, so that a large file need not be decoded in full
    uses: dict[str, int] = field(default_factory=dict)  # how often each kind of step has drawn
    salt: int = 0
    on_step: Callable[[str, Any], None] | None = None
    stop_at: Any = None  # a step that is being fitted, and so wants the sample as it arrives
    cache: ImageCache | None = None

    def advance(self, kind: str) -> None:
        """Begin a random step. All that it draws for one sample, as for an image and its mask, is the same."""
        self.uses[kind] = self.uses.get(kind, 0) + 1
        self.salt = zlib.crc32(kind.encode()) << 32 | self.uses[kind] << 16

    def uniform(self, count: int) -> Any:
        """`count` rows of numbers in [0, 1), with one column for each sample."""
        return (scrambled(_salts(self.salt, count) ^ self.keys) >> np.uint64(11)) * 2.0**-53

    def seed(self) -> int:
        """The first draw of the first sample, as 32 bits."""
        return scrambled(scrambled(self.salt & _MASK) ^ int(self.keys[0])) >> 32

    def of_sample(self, index: int) -> Context:
        keys = self.keys[index : index + 1]
        own = Context(keys, self.split, size=self.size, uses=dict(self.uses), salt=self.salt, on_step=self.on_step)
        own.cache = self.cache
        return own


class Arrived(BaseException):
    """Carries a sample out from the step that the context stops at, past the steps that name errors."""


# This cannot be an argument. A user's function, `encodes` or `handle` is given the value alone, and may call a built-in
# step with the value alone, as `lambda image: flip(image)` does. That step must still flip only in training, and by the
# sample's draw. The context is set only for the length of a call, and for one thread.
_CURRENT: ContextVar[Context | None] = ContextVar("context", default=None)


def current() -> Context | None:
    return _CURRENT.get()


def active() -> Context:
    context = _CURRENT.get()
    assert context is not None, "a step runs inside Transform.__call__"
    return context


@contextmanager
def entered(context: Context) -> Iterator[Context]:
    token = _CURRENT.set(context)
    try:
        yield context
    finally:
        _CURRENT.reset(token)


def ad_hoc(split: int | None) -> Context:
    """For a call outside any loader, which draws from NumPy's global generator."""
    return Context(np.random.randint(0, 2**63, 1, dtype=np.uint64), split)


_are_spare: list[bool] = [False]  # for each borrower of the global generators, whether their state means nothing to it


@contextmanager
def borrowed_globals(are_spare: bool = True) -> Iterator[None]:
    """Leave Python's and NumPy's generators as they were. Around many steps, it saves each from doing so."""
    with GLOBAL_RANDOMNESS:
        states = None if _are_spare[-1] else (random.getstate(), np.random.get_state())
        _are_spare.append(are_spare)
        try:
            yield
        finally:
            _are_spare.pop()
            if states:
                random.setstate(states[0])
                np.random.set_state(states[1])


@contextmanager
def seeded_globals(seed: int) -> Iterator[None]:
    """Lend users' code those generators, seeded."""
    with borrowed_globals(are_spare=False):
        random.seed(seed)
        np.random.seed(seed)
        yield
