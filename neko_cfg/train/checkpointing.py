"""A checkpoint is the state of each part of a run, by name. Nothing here looks inside a part."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..runs.arrays import Arrays
from ..runs.checkpoints import Checkpoint, Checkpoints


def save_parts(checkpoints: Checkpoints, step: int, parts: Mapping[str, Any], base: Arrays | None) -> Path:
    """Each part has a `state_dict`. One with large arrays also has `files`, which several parts may share."""
    files: dict[str, dict[str, Any]] = {}
    for part in parts.values():
        for name, arrays in part.files().items() if hasattr(part, "load_files") else ():
            files.setdefault(name, {}).update(arrays)
    return checkpoints.save(step, files, {name: part.state_dict() for name, part in parts.items()}, base)


def load_parts(checkpoint: Checkpoint, parts: Mapping[str, Any]) -> None:
    """A part that is new since the checkpoint stays as it was built."""
    for name, part in parts.items():
        if name in checkpoint.state:
            part.load_state_dict(checkpoint.state[name])
        if hasattr(part, "load_files"):
            part.load_files(checkpoint)
