"""Naming the tensors of a network by pattern, and filling them strictly."""

from __future__ import annotations

import fnmatch
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..backend.tensors import assign
from ..config.errors import ConfigError, suggest
from ..runs.arrays import Arrays

_LISTED_KEYS = 8

Patterns = str | Sequence[str]


def listed(patterns: Patterns | None) -> list[str]:
    return [patterns] if isinstance(patterns, str) else list(patterns or ())


def matching(pattern: str, names: Iterable[str]) -> list[str]:
    """The names that a shell-style pattern matches, or lie under it. A pattern that matches none is an error."""
    names = list(names)
    found = [name for name in names if fnmatch.fnmatchcase(name, pattern) or fnmatch.fnmatchcase(name, f"{pattern}.*")]
    if not found:
        layers = dict.fromkeys(name.rsplit(".", depth)[0] for depth in (9, 1, 0) for name in names)
        raise ConfigError(f"the pattern {pattern!r} matches nothing.", fix=suggest(pattern.strip(".*"), layers))
    return found


def fill(tensors: dict[str, Any], arrays: Arrays, source: Any, skip: Iterable[str] = ()) -> None:
    """Set every tensor from its array, but for the keys in `skip`. If anything does not fit, say all and set none."""
    skipped = set(skip)
    shapes = {key: tuple(arrays[key].shape) for key in tensors if key in arrays and key not in skipped}
    givers = {id(tensors[key]): key for key in shapes}  # layers may share a tensor, which a file then has once
    problems = {
        "missing from the file": [key for key in tensors if id(tensors[key]) not in givers and key not in skipped],
        "only in the file": [key for key in arrays if key not in tensors and key not in skipped],
        "of another shape": [
            f"{key} (file {shape}, network {tensors[key].shape})"
            for key, shape in shapes.items()
            if shape != tuple(tensors[key].shape)
        ],
        "shared in the network, but not in the file": [
            f"{key} and {giver}"
            for key in shapes
            if (giver := givers[id(tensors[key])]) != key
            and np.asarray(arrays[key]).tobytes() != np.asarray(arrays[giver]).tobytes()
        ],
    }
    if lines := [
        f"\n  {len(keys)} {kind}: {', '.join(keys[:_LISTED_KEYS])}" for kind, keys in problems.items() if keys
    ]:
        fix = "build the network that was saved. load_weights also takes skip='head', prefix= and rename={old: new}."
        raise ConfigError(f"the weights in {source} do not fit.{''.join(lines)}", fix=fix)
    for key in givers.values():
        array = arrays[key]
        if not (hasattr(array, "read_into") and array.read_into(tensors[key])):
            assign(tensors[key], array)
