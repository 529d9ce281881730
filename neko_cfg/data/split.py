"""The training and the validation part of a source."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from .errors import DataError
from .sources import IndexSource, Source, Stream, Subset, adapted


class Split(Subset):
    """The training or the validation part of a source. Each class is split in the same proportion.

    With `folds`, the validation part is the one numbered `fold`, from 0. Samples with one value of `groups` stay
    together, and fractions then count groups. With `order`, the latest samples are held out, and each fold trains
    only on what came before it. Either is the name of an entry or a column, a function of a sample, or a value for
    each sample; `order=True` takes the source's own order. Without either, copies of one file or text are a group.
    """

    def __init__(
        self,
        data: Any,
        train: bool = True,
        valid_fraction: float = 0.2,
        seed: int = 0,
        folds: int | None = None,
        fold: int = 0,
        groups: Any = None,
        order: Any = None,
    ) -> None:
        if not 0 < valid_fraction < 1:
            raise DataError(f"valid_fraction must lie between 0 and 1, not {valid_fraction}.")
        if folds is not None and (type(folds) is not int or folds < 2):
            raise DataError(f"folds must be a whole number above 1, not {folds!r}.")
        if fold not in range(folds or 1):
            raise DataError(f"there is no fold {fold!r}. Give `folds`, and count `fold` from 0 to one below that.")
        if isinstance(data := adapted(data), Stream):
            raise DataError("a stream cannot be split. Give the evaluator a stream or a source of its own.")
        whole = data if isinstance(data, Source) else IndexSource(data)
        self._groups = None if groups is None else _group_numbers(_values(whole, groups, "groups"))
        self._times = None if order is None or order is False else _times(_values(whole, order, "order"))
        units = np.arange(len(whole)) if self._groups is None else self._groups
        if self._times is not None:
            is_trained, is_held = _in_time(self._times, units, valid_fraction, folds, fold)
        else:
            if groups is None and (copies := _copies(whole, folds or 1 / valid_fraction)) is not None:
                self._groups = units = copies
            place = _shuffled_places(whole, units, seed)
            is_held = place % folds == fold if folds else _every(place, valid_fraction)
            if groups is not None and not folds and not is_held.any():
                is_held = place == place.max(initial=0)
            is_trained = ~is_held
        if (folds or groups is not None or self._times is not None) and not (is_trained.any() and is_held.any()):
            raise DataError("the Split leaves one part empty. It needs more samples, groups or times, or fewer folds.")
        super().__init__(
            whole, np.flatnonzero(is_trained if train else is_held), None if train else np.flatnonzero(is_trained)
        )

    def admits(self, is_left_out: Any) -> Any:
        """A new sample stays out with its group, and if it is not earlier than what was held out."""
        admitted, places = super().admits(is_left_out), self.data.origin()[1]
        is_out = is_left_out[places]
        if self._groups is not None:
            admitted[places[np.isin(self._groups, self._groups[is_out])]] = False
        if self._times is not None and is_out.any():
            admitted[places[self._times >= self._times[is_out].min()]] = False
        return admitted


def _values(source: Source, given: Any, option: str) -> Any:
    if given is True and option == "order":
        return np.arange(len(source))
    if isinstance(given, str):
        given = source.column(given)
    elif callable(given):
        given = [given(source[index]) for index in range(len(source))]
    values = np.asarray(given)
    if values.shape != (len(source),):
        raise DataError(f"{option} needs one value for each of {len(source)} samples, not the shape {values.shape}.")
    is_missing = values != values
    if values.dtype.kind in "OU":
        is_missing |= np.array([value in (None, "") for value in values.tolist()], bool)
    if is_missing.any():
        raise DataError(f"{option} has no value for {source.name(int(is_missing.argmax()))}. Give it one.")
    return values


def _group_numbers(values: Any) -> Any:
    if values.dtype.hasobject:
        values = np.array([os.fspath(value) if isinstance(value, os.PathLike) else str(value) for value in values])
    return np.unique(values, return_inverse=True)[1]


def _copies(source: Source, at_least: float) -> Any:
    """Groups of equal samples, numbered as they come. None if there are no copies, or too few groups to split."""
    origin, places = source.origin()
    if (copies := origin.copies()) is None:
        return None
    _, firsts, kinds = np.unique(copies[places], return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[kinds] if at_least <= len(firsts) < len(source) else None


def _times(values: Any) -> Any:
    """Ranks in time. Text must be numbers or ISO dates, since 03/04/2020 has two meanings and sorts as neither."""
    for kind in (float, "datetime64[us]") if values.dtype.kind in "OSU" else (values.dtype,):
        try:
            return np.unique(values.astype(kind), return_inverse=True)[1]
        except (TypeError, ValueError) as error:
            problem = error
    raise DataError(f"order needs numbers, or dates such as 2024-03-31: {problem}.")


def _shuffled_places(source: Source, units: Any, seed: int) -> Any:
    """For each sample, its unit's place in a shuffled line in which the units of one class stand together."""
    firsts = np.unique(units, return_index=True)[1]
    # RandomState's streams are frozen, so a run keeps its split under any later NumPy.
    line = np.random.RandomState(seed).permutation(len(firsts))
    if source.classes and np.ndim(source.labels) == 1:
        line = line[np.argsort(source.labels[firsts[line]], kind="stable")]
    return np.argsort(line)[units]


def _every(places: Any, fraction: float) -> Any:
    """Evenly spaced places, that fraction of all."""
    return np.floor((places + 1) * fraction + 1e-9) > np.floor(places * fraction + 1e-9)


def _in_time(times: Any, units: Any, fraction: float, folds: int | None, fold: int) -> tuple[Any, Any]:
    """Which samples train and which are held out. Equal times stay together, and a group counts by its latest."""
    latest = np.zeros(units.max(initial=0) + 1, int)
    np.maximum.at(latest, units, times)
    count, line = len(latest), np.append(np.sort(latest), len(times))
    start, end = count - int(count * fraction + 1e-9), count
    if folds:
        start, end = (count - (folds - block) * (count // (folds + 1)) for block in (fold, fold + 1))
    return latest[units] < line[start], (line[start] <= latest[units]) & (latest[units] < line[end])
