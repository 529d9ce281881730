"""What building a run reads from outside, such as pretrained weights. The run must open without it.

A file may be read deep inside a user's constructor, where no argument can reach. So these functions find the run
that is being built through a context variable.
"""

from __future__ import annotations

import contextlib
import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

from ..config.errors import ConfigError

_BUILDING: ContextVar[Inputs | None] = ContextVar("inputs", default=None)

Copier = Callable[[Path, Path], Any]


def _copy_into(source: Path, folder: Path) -> Any:
    if source.is_dir():
        return shutil.copytree(source, folder / source.name, dirs_exist_ok=True)
    return shutil.copyfile(source, folder / source.name)


def outside_file(name: str, fetch: Callable[[], Path], fills: Any = None, copy: Copier = _copy_into) -> Path | None:
    """The file or folder that `fetch` finds for `name` or, while a stored run is built again, the run's own copy.

    `fills` is the network that the file holds weights for. The result is then None if a checkpoint is about to
    set all those weights anyway. `fetch` raises a ConfigError if there is no such file. `copy(path, folder)` makes
    the run's copy, and gives its path.
    """
    inputs = _BUILDING.get()
    return fetch() if inputs is None else inputs.find(name, fetch, fills, copy)


def outside_fact(name: str, look_up: Callable[[], Any]) -> Any:
    """What `look_up` gives, which JSON must be able to hold. A stored run gets what it gave the first time."""
    inputs = _BUILDING.get()
    if inputs is None:
        return look_up()
    if name not in inputs.facts:
        inputs.facts[name] = look_up()
    return inputs.facts[name]


def began_in_format_1() -> bool:
    """Whether the run that is being built has weights from then, and so must be built as it was then."""
    inputs = _BUILDING.get()
    return inputs is not None and inputs.began_in_format_1


class _Reading(NamedTuple):
    name: str
    path: Path | None  # None if it was skipped
    fills: Any
    copy: Copier


class Inputs:
    """`stored` is what `keep` gave for the run in `folder`. With `restores`, a checkpoint is about to be loaded."""

    def __init__(self, folder: Path = Path(), stored: dict[str, Any] | None = None, restores: bool = False) -> None:
        self._folder, self._restores, self._is_recorded = folder, restores, stored is not None
        stored = stored or {}
        self.began_in_format_1: bool = stored.get("began_in_format_1", restores and not self._is_recorded)
        self.facts: dict[str, Any] = dict(stored.get("facts", {}))
        self._copies: dict[str, str] = dict(stored.get("copies", {}))
        # How many networks each file filled. One more than that is new, and no checkpoint has its weights.
        self._skips_left = Counter[str](stored.get("restored", {}) if restores else {})
        self._readings: list[_Reading] = []

    @contextlib.contextmanager
    def building(self) -> Iterator[None]:
        token = _BUILDING.set(self)
        try:
            yield
        finally:
            _BUILDING.reset(token)

    def find(self, name: str, fetch: Callable[[], Path], fills: Any, copy: Copier) -> Path | None:
        if name in self._copies:
            return self._folder / self._copies[name]
        path = None
        if fills is not None and self._skips_left[name]:
            self._skips_left[name] -= 1
        else:
            try:
                path = fetch()
            except ConfigError:
                if fills is None or self._is_recorded or not self._restores:  # format 1 kept no record
                    raise
        self._readings.append(_Reading(name, path, fills, copy))
        return path

    def keep(self, folder: Path, is_restored: Callable[[Any], bool]) -> dict[str, Any]:
        """Copy into the run what was read, but for the weights of a network that `is_restored` by checkpoints."""
        for name, path, fills, copy in self._readings:
            if path and name not in self._copies and (fills is None or not is_restored(fills)):
                (place := folder / "inputs" / str(len(self._copies))).mkdir(parents=True, exist_ok=True)
                self._copies[name] = Path(copy(path, place)).relative_to(folder).as_posix()
        restored = Counter(reading.name for reading in self._readings if reading.name not in self._copies)
        self._readings = []  # they hold networks that may be of no more use
        return dict(copies=self._copies, restored=restored, facts=self.facts, began_in_format_1=self.began_in_format_1)
