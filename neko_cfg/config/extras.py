"""Packages that only some users need."""

from __future__ import annotations

import importlib
from typing import Any

from .errors import ConfigError


def require(module: str, purpose: str, package: str | None = None) -> Any:
    """Import `module`, or say what to install. `package` is its name for pip, where that differs."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        top = module.partition(".")[0]
        if error.name != top:  # it is there, and something that it imports is not
            raise
        raise ConfigError(f"{purpose} needs {package or top}: pip install {package or top}") from None
