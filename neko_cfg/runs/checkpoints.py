"""Checkpoints: `ckpts/step-N/` is complete or absent. It holds safetensors and JSON, never a pickle."""

from __future__ import annotations

import re
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from ..config.errors import ConfigError, suggest
from .storage import RunError, read_versioned, sync_folder, versioned, write_durably

Arrays = dict[str, Any]


def read_arrays(path: Path) -> Arrays:
    try:
        return safetensors.numpy.load_file(path)
    except (OSError, safetensors.SafetensorError) as error:
        raise RunError(f"cannot read {path}: {error}") from None


class Checkpoints:
    def __init__(self, run_folder: Path) -> None:
        self.folder = run_folder / "ckpts"

    def steps(self) -> list[int]:
        names = (re.fullmatch(r"step-(\d+)", path.name) for path in self.folder.glob("step-*"))
        return sorted(int(name[1]) for name in names if name)

    def path(self, step: int) -> Path:
        return self.folder / f"step-{step}"

    def find(self, name: str = "last") -> Path:
        """The checkpoint called `last`, `best` or `step-N`."""
        paths = {path.name: path for path in map(self.path, self.steps())}
        if paths:
            paths["last"] = list(paths.values())[-1]
        if paths and name != "last" and (best := read_state(paths["last"])["best_step"]) is not None:
            paths["best"] = self.path(best)
        if name not in paths:
            fix = suggest(name, paths) or "train it first, or check the path."
            raise ConfigError(f"{self.folder.parent} has no checkpoint {name!r}.", fix=fix)
        return paths[name]

    def save(self, step: int, weights: dict[str, Arrays], state: dict[str, Any]) -> Path:
        """`weights` become one file each. `state` may nest dicts, lists, tuples, arrays and JSON's scalars."""
        arrays: Arrays = {}
        text = versioned({"state": _packed(state, arrays)})
        partial = self.folder / f".step-{step}"
        try:
            self._sweep()
            partial.mkdir(parents=True)
            for name, content in {**weights, "state": arrays}.items():
                contiguous = {key: np.array(array, order="C", copy=False) for key, array in content.items()}
                write_durably(partial / f"{name}.safetensors", safetensors.numpy.save(contiguous))
            write_durably(partial / "state.json", text.encode())
            sync_folder(partial)
            partial.rename(self.path(step))
            sync_folder(self.folder)
        except OSError as error:
            self._sweep()
            raise RunError(f"cannot write the checkpoint of step {step}: {error}. Earlier ones are intact.") from None
        return self.path(step)

    def prune(self, keep_last: int, also_keep: int | None) -> None:
        for step in self.steps()[:-keep_last]:
            if step != also_keep:  # hidden first, so that no half-deleted checkpoint is ever seen
                self.path(step).rename(self.folder / f".step-{step}")
        self._sweep()

    def _sweep(self) -> None:
        for leftover in self.folder.glob(".step-*"):
            shutil.rmtree(leftover, ignore_errors=True)


def read_state(checkpoint: Path) -> dict[str, Any]:
    packed = read_versioned(checkpoint / "state.json")["state"]
    return _unpacked(packed, read_arrays(checkpoint / "state.safetensors"))


def final_weights(checkpoint: Path) -> Path:
    """The weights that evaluation used: the moving average, if the run kept one."""
    average = checkpoint / "ema.safetensors"
    return average if average.exists() else checkpoint / "model.safetensors"


def _packed(value: Any, arrays: Arrays) -> Any:
    """JSON for `value`. Whatever JSON would change the type of is tagged."""
    if hasattr(value, "asnumpy"):
        value = value.asnumpy()
    if isinstance(value, np.ndarray):
        arrays[str(len(arrays))] = value
        return {"$array": str(len(arrays) - 1)}
    if isinstance(value, dict):
        if all(type(key) is str and not key.startswith("$") for key in value):
            return {key: _packed(item, arrays) for key, item in value.items()}
        return {"$dict": _packed(list(value.items()), arrays)}
    if isinstance(value, (list, tuple)):
        items = [_packed(item, arrays) for item in value]
        return items if isinstance(value, list) else {"$tuple": items}
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, (str, int, float)):
        return value
    raise RunError(f"a state_dict holds a {type(value).__name__}. Use numbers, text, arrays, lists, tuples and dicts.")


def _unpacked(value: Any, arrays: Arrays) -> Any:
    match value:
        case {"$array": key}:
            return arrays[key]
        case {"$tuple": items}:
            return tuple(_unpacked(items, arrays))
        case {"$dict": pairs}:
            return dict(_unpacked(pairs, arrays))
        case dict():
            return {key: _unpacked(item, arrays) for key, item in value.items()}
        case list():
            return [_unpacked(item, arrays) for item in value]
    return value
