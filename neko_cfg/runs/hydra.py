"""What Hydra does around a function, for a script that has moved here."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..config.errors import ConfigError, NeedsBuilding
from ..config.references import Resolver
from ..config.text import escape
from ..config.tree import Place, bare_value
from ..config.view import Config, located

_LASTING = ("job.chdir", "job.name", "job.env_set.", "runtime.choices.")
_JOB_NAME = re.compile(r"\$\{\s*hydra\s*[.:]\s*job\.name\s*\}")


def setting(config: Config, key: str, name: str = "") -> Any:
    """The value of `hydra.KEY`, or None. `name` is the job's."""
    return resolved(config, located(config)[0].hydra.get(key), name)


def job_name(config: Config, name: str) -> str:
    return str(setting(config, "job.name") or name)


def resolved(config: Config, value: Any, name: str) -> Any:
    """None if it needs a value that only Hydra has, such as the number of the job."""
    if type(value) is str:
        resolver = Resolver(located(config)[0].root)
        text = _JOB_NAME.sub(lambda _: escape(name), value)
        try:
            value = resolver.follow(Place(text, resolver.root, "hydra")).value
        except (ConfigError, NeedsBuilding):
            return None
    return bare_value(value)


def lasting_settings(config: Config) -> dict[str, Any]:
    """Those that a run must keep, since its config.py has no `hydra` node."""
    return {key: setting(config, key) for key in located(config)[0].hydra if key.startswith(_LASTING)}


@contextlib.contextmanager
def as_under_hydra(config: Config, folder: Path, name: str, enters_by_default: bool) -> Iterator[None]:
    """Set the job's variables and working directory and, if the script has imported Hydra, its `HydraConfig`."""
    settings = lasting_settings(config)
    enters = enters_by_default if settings.get("job.chdir") is None else bool(settings["job.chdir"])
    os.environ.update({key: str(value) for key, value in _under("job.env_set.", settings).items() if value is not None})
    with contextlib.ExitStack() as undo:
        if module := sys.modules.get("hydra.core.hydra_config"):
            from omegaconf import OmegaConf

            choices = {
                key: None if text == "null" else text for key, text in _under("runtime.choices.", settings).items()
            }
            runtime = dict(cwd=escape(os.getcwd()), output_dir=escape(str(folder)), choices=choices)
            node = dict(
                runtime=runtime,
                run=dict(dir=runtime["output_dir"]),
                job=dict(name=job_name(config, name), chdir=enters),
            )
            holder = module.HydraConfig.instance()
            undo.callback(setattr, holder, "cfg", holder.cfg)
            holder.cfg = OmegaConf.create({"hydra": node}, flags={"struct": True, "readonly": True})
        if enters:
            undo.enter_context(contextlib.chdir(folder))
        yield


def _under(start: str, settings: dict[str, Any]) -> dict[str, Any]:
    return {key.removeprefix(start): value for key, value in settings.items() if key.startswith(start)}
