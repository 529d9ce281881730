"""The commands that build nothing, as functions. Each takes what `load_config` takes, or a run folder."""

from __future__ import annotations

import importlib
import os
from collections.abc import Iterable
from typing import Any

from ..config.errors import ConfigError, suggest
from ..config.tools.diff import Difference, differences
from ..config.tools.explain import Explanation, explanation
from ..config.tools.options import Options, options_of
from ..config.view import located
from ..runs.folder import open_config
from .checking import problems_of

_WRITERS = {
    "tree": ("outline", "to_tree"),
    "py": ("python_writer", "to_python"),
    "yaml": ("data_writer", "to_yaml"),
    "json": ("data_writer", "to_json"),
}


def check(config: Any, overrides: Iterable[str] = ()) -> list[ConfigError]:
    """Every problem that can be found without making a call. Targets are imported."""
    return problems_of(config, list(overrides))


def checked(config: Any, overrides: Iterable[str] = ()) -> tuple[list[ConfigError], list[str]]:
    """What `check` finds, and notes on the parts of another tool's files that are left out."""
    overrides = list(overrides)
    try:
        loaded = open_config(config, overrides)
    except ConfigError:
        return check(config, overrides), []
    return check(loaded), located(loaded)[0].notes


def options(config: Any, overrides: Iterable[str] = ()) -> Options:
    """What overrides can set: `.keys` with their values, and `.groups`, each with `.key`, `.chosen` and `.choices`."""
    if isinstance(config, (str, os.PathLike)) and os.path.isdir(config):
        return options_of(open_config(config, overrides))
    return options_of(config, overrides)


def show(config: Any, overrides: Iterable[str] = (), format: str = "tree") -> str:
    """The merged config as a `tree`, or as `py`, `yaml` or `json`. References stay references."""
    if format not in _WRITERS:
        raise ConfigError(f"there is no format {format!r}.", fix=suggest(format, _WRITERS))
    module, writer = _WRITERS[format]
    return getattr(importlib.import_module(f"neko_cfg.config.tools.{module}"), writer)(open_config(config, overrides))


def explain(config: Any, key: str, overrides: Iterable[str] = ()) -> Explanation:
    """Each value that a key has had and who set it, the references that it passes through, and who refers to it."""
    return explanation(open_config(config, overrides), key)


def diff(first: Any, second: Any) -> list[Difference]:
    return differences(open_config(first), open_config(second))
