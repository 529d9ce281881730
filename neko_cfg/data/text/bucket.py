"""Batches of sequences that are about as long as each other."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...config.errors import suggest
from ..bucket import Bucket, Group
from ..errors import DataError

_CANDIDATES = 256  # lengths to choose from


class LengthBucket(Bucket):
    """Batches samples whose `entry` is of about one length, for `Pad` to bring to one of a few lengths.

    Each length is one more shape to compile. `lengths` lists them, or says how many to choose so that padding is least.
    """

    def __init__(self, lengths: int | Sequence[int] = 3, entry: str = "input") -> None:
        if not np.size(lengths) or np.asarray(lengths).dtype.kind != "i" or np.min(lengths) < 1:
            raise DataError(f"lengths must be a whole number above 0, or a list of them, not {lengths!r}.")
        self.lengths, self.entry = lengths, entry

    def groups(self, dataset: Any) -> list[Group]:
        own = self._own_lengths(dataset)
        order = np.argsort(own, kind="stable")
        # Lengths go to whole batches, so that only one batch of an epoch is not full.
        longest = np.maximum.reduceat(own[order], np.arange(0, len(own), dataset.batch_size))
        lengths = _least_padding(longest, self.lengths) if isinstance(self.lengths, int) else np.unique(self.lengths)
        if longest[-1] > lengths[-1]:
            problem = f"a sample has {longest[-1]} tokens, and the bucket's lengths end at {lengths[-1]}."
            raise DataError(f"{problem} Add a longer one, or give max_length.", item=dataset.source.name(order[-1]))
        chosen = np.repeat(lengths[np.searchsorted(lengths, longest)], dataset.batch_size)[: len(own)]
        return [Group(np.sort(order[chosen == length]), (int(length),)) for length in np.unique(chosen)]

    def _own_lengths(self, dataset: Any) -> Any:
        return np.array([self._length(dataset[index]) for index in range(len(dataset))])

    def _length(self, sample: dict[str, Any]) -> int:
        if self.entry not in sample:
            problem = f"LengthBucket measures {self.entry!r}, which the handler does not give"
            raise DataError(f"{problem}. Add Tokenize, or name another `entry`; {suggest(self.entry, sample)}")
        return len(sample[self.entry])


class OwnLengthBucket(LengthBucket):
    """Gives each sample the shortest of `lengths` that holds it, or else the next `multiple`, whatever the others are.

    A network that reads the padding then gives a text one answer, alone or among others.
    """

    def __init__(self, lengths: Sequence[int], multiple: int, entry: str) -> None:
        self.lengths, self.multiple, self.entry = lengths, multiple, entry

    def groups(self, dataset: Any) -> list[Group]:
        own = self._own_lengths(dataset)
        chosen = -(-own // self.multiple) * self.multiple
        for length in np.unique(self.lengths)[::-1]:
            chosen[own <= length] = length
        return [Group(np.flatnonzero(chosen == length), (int(length),)) for length in np.unique(chosen)]


def _least_padding(longest: Any, count: int) -> Any:
    """At most `count` lengths that give the least sum when each of the sorted `longest` is raised to one of them."""
    candidates = np.unique(longest[np.linspace(len(longest) - 1, 0, _CANDIDATES).round().astype(int)])
    covered = np.searchsorted(longest, candidates, side="right")
    # For each candidate: the least sum over all that it covers, and the lengths, ending with it, that give that sum.
    sums, choices = candidates * covered, [[length] for length in candidates]
    for _ in range(min(count, len(candidates)) - 1):
        extended = np.where(
            covered[:, None] <= covered, sums[:, None] + (covered - covered[:, None]) * candidates, np.inf
        )
        sums = extended.min(0)
        choices = [[*choices[below], length] for below, length in zip(extended.argmin(0), candidates, strict=True)]
    return np.unique(choices[-1])
