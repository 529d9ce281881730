"""What steps learn in `setups`. A run stores it, so that other files, or none, give the steps that it trained with."""

from __future__ import annotations

import contextlib
import pickle
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .fitted import numbered

_SCALARS = (str, int, float, bool, type(None))
_NAMES = "_learnt_names"
_ELSEWHERE = ""  # in place of an attribute's name, for a `setups` that kept nothing on its step

# By step, the attributes that it has learnt; or None, if a checkpoint cannot hold them.
Learnt = dict[str, dict[str, Any] | None]


@contextlib.contextmanager
def learning(step: Any) -> Iterator[None]:
    """Note which of a step's attributes are set or changed within this."""
    before = {name: _content(value) for name, value in vars(step).items()}
    yield
    changed = {name for name, value in vars(step).items() if before.get(name) != _content(value)}
    vars(step)[_NAMES] = sorted({*vars(step).get(_NAMES, ()), *changed} - {_NAMES, _ELSEWHERE}) or [_ELSEWHERE]


def _content(value: Any) -> Any:
    try:
        return pickle.dumps(value)
    except Exception:  # such as a lambda
        return id(value)


def learnt_by(steps: Iterable[Any]) -> Learnt:
    learnt: Learnt = {}
    for title, step in _titled(steps):
        if names := vars(step).get(_NAMES):
            values = {name: vars(step)[name] for name in names if name in vars(step)}
            learnt[title] = values if (values or not step.is_foreign) and _is_plain(values) else None
    return learnt


def restore_learnt(steps: Iterable[Any], learnt: Learnt) -> None:
    for title, step in _titled(steps):
        vars(step).update(learnt.get(title) or {})


def _titled(steps: Iterable[Any]) -> Iterator[tuple[str, Any]]:
    return numbered((type(step).__name__, step) for step in steps)


def _is_plain(value: Any) -> bool:
    if isinstance(value, (np.ndarray, np.generic)):
        return value.dtype.kind in "biuf" or isinstance(value, np.str_)
    if type(value) in (list, tuple, dict):
        return all(map(_is_plain, value.items() if type(value) is dict else value))
    return type(value) in _SCALARS
