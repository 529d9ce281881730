"""Keeping what was trained on out of the scores."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .collate import as_dict
from .dataset import BaseDataset
from .errors import DataError
from .roster import Roster
from .sources import Source

_IF_MEANT = "To score them all the same, give this BaseDataset allow_overlap=True."


def leave_out_trained(dataset: BaseDataset, training: Sequence[Source], earlier: Sequence[Roster]) -> list[str]:
    """Take out of an evaluation dataset what `training` has too, and what `earlier` runs trained its weights on.

    Gives what the user should know of it.
    """
    notes = []
    for key, source in dict(dataset.sources).items():
        if any(_is_same(source, other) for other in training):
            notes.append("it is the training data itself, so it will score too well.")
            continue
        is_seen = trained_on(source, training) | _seen_earlier(source, earlier)
        if not is_seen.any():
            continue
        example = source.name(int(is_seen.argmax()))
        if is_seen.all() and _only_recurs(source):
            notes.append("its few different samples all occur in training too, so it will score too well.")
            continue
        if is_seen.all():
            problem = f"the network is trained on every sample that it is to be scored on, such as {example}."
            raise DataError(f"{problem} Keep them out of training, as two Splits with the same options do. {_IF_MEANT}")
        dataset.sources[key] = source.over(source.origin()[1][~is_seen])
        dataset.use_classes(dataset.classes or [])
        count = f"{is_seen.sum()} of its {len(source)} samples"
        notes.append(f"{count} are not scored, since the network is trained on them, such as {example}.")
    return notes


def trained_on(scored: Source, training: Sequence[Source]) -> Any:
    """For each sample of `scored`, whether a training source has it too. Two Splits that overlap are refused."""
    whole, indices = scored.origin()
    is_shared = np.zeros(len(indices), bool)
    if scored.is_part and not _is_held_out(scored):  # a training part, which is scored on purpose
        return is_shared
    for source in training:
        other, trained = source.origin()
        is_both = np.isin(indices, trained) & (scored.is_part and _are_alike(whole, other))
        if is_both.any() and source.is_part and not _is_held_out(source):
            problem = f"{is_both.sum()} of the {len(indices)} samples that this Split holds out are trained on."
            raise DataError(f"{problem} Give both Splits the same valid_fraction, seed, folds, fold, groups and order.")
        if whole is not other and whole.identity[0] is None and whole.identity[1] is None:  # alike only in length
            continue
        if (copies := whole.copies()) is not None and (others := other.copies()) is not None:
            is_both |= np.isin(copies[indices], others[trained])
        # Semi-supervised training may well see the scored images, without their labels.
        if is_both.any() and (_has_labels(source) or not _has_labels(scored)):
            is_shared |= is_both
    return is_shared


def _seen_earlier(scored: Source, earlier: Sequence[Roster]) -> Any:
    is_seen = np.zeros(len(scored), bool)
    for roster in earlier if _is_held_out(scored) else ():
        is_seen |= roster.has_used(Roster.of(scored))[scored.origin()[1]]
    return is_seen


def _only_recurs(source: Source) -> bool:
    """Whether each of its samples comes several times, as made-up ones do. That is no sign of a copied folder."""
    whole, indices = source.origin()
    copies = whole.copies()
    return copies is not None and not source.is_part and np.unique(copies[indices], return_counts=True)[1].min() > 1


def _has_labels(source: Source) -> bool:
    return not source.gives_labels or "label" in as_dict(source[0])


def _is_held_out(source: Source) -> bool:
    return source.is_part and not np.array_equal(source.origin()[1], source.training_part().origin()[1])


def _is_same(scored: Source, training: Source) -> bool:
    """Whether they are the very same samples in the very same place, which can only be meant."""
    (one, indices), (other, trained) = scored.origin(), training.origin()
    is_alike = one.place == other.place and np.array_equal(indices, trained) and _are_alike(one, other)
    return is_alike and not scored.is_part and (one is other or one.identity[1] is not None)


def _are_alike(one: Source, other: Source) -> bool:
    """A config builds the whole source once for each part, or once for both."""
    if type(one) is not type(other) or len(one) != len(other):
        return False
    return one is other or (one.identity[0] == other.identity[0] and np.array_equal(one.identity[1], other.identity[1]))
