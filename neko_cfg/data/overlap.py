"""Whether samples that are meant to be held out are trained on."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from .errors import DataError
from .sources import Source


def trained_on(scored: Source, training: Iterable[Source]) -> list[str]:
    """The names of the samples of `scored` that a training source has too. Two Splits that overlap are refused."""
    whole, indices = scored.origin()
    is_shared = np.zeros(len(indices), bool)
    for source in training if _is_held_out(scored) or not scored.is_part else ():
        other, trained = source.origin()
        if scored.is_part and (is_both := np.isin(indices, trained)).any() and _are_alike(whole, other):
            if source.is_part and not _is_held_out(source):
                problem = f"{is_both.sum()} of the {len(indices)} samples that this Split holds out are trained on."
                fix = "Give both Splits the same valid_fraction, seed, folds, fold, groups and order."
                raise DataError(f"{problem} {fix}")
            is_shared |= is_both
        if (copies := whole.copies()) is not None and (others := other.copies()) is not None:
            is_shared |= np.isin(copies[indices], others[trained])
    return [scored.name(index) for index in np.flatnonzero(is_shared).tolist()]


def unseen(scored: Source, digests: Any) -> Source:
    """A held-out part without the samples that have these digests."""
    whole, indices = scored.origin()
    if not _is_held_out(scored) or whole.identity[1] is None:
        return scored
    if (is_seen := np.isin(whole.identity[1][indices], digests)).all():
        problem = "the loaded weights were trained on every sample that this Split holds out."
        raise DataError(f"{problem} Give it the options that their run had.")
    return scored.over(indices[~is_seen]) if is_seen.any() else scored


def _is_held_out(source: Source) -> bool:
    if not source.is_part:
        return False
    return not np.array_equal(source.origin()[1], source.training_part().origin()[1])


def _are_alike(one: Source, other: Source) -> bool:
    """A config builds the whole source once for each part, or once for both."""
    if type(one) is not type(other) or len(one) != len(other):
        return False
    return one is other or (one.identity[0] == other.identity[0] and np.array_equal(one.identity[1], other.identity[1]))
