"""Files from outside that building a run reads, such as pretrained weights. The run must open without them.

Such a file may be read deep inside a user's constructor, where no argument can reach. So `outside_file` finds the
run that is being built through a context variable.
"""

from __future__ import annotations

import contextlib
import shutil
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from ..config.errors import ConfigError

_BUILDING: ContextVar[Inputs | None] = ContextVar("inputs", default=None)


def outside_file(name: str, fetch: Callable[[], Path], fills: Any = None) -> Path | None:
    """The file or folder that `fetch` finds for `name` or, while a stored run is built again, the run's own copy.

    `fills` is the network that the file holds weights for. The result is then None if a checkpoint is about to
    set all those weights anyway. `fetch` raises a ConfigError if there is no such file.
    """
    inputs = _BUILDING.get()
    return fetch() if inputs is None else inputs.find(name, fetch, fills)


class Inputs:
    """`stored` has, by name, the place of each copy in the run `folder`, or None where none was needed."""

    def __init__(
        self, folder: Path = Path(), stored: dict[str, str | None] | None = None, restores: bool = False
    ) -> None:
        self._folder, self._restores = folder, restores
        self._is_recorded, self.stored = stored is not None, dict(stored or {})  # format 1 kept no record
        self._read: list[tuple[str, Path, Any]] = []

    @contextlib.contextmanager
    def building(self) -> Iterator[None]:
        token = _BUILDING.set(self)
        try:
            yield
        finally:
            _BUILDING.reset(token)

    def find(self, name: str, fetch: Callable[[], Path], fills: Any) -> Path | None:
        if copy := self.stored.get(name):
            return self._folder / copy
        may_skip = self._restores and fills is not None
        if may_skip and name in self.stored:
            return None
        try:
            self._read.append((name, fetch(), fills))
        except ConfigError:
            if may_skip and not self._is_recorded:
                self.stored[name] = None
                return None
            raise
        return self._read[-1][1]

    def keep(self, folder: Path, is_restored: Callable[[Any], bool]) -> dict[str, str | None]:
        """Copy into the run what was read, but for the weights of a network that `is_restored` by checkpoints."""
        for name, path, fills in self._read:
            if not self.stored.setdefault(name) and (fills is None or not is_restored(fills)):
                copy = Path("inputs", str(list(self.stored).index(name)), path.name)
                (folder / copy).parent.mkdir(parents=True, exist_ok=True)
                if path.is_dir():
                    shutil.copytree(path, folder / copy, dirs_exist_ok=True)
                else:
                    shutil.copyfile(path, folder / copy)
                self.stored[name] = copy.as_posix()
        self._read = []
        return self.stored
