"""Which samples a dataset has, by name and content, so that a run finds them again after the data has changed."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .errors import DataError
from .files import IMAGE_SUFFIXES
from .sources import Source


class Roster(NamedTuple):
    """Every sample of a source and, where that is a part such as a `Split`, those that it leaves out."""

    names: list[str] | None
    digests: Any  # None if the samples are known only by their names, or by their positions
    is_used: Any
    place: str | None = None  # the folder that has them, as the config gives it

    @classmethod
    def of(cls, source: Source) -> Roster:
        whole, indices = source.origin()
        is_used = np.zeros(len(whole), bool)
        is_used[indices] = True
        return cls(*whole.identity, is_used, whole.place)

    @property
    def used_digests(self) -> Any:
        return np.zeros(0, np.uint64) if self.digests is None else self.digests[self.is_used]

    def has_used(self, other: Roster) -> Any:
        """For each sample of another roster, whether this one used it or a copy of it."""
        if other.digests is None:
            return np.zeros(len(other.is_used), bool)
        earlier = _Pairs(self, other, is_part=True).earlier
        return np.isin(other.digests, self.used_digests) | ((earlier >= 0) & self.is_used[earlier])


class OtherSide(NamedTuple):
    """For training data, the evaluation data; and the other way round."""

    digests: Any = ()  # of what it has used
    has_lost_files: Callable[[], bool] = bool  # if so, a new file here may be one of them, renamed and edited


class Recognition(NamedTuple):
    source: Source  # with the samples that it is to have from now on
    roster: Roster  # also of the samples that are gone, in case they come back
    changes: str  # empty if there are none
    has_lost_files: bool  # of those that it used


def recognised(source: Source, stored: Roster | None, other_side: OtherSide) -> Recognition:
    """`source`, with each sample on the side where `stored` has it.

    A new sample joins a training part or a whole source, and never a validation part. None joins that the other side
    may have used.
    """
    now, (whole, _) = Roster.of(source), source.origin()
    is_barred = np.zeros(len(whole), bool) if now.digests is None else np.isin(now.digests, other_side.digests)
    if stored is None or ((pairs := _Pairs(stored, now, source.is_part)).earlier < 0).all():
        return _as_other_data(source, now, stored, is_barred, other_side)
    is_known = pairs.earlier >= 0
    is_used = is_known & stored.is_used[pairs.earlier]
    if source.is_part:
        whole.check_edits(pairs.is_edited, is_used)
    if now.digests is not None and stored.digests is not None:
        # What this dataset shared with the other side from the start was the user's choice.
        is_barred &= ~np.isin(now.digests, stored.used_digests)
        is_barred |= np.isin(now.digests, stored.digests[~stored.is_used])
    is_added = ~is_known & source.admits(is_known & ~is_used) & ~is_barred
    is_doubtful = is_added & bool(now.place and is_added.any() and other_side.has_lost_files())
    is_used = (is_used & ~(is_barred & pairs.is_edited)) | (is_added & ~is_doubtful)
    kinds = {
        "added": ~is_known & is_used,
        "new and left out": ~is_known & ~is_used & ~is_doubtful,
        "new and, without allow_overlap=True, left out, since training files are missing": is_doubtful,
        "left out as the other side's": is_known & now.is_used & ~is_used & (not source.is_part),
        "renamed": pairs.is_renamed,
        "edited": pairs.is_edited,
    }
    changes = [_counted(which, what, now.names) for what, which in kinds.items()]
    changes.append(_counted(pairs.is_gone, "removed", stored.names))
    if not any(changes) and (is_used != now.is_used).any():
        changes.append("it keeps the run's split")
    # A new sample that was left out has no side yet, so a later look must find it new again.
    roster = _joined(now._replace(is_used=is_used), is_known | is_used, stored, pairs.is_gone)
    has_lost_files = bool(stored.place and (pairs.is_gone & stored.is_used).any())
    return Recognition(_with(source, now, is_used), roster, ", ".join(filter(None, changes)), has_lost_files)


def _as_other_data(
    source: Source, now: Roster, stored: Roster | None, is_barred: Any, other_side: OtherSide
) -> Recognition:
    """With no sample on record, it is taken as it is given, less what the other side has used."""
    if stored and now.place and now.place == stored.place and (source.is_part or other_side.has_lost_files()):
        problem = f"no file in {now.place} has a name or a content that the run knows, so it may have trained on any."
        raise DataError(f"{problem} Restore the files or, if they are other data, put them in another folder.")
    # Rows may be equal by chance. And a source of nothing but the other side's files can only be meant.
    is_whole_meant = not is_barred.any() or is_barred.all() or source.origin()[0].copies() is None
    is_used = now.is_used if is_whole_meant and not source.is_part else now.is_used & ~is_barred
    roster = now._replace(is_used=is_used)
    if stored and stored.digests is not None and now.digests is not None:
        roster = _joined(roster, np.ones(len(is_used), bool), stored, np.ones(len(stored.is_used), bool))
    left_out = _counted(now.is_used & ~is_used, "left out as the other side's", now.names)
    changes = ", ".join(filter(None, ["all its samples are other ones" if stored else "", left_out]))
    return Recognition(_with(source, now, is_used), roster, changes, bool(stored and stored.place))


def _with(source: Source, now: Roster, is_used: Any) -> Source:
    if not is_used.any():
        raise DataError("none of the samples that the run had in this dataset is left. Restore them, or start anew.")
    return source if (is_used == now.is_used).all() else source.over(np.flatnonzero(is_used))


class _Pairs:
    """Each sample with the stored one that it is: by name and content, else by content, else by name, else by stem."""

    def __init__(self, stored: Roster, now: Roster, is_part: bool) -> None:
        count, stored_count = len(now.is_used), len(stored.is_used)
        self.earlier, self.is_gone = np.full(count, -1), np.ones(stored_count, bool)
        self.is_renamed = self.is_edited = np.zeros(count, bool)
        names = [stored.names, now.names] if stored.names and now.names else []
        digests = (
            [] if stored.digests is None or now.digests is None else [stored.digests.tolist(), now.digests.tolist()]
        )
        if names and digests:
            self._pair(*(list(zip(*pair, strict=True)) for pair in zip(names, digests, strict=True)))
            self.is_renamed = self._pair(*digests)
            # Other data may well use the same names. In a part they decide all the same, since that is safe.
            if is_part or (self.earlier >= 0).any():
                is_copy = np.isin(now.digests, stored.digests)
                fresh = [None if copied else name for name, copied in zip(names[1], is_copy, strict=True)]
                self.is_edited = self._pair(names[0], fresh)
                if (self.earlier < 0).any():  # converted, as from a.png to a.jpg
                    self.is_edited |= self._pair(*(list(map(_stem, some)) for some in (names[0], fresh)))
        elif names or digests:
            self._pair(*(names or digests))
        elif count == stored_count:
            self._pair(range(count), range(count))
        elif is_part:
            problem = f"a Split had {stored_count} samples and now has {count}, and they have no names to tell which."
            raise DataError(f"{problem} Restore the data. For later runs, give the source a `sample_names` method.")

    def _pair(self, old: Sequence[Any], new: Sequence[Any]) -> Any:
        """Pair the samples still single whose keys are equal, in their order. Gives those that it paired."""
        was_single = self.earlier < 0
        if was_single.all() and old == new:
            self.earlier[:], self.is_gone[:] = np.arange(len(new)), False
        waiting = defaultdict(list)
        for index in np.flatnonzero(self.is_gone)[::-1].tolist():
            waiting[old[index]].append(index)
        for index in np.flatnonzero(self.earlier < 0).tolist():
            if equals := waiting.get(new[index]):
                self.earlier[index] = equals.pop()
        self.is_gone[self.earlier[self.earlier >= 0]] = False
        return was_single & (self.earlier >= 0)


def _stem(name: str | None) -> str | None:
    return os.path.splitext(name)[0] if name and name.lower().endswith(IMAGE_SUFFIXES) else name


def _counted(which: Any, what: str, names: list[str] | None) -> str:
    if not which.any():
        return ""
    indices = np.flatnonzero(which)
    examples = names and ", ".join([*(names[index] for index in indices[:3]), *["..."] * (len(indices) > 3)])
    return f"{len(indices)} {what}" + (f" ({examples})" if examples else "")


def _joined(now: Roster, is_kept: Any, stored: Roster, is_gone: Any) -> Roster:
    def column(new: Any, old: Any) -> Any:
        return (
            None if new is None or old is None else np.concatenate([np.asarray(new)[is_kept], np.asarray(old)[is_gone]])
        )

    names, digests, is_used = map(column, now[:3], stored[:3])
    return Roster(None if names is None else names.tolist(), digests, is_used, now.place)
