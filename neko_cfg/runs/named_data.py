"""The files and folders that a variant's config names. A result says nothing of data that has changed since.

A config names what a run writes, too. So a variant's own process looks at them as it starts and as it ends, and only
what stays the same counts as its data. That holds also if the sweep's command is gone by then.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from ..config.errors import ConfigError, NeedsBuilding
from ..config.references import Resolver
from ..config.tree import bare_value, walk
from ..config.view import Config, located
from .folder import RunFolder
from .placing import wanted_folder
from .storage import checksum

_MOST_BYTES_READ = 64 << 20
_MOST_FILES_AROUND = 100_000
_LOCK = ".data"  # held while a variant cannot yet tell its data from its outputs


@contextlib.contextmanager
def noting_data(path: Path | None) -> Iterator[None]:
    """Around the resuming of the run at `path`. Unless that is a variant, it does nothing."""
    folder = RunFolder(path) if path else None
    if folder is None or "variant" not in folder.record:
        yield
        return
    record = folder.record
    now = _digests(record["variant"].get("paths", []), record["working_directory"])
    noted = now | record.get("named_data", {})  # what has changed since an earlier start stays changed
    with folder.held(_LOCK):
        folder.update_record(named_data=noted)  # should this process be killed, all of them count
        try:
            yield
        finally:
            later = _digests(list(now), record["working_directory"])
            folder.update_record(named_data={name: noted[name] for name in noted if later.get(name) == now.get(name)})


class PresentData:
    """The data as it is when one sweep first looks."""

    def __init__(self) -> None:
        self._digest = functools.cache(_digest)
        self._reported: set[str] = set()

    def differs_for(self, folder: RunFolder) -> bool:
        """Data that is gone has not changed: a finished variant no longer needs it."""
        if not folder.exists() or folder.is_held(_LOCK):
            return False
        noted = folder.record.get("named_data", {})
        changed = [path for path, digest in noted.items() if os.path.exists(path) and self._digest(path) != digest]
        for path in sorted(set(changed) - self._reported):
            print(f"{path} has changed, so the runs that had it as it was are not used.", flush=True)
        self._reported.update(changed)
        return bool(changed)


def named_paths(config: Config, root: Path, name: str) -> list[str]:
    """Those that exist. `root` is the sweep's folder, and `name` the program's."""
    paths = sorted(set(_existing_paths(config, root.resolve(), name)))
    return [path for path in paths if not _is_only_around(path, paths)]


def _existing_paths(config: Config, root: Path, name: str) -> Iterator[str]:
    """Without the runs' own folders, and those that hold the whole project."""
    resolver = Resolver(located(config)[0].root)
    outputs, here = (root, Path(wanted_folder(config, name)).resolve()), Path.cwd()
    for place in walk(resolver.root):
        with contextlib.suppress(ConfigError, NeedsBuilding):
            value = resolver.follow(place).value if type(place.value) is str else place.value
            value = bare_value(value)
            if isinstance(value, (str, Path)) and os.path.exists(path := os.path.expanduser(value)):
                real = Path(path).resolve()
                if not (any(map(real.is_relative_to, outputs)) or real in (*root.parents, here, *here.parents)):
                    yield os.path.normpath(path).removeprefix(os.getcwd() + os.sep)


def _is_only_around(path: str, paths: list[str]) -> bool:
    """Whether it is a vast folder, such as a whole disk, within which the config names its data."""
    has_inner = any(other.startswith(path + os.sep) for other in paths)
    return has_inner and any(itertools.islice(_files(path), _MOST_FILES_AROUND, None))


def _digests(paths: list[str], start: str) -> dict[str, str]:
    return {path: _digest(os.path.join(start, path)) for path in paths}


def _digest(path: str) -> str:
    """Of the files' contents and, once that would take long, of their sizes and times."""
    digest, unread = hashlib.sha256(), _MOST_BYTES_READ
    for file in _files(path):
        with contextlib.suppress(OSError):
            status = os.stat(file)
            unread -= max(status.st_size, 1 << 14)  # opening a file takes time as well
            mark = checksum(Path(file)) if unread >= 0 else (status.st_size, status.st_mtime_ns)
            digest.update(ascii((file.removeprefix(path), mark)).encode())
    return digest.hexdigest()[:16]


def _files(path: str) -> Iterator[str]:
    """Regular ones only, since reading a pipe would take its data away. A linked folder is entered once."""
    yield from filter(os.path.isfile, [path])
    entered = set()
    for folder, inner, names in os.walk(path, followlinks=True):
        if (real := os.path.realpath(folder)) in entered:
            inner.clear()
            continue
        entered.add(real)
        inner[:] = sorted(name for name in inner if not name.startswith((".", "__pycache__")))
        yield from filter(os.path.isfile, (os.path.join(folder, name) for name in sorted(names) if name[0] != "."))
