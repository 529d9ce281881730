"""The files and folders that a variant's config names. A result says nothing of data that has changed since."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from ...config.errors import ConfigError, NeedsBuilding
from ...config.references import Resolver
from ...config.tree import Ready, walk
from ...config.view import Config, located
from ..folder import RunFolder
from ..placing import wanted_folder
from ..settings import short_digest
from ..storage import checksum

_MOST_FILES, _MOST_BYTES_READ = 100_000, 64 << 20


class NamedData:
    """A config names what a run writes, too. Only what is the same before and after a sweep counts as its data."""

    def __init__(self, name: str) -> None:
        self._name = name  # the program's
        self._before: dict[str, str] = {}
        self._named: dict[Path, list[str]] = {}
        self._reported: set[str] = set()

    def note(self, config: Config, folder: RunFolder) -> None:
        """Before the variant runs."""
        self._named[folder.path] = paths = sorted(set(_named_paths(config, folder.path.parent.resolve(), self._name)))
        for path in paths:
            self._at_start(path)

    def keep(self, have_run: list[RunFolder]) -> None:
        """After the sweep, store with these variants what their data was."""
        folders = [folder for folder in have_run if folder.path in self._named and not folder.is_held()]
        paths = {path for folder in folders for path in self._named[folder.path]}
        steady = {path for path in paths if _digest(path) == self._before[path]}
        for folder in folders:
            if data := {path: self._before[path] for path in self._named[folder.path] if path in steady}:
                folder.update_record(named_data=data)

    def has_changed(self, folder: RunFolder) -> bool:
        """Data that is gone has not changed: a finished variant no longer needs it."""
        stored = folder.record.get("named_data", {}) if folder.exists() else {}
        changed = [path for path, digest in stored.items() if os.path.exists(path) and self._at_start(path) != digest]
        for path in sorted(set(changed) - self._reported):
            print(f"{path} has changed, so the runs that had it as it was are not used.", flush=True)
        self._reported.update(changed)
        return bool(changed)

    def _at_start(self, path: str) -> str:
        if path not in self._before:
            self._before[path] = _digest(path)
        return self._before[path]


def _named_paths(config: Config, root: Path, name: str) -> Iterator[str]:
    """Without the runs' own folders, and those that hold the whole project."""
    resolver = Resolver(located(config)[0].root)
    outputs, here = (root, Path(wanted_folder(config, name)).resolve()), Path.cwd()
    for place in walk(resolver.root):
        with contextlib.suppress(ConfigError, NeedsBuilding):
            value = resolver.follow(place).value if type(place.value) is str else place.value
            value = value.value if type(value) is Ready else value
            if isinstance(value, (str, Path)) and os.path.exists(path := os.path.expanduser(value)):
                real = Path(path).resolve()
                if not (any(map(real.is_relative_to, outputs)) or real in (*root.parents, here, *here.parents)):
                    yield os.path.normpath(path).removeprefix(os.getcwd() + os.sep)


def _digest(path: str) -> str:
    """Of the files' contents and, once that would take long, of their sizes and times."""
    marks, unread = [], _MOST_BYTES_READ
    for file in itertools.islice(_files(path), _MOST_FILES):
        with contextlib.suppress(OSError):
            status = os.stat(file)
            unread -= max(status.st_size, 1 << 14)  # opening a file takes time as well
            marks.append((file, checksum(Path(file)) if unread >= 0 else (status.st_size, status.st_mtime_ns)))
    return short_digest(repr(marks), 16)


def _files(path: str) -> Iterator[str]:
    """Regular ones only, since reading a pipe would take its data away."""
    yield from filter(os.path.isfile, [path])
    for folder, inner, names in os.walk(path):
        inner[:] = sorted(name for name in inner if not name.startswith((".", "__pycache__")))
        yield from filter(os.path.isfile, (os.path.join(folder, name) for name in sorted(names) if name[0] != "."))
