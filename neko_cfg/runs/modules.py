"""The user's own modules that a config reaches. A run imports them as they are now, which may not be as they were."""

from __future__ import annotations

import os
from pathlib import Path

from ..config.tools.own_modules import own_modules
from ..config.view import Config
from .storage import checksum


def module_digests(config: Config) -> dict[str, str]:
    """By path, from the working directory where they lie under it, so that a project can be moved."""
    return {path.removeprefix(os.getcwd() + os.sep): checksum(Path(path)) for path in own_modules(config)}


def changed_files(recorded: dict[str, str]) -> list[str]:
    return [path for path, digest in recorded.items() if os.path.isfile(path) and checksum(Path(path)) != digest]


def changed_modules(recorded: dict[str, str]) -> list[str]:
    """A line for the user, if any of these files is no longer what it was."""
    changed = changed_files(recorded)
    return [f"Your code has changed since this run was trained: {', '.join(changed)}."] if changed else []
