"""Writing so that a crash or a full disk leaves either the old content or the new."""

from __future__ import annotations

import hashlib
import json
import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

FORMAT_VERSION = 2


class RunError(Exception):
    """A run cannot start or go on, for a reason that its message gives in full."""


class DamagedError(RunError):
    """A stored file is not what was written."""


def write_durably(path: Path, pieces: Iterable[Any]) -> str:
    """Write these bytes or buffers in a row, and give the file's checksum."""
    digest = hashlib.sha256()
    with path.open("wb") as stream:
        for piece in pieces:
            stream.write(piece)
            digest.update(piece)
        stream.flush()
        os.fsync(stream.fileno())
    return digest.hexdigest()


def checksum(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def sync_folder(folder: Path) -> None:
    if os.name == "posix":  # Windows cannot open a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def replace_file(path: Path, pieces: Iterable[Any]) -> str:
    """As `write_durably`, but the file is at all times the old one or the whole new one."""
    partial = path.with_name(f".{path.name}.partial")
    digest = write_durably(partial, pieces)
    partial.replace(path)
    return digest


def replace_text(path: Path, text: str) -> None:
    replace_file(path, [text.encode()])


def to_json(value: Any, indent: int | None = None) -> str:
    """JSON has no NaN and no infinity, so those become null."""
    return json.dumps(_finite(value), ensure_ascii=False, indent=indent)


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def versioned(content: dict[str, Any]) -> str:
    return to_json({"format_version": FORMAT_VERSION} | content, indent=1) + "\n"


def read_versioned(path: Path) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
        version = int(content["format_version"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise DamagedError(f"cannot read {path}: {error}") from None
    if version > FORMAT_VERSION:
        raise RunError(f"{path} has format {version}, from a later neko-cfg. Upgrade to open it.")
    return content
