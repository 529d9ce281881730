"""Where a config wants its run folder, and telling it where that folder is."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from ..config.errors import NeedsBuilding
from ..config.references import Resolver
from ..config.text import escape
from ..config.tree import CONTAINERS, Place, bare_value, format_path, walk
from ..config.view import Config, located, timeless
from .folder import RunFolder
from .hydra import job_name, resolved, setting

ANY_FOLDER = Path("/run")  # stands for a folder whose name is still to be worked out

_HYDRAS_VALUE = re.compile(r"\$\{\s*hydra\s*:\s*(runtime\.output_dir|run\.dir|job\.name)")


def wanted_folder(config: Config, name: str) -> str:
    """`hydra.run.dir` or `exp_dir`, if it can be known without making a call; otherwise runs/NAME."""
    folder = setting(config, "run.dir", job_name(config, name))
    return _own_folder(config, name) if folder in (None, "", ".") else os.path.normpath(str(folder))


def sweep_folder(configs: Sequence[Config], name: str) -> str:
    """The same command must find it again, so what goes by the variant, or by the time, cannot name it."""
    wanted = {_hydras_sweep_folder(config, name) for config in configs}
    if wanted == {None}:
        wanted = {f"{_own_folder(each, name)}-sweep" for config in configs for each in (config, timeless(config))}
    return (len(wanted) == 1 and wanted.pop()) or os.path.join("runs", f"{name}-sweep")


def _own_folder(config: Config, name: str) -> str:
    resolver, value = Resolver(located(config)[0].root), None
    if "exp_dir" in config:
        try:
            value = resolver.follow(resolver.locate(("exp_dir",))).value
        except NeedsBuilding:
            value = None
    value = bare_value(value)
    is_known = value not in (None, "") and type(value) not in CONTAINERS
    return os.path.normpath(str(value)) if is_known else os.path.join("runs", name)


def _hydras_sweep_folder(config: Config, name: str) -> str | None:
    """`hydra.sweep.dir`. From the first step that has the time in it, NAME-sweep takes its place."""
    document = located(config)[0]
    name = job_name(config, name)
    text = document.hydra.get("sweep.dir", "")
    now, other = resolved(config, text, name), resolved(timeless(config), document.timeless.get(text, text), name)
    if not (now and other):
        return None
    lasting = os.path.commonpath([str(now), str(other)])
    return lasting if now == other else os.path.join(lasting, f"{name}-sweep")


def placing(config: Config, folder: Path, name: str) -> list[str]:
    """The overrides by which a config that names its own output folder gets this one."""
    own = [f"exp_dir={escape(str(folder))!r}"] * ("exp_dir" in config)
    return [*_moving(config, folder), *own, *hydras_values(config, folder, name)]


def hydras_values(config: Config, folder: Path, name: str) -> list[str]:
    """The overrides that give a config what it asks of Hydra: the job's folder, and its name."""
    asked = {key for text in located(config)[0].files.values() for key in _HYDRAS_VALUE.findall(text)}
    values = {"run.dir": str(folder)} if asked - {"job.name"} else {}
    values |= {"job.name": job_name(config, name)} if "job.name" in asked else {}
    return [f"hydra.{key}={escape(value)!r}" for key, value in values.items()]


def _moving(config: Config, folder: Path) -> list[str]:
    """The overrides by which a run's config.py, where it names the folder that it was written in, names this one."""
    document = located(config)[0]
    stored = RunFolder(os.path.dirname(document.source_file or ""))
    earlier = stored.record.get("folder") if document.source_file and stored.exists() else None
    if earlier in (None, str(folder)):
        return []
    mention, overrides = re.compile(rf"{re.escape(escape(earlier))}(?![\w.=+-])"), []
    for place in walk(Place(document.root)):
        is_stored = type(place.value) is str and place.origin and place.origin.file == document.source_file
        if is_stored and mention.search(place.value):
            overrides.append(f"{format_path(place.path)}={mention.sub(lambda _: escape(str(folder)), place.value)!r}")
    return overrides
