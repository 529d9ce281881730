"""Getting weights out of a network and into one, strictly."""

from __future__ import annotations

import fnmatch
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import mindspore

from ..backend.tensors import assign, tensors_of
from ..config.errors import ConfigError, suggest
from ..runs.arrays import ArrayFile, Arrays
from ..runs.checkpoints import Checkpoint, Checkpoints
from ..runs.inputs import outside_file

_LISTED_KEYS = 8


def matching(pattern: str, names: Iterable[str]) -> list[str]:
    """The names that a shell-style pattern matches, or lie under it. A pattern that matches none is an error."""
    names = list(names)
    found = [name for name in names if fnmatch.fnmatchcase(name, pattern) or fnmatch.fnmatchcase(name, f"{pattern}.*")]
    if not found:
        layers = dict.fromkeys(name.rsplit(".", depth)[0] for depth in (9, 1, 0) for name in names)
        raise ConfigError(f"the pattern {pattern!r} matches nothing.", fix=suggest(pattern.strip(".*"), layers))
    return found


def fill(tensors: dict[str, Any], arrays: Arrays, source: Any, skip: Sequence[str] = ()) -> None:
    """Set every tensor from its array. If anything does not fit, say all of it and change nothing."""
    skipped = {key for pattern in skip for key in matching(pattern, {**tensors, **arrays})}
    both = [key for key in tensors if key in arrays and key not in skipped]
    problems = {
        "missing from the file": [key for key in tensors if key not in arrays and key not in skipped],
        "only in the file": [key for key in arrays if key not in tensors and key not in skipped],
        "of another shape": [
            f"{key} (file {arrays[key].shape}, network {tensors[key].shape})"
            for key in both
            if arrays[key].shape != tuple(tensors[key].shape)
        ],
    }
    if lines := [
        f"\n  {len(keys)} {kind}: {', '.join(keys[:_LISTED_KEYS])}" for kind, keys in problems.items() if keys
    ]:
        fix = "build the network that was saved; load_weights can also excuse keys (skip=['head.*']) or drop a prefix."
        raise ConfigError(f"the weights in {source} do not fit.{''.join(lines)}", fix=fix)
    for key in both:
        assign(tensors[key], arrays[key])


def load_weights(network: Any, path: Any, skip: str | Sequence[str] = (), prefix: str = "") -> Any:
    """Fill `network` from safetensors, a MindSpore .ckpt, a checkpoint or a run folder, and return it.

    Keys that match a `skip` pattern are neither loaded nor missed. `prefix` is removed from the file's keys.
    """
    file = outside_file(str(path), lambda: _located(path), fills=network)
    if file is None:
        return network
    tensors = tensors_of(network)
    if file.suffix.lower() == ".ckpt":
        # Such a file goes by the parameters' own names.
        places = {getattr(tensor, "name", key): key for key, tensor in tensors.items()}
        stored = {
            key.removeprefix(prefix): value.asnumpy() for key, value in mindspore.load_checkpoint(str(file)).items()
        }
        arrays = {key if key in tensors else places.get(key, key): array for key, array in stored.items()}
    else:
        read = Checkpoint(file).final_weights() if file.is_dir() else ArrayFile(file)
        arrays = {key.removeprefix(prefix): array for key, array in read.items()}
    fill(tensors, arrays, file, [skip] if isinstance(skip, str) else skip)
    return network


def _located(path: Any) -> Path:
    file = Path(path).expanduser()
    if not file.exists():
        raise ConfigError(f"there are no weights at {file}.", fix="train that run first, or correct the path.")
    return Checkpoints(file).find().path if file.is_dir() and not (file / "state.json").exists() else file
