"""Checkpoints: `ckpts/step-N/` is complete or absent. It holds safetensors and JSON, never a pickle."""

from __future__ import annotations

import functools
import hashlib
import json
import re
import shutil
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from ..config.errors import ConfigError, suggest
from .arrays import ArrayFile, Arrays, as_bytes, as_safetensors
from .format_1 import upgraded
from .packing import packed, unpacked
from .storage import (
    DamagedError,
    RunError,
    checksum,
    read_versioned,
    replace_file,
    sync_folder,
    versioned,
    write_durably,
)

BASE_FILE = "base.safetensors"

_REPLACED = ".replaced-"


class Checkpoint:
    """One saved step: files of weights by name, and the state of each part of the run. Reading checks them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._verified: set[str] = set()

    @functools.cached_property
    def _index(self) -> dict[str, Any]:
        index = read_versioned(self.path / "state.json")
        if index.keys() != {"format_version", "state"} and index.pop("checksum", None) != _digest(index):
            raise DamagedError(f"{self.path / 'state.json'} is damaged: its checksum has changed.")
        return index

    @functools.cached_property
    def state(self) -> dict[str, Any]:
        """`{part: its state}`, in today's format whichever one wrote it."""
        state = unpacked(self._index["state"], self._opened(self.path / "state.safetensors"))
        return upgraded(state) if self._index["format_version"] == 1 else state

    def has(self, name: str) -> bool:
        return f"{name}.safetensors" in self._file_names()

    def weights(self, name: str) -> Arrays:
        """The arrays of one file, with those that it shares with the run's base."""
        own = self._opened(self.path / f"{name}.safetensors")
        if name not in self._index.get("over_base", ()):
            return own
        return ChainMap(own, self._opened(self._place(BASE_FILE)))  # type: ignore[arg-type]

    def final_weights(self) -> Arrays:
        """The weights that evaluation used: the moving average, if the run kept one."""
        return self.weights("ema" if self.has("ema") else "model")

    def verify(self) -> None:
        for name in self._file_names():
            self._opened(self._place(name))

    def _file_names(self) -> Iterable[str]:
        return self._index.get("checksums") or [path.name for path in self.path.glob("*.safetensors")]

    def _place(self, name: str) -> Path:
        return (self.path.parents[1] if name == BASE_FILE else self.path) / name

    def _opened(self, path: Path) -> ArrayFile:
        file, written = ArrayFile(path), self._index.get("checksums", {}).get(path.name)  # format 1 has none
        if written and path.name not in self._verified and checksum(path) != written:
            raise DamagedError(f"{path} is damaged: its checksum has changed.")
        self._verified.add(path.name)
        return file


class Checkpoints:
    """The checkpoints of one run."""

    def __init__(self, run_folder: Path, redacted: Callable[[str], str] = str) -> None:
        self.folder, self._redacted = run_folder / "ckpts", redacted

    def steps(self) -> list[int]:
        return list(self._paths())

    def _paths(self) -> dict[int, Path]:
        """One that is being replaced stands in until its successor is in place."""
        found = ((re.fullmatch(r"(\.replaced-)?step-(\d+)", path.name), path) for path in self.folder.glob("*step-*"))
        ranked = sorted((int(name[2]), not name[1], path) for name, path in found if name)
        return {step: path for step, _, path in ranked}

    def find(self, name: str = "last") -> Checkpoint:
        """The checkpoint called `last`, `best` or `step-N`."""
        paths = {f"step-{step}": path for step, path in self._paths().items()}
        if paths:
            paths["last"] = list(paths.values())[-1]
        if paths and name not in paths:
            newest = self.newest_intact(lambda _: None, lambda checkpoint: checkpoint.state)
            if newest and (best := f"step-{newest.state['progress']['best_step']}") in paths:
                paths["best"] = paths[best]
        if name not in paths:
            fix = suggest(name, paths) or "train it first, or check the path."
            raise ConfigError(f"{self.folder.parent} has no checkpoint {name!r}.", fix=fix)
        return Checkpoint(paths[name])

    def newest_intact(
        self, on_damage: Callable[[str], None], verify: Callable[[Checkpoint], Any] = Checkpoint.verify
    ) -> Checkpoint | None:
        """None if there is no checkpoint at all."""
        damage = []
        for checkpoint in map(Checkpoint, reversed(self._paths().values())):
            try:
                verify(checkpoint)
                return checkpoint
            except DamagedError as error:
                damage.append(str(error))
                on_damage(str(error))
        if damage:
            raise DamagedError("\n".join(["the run has no intact checkpoint. Restore one from a backup.", *damage]))
        return None

    def set_aside_after(self, step: int) -> None:
        """Damaged ones are kept, since a part of them may still be of use, but no longer count."""
        for later, path in self._paths().items():
            if later > step:
                shutil.rmtree(aside := self.folder / f"damaged-{later}", ignore_errors=True)
                path.rename(aside)

    def save(self, step: int, files: Mapping[str, Arrays], state: dict[str, Any], base: Arrays | None = None) -> Path:
        """Each of `files` becomes one. `state` may nest dicts, lists, tuples, arrays and JSON's scalars.

        `base` is stored once for the run, and files with all its keys leave out the arrays that still equal it.
        """
        arrays: dict[str, Any] = {}
        index: dict[str, Any] = {"state": packed(state, arrays), "checksums": {}, "over_base": []}
        partial, final = self.folder / f".step-{step}", self.folder / f"step-{step}"
        try:
            self._sweep()
            partial.mkdir(parents=True)
            for name, content in {**files, "state": arrays}.items():
                if base and base.keys() <= content.keys():
                    index["checksums"][BASE_FILE], content = self._apart_from_base(content, base)
                    index["over_base"].append(name)
                file = partial / f"{name}.safetensors"
                index["checksums"][file.name] = write_durably(file, as_safetensors(content))
            index = json.loads(self._redacted(versioned(index)))
            write_durably(partial / "state.json", [versioned(index | {"checksum": _digest(index)}).encode()])
            sync_folder(partial)
            if final.exists():
                final.rename(self.folder / f"{_REPLACED}{final.name}")
            partial.rename(final)
            sync_folder(self.folder)
        except OSError as error:
            raise RunError(f"cannot write the checkpoint of step {step}: {error}. Earlier ones are intact.") from None
        finally:
            self._sweep()
        return final

    def _apart_from_base(self, arrays: Arrays, base: Arrays) -> tuple[str, Arrays]:
        """The checksum of the run's base, which the first call writes, and the arrays that differ from it."""
        path = self.folder.with_name(BASE_FILE)
        if not path.exists():
            replace_file(path, as_safetensors(base))
        checksums, digest = _contents(path, path.stat().st_mtime_ns)
        return digest, {key: array for key, array in arrays.items() if checksums.get(key) != _content(array)}

    def prune(self, keep_last: int, also_keep: int | None) -> None:
        for step, path in list(self._paths().items())[:-keep_last]:
            if step != also_keep:  # hidden first, so that no half-deleted checkpoint is ever seen
                path.rename(self.folder / f".step-{step}")
        self._sweep()

    def _sweep(self) -> None:
        in_use = self._paths().values()
        for leftover in self.folder.glob(".*step-*"):
            if leftover not in in_use:
                shutil.rmtree(leftover, ignore_errors=True)


def _digest(index: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(index).encode()).hexdigest()


def _content(array: Any) -> tuple[Any, ...]:
    return array.shape, array.dtype.name, hashlib.sha256(as_bytes(array)).digest()


@functools.lru_cache(maxsize=1)
def _contents(path: Path, modified: int) -> tuple[dict[str, Any], str]:
    """A file is opened anew for each array, since the pages that it maps count as memory until it is closed."""
    return {key: _content(ArrayFile(path)[key]) for key in ArrayFile(path)}, checksum(path)
