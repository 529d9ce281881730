"""Writing so that a crash or a full disk leaves either the old content or the new."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

FORMAT_VERSION = 1


class RunError(Exception):
    """A run cannot start or go on, for a reason that its message gives in full."""


def write_durably(path: Path, content: bytes) -> None:
    with path.open("wb") as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())


def sync_folder(folder: Path) -> None:
    if os.name == "posix":  # Windows cannot open a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def replace_text(path: Path, text: str) -> None:
    partial = path.with_name(f".{path.name}.partial")
    write_durably(partial, text.encode())
    partial.replace(path)


def versioned(content: dict[str, Any]) -> str:
    return json.dumps({"format_version": FORMAT_VERSION, **content}, indent=1) + "\n"


def read_versioned(path: Path) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise RunError(f"cannot read {path}: {error}") from None
    if content.get("format_version") != FORMAT_VERSION:
        raise RunError(f"{path} has format {content.get('format_version')}, from a later neko-cfg. Upgrade to open it.")
    return content
