"""Where a config wants its run folder, and telling it where that folder is."""

from __future__ import annotations

import os
import re
from pathlib import Path

from ..config.errors import NeedsBuilding
from ..config.references import Resolver
from ..config.text import escape, has_reference
from ..config.tree import CONTAINERS, Ready
from ..config.view import Config, located

_HYDRAS_FOLDER = re.compile(r"\$\{\s*hydra\s*:\s*(runtime\.output_dir|run\.dir)")


def wanted_folder(config: Config, name: str) -> str:
    """`exp_dir`, if it can be known without making a call; otherwise runs/NAME. Hydra's override for it counts too."""
    for override in reversed(located(config)[0].overrides):
        key, _, text = override.partition("=")
        if key.lstrip("+") == "hydra.run.dir" and not has_reference(text):
            return text.strip("'\"")
    resolver, value = Resolver(located(config)[0].root), None
    if "exp_dir" in config:
        try:
            value = resolver.follow(resolver.locate(("exp_dir",))).value
        except NeedsBuilding:
            value = None
    value = value.value if type(value) is Ready else value
    is_known = value not in (None, "") and type(value) not in CONTAINERS
    return os.path.normpath(str(value)) if is_known else os.path.join("runs", name)


def placing(config: Config, folder: Path) -> list[str]:
    """The overrides by which a config that names its own output folder gets this one."""
    keys = ["exp_dir"] * ("exp_dir" in config)
    keys += ["hydra.run.dir"] * any(map(_HYDRAS_FOLDER.search, located(config)[0].files.values()))
    return [f"{key}={escape(str(folder))!r}" for key in keys]
