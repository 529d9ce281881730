"""Package attributes that are imported on first use, so that naming a package does not import MindSpore."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any


def lazy_attributes(package: str, modules: dict[str, str]) -> Callable[[str], Any]:
    """A module `__getattr__`, given the submodule that holds each name, or that has it for its own."""

    def find(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = importlib.import_module(f".{modules[name]}", package)
        return module if name == modules[name] and not hasattr(module, name) else getattr(module, name)

    return find
