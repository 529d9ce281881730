"""The trainer as the program of a sweep."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from ..config.errors import ConfigError
from ..config.view import Config
from ..runs.summary import Ranking
from ..runs.sweeps.sweep import Sweep, SweepOptions
from ..runs.sweeps.variants import Program, Variant


def sweep(
    config: Any,
    axes: Iterable[str] = (),
    overrides: Iterable[str] = (),
    zip: bool = False,
    procs: int = 1,
    *,
    search: Iterable[str] = (),
    trials: int | None = None,
    jobs: int | None = None,
    slurm: str | None = None,
    maximize: str | None = None,
    minimize: str | None = None,
) -> list[Variant]:
    """Train each combination of `axes`, such as "seed=1,2"; with `zip`, pair them in order instead.

    All are checked first. Run again, it skips what has finished and resumes the rest. The other arguments are the
    options of `neko-train`. Each variant has its `overrides`, `folder`, `status` and `result`.
    """
    program = trainer_program(config, procs, Ranking.chosen(maximize, minimize))
    return Sweep(program, list(overrides), SweepOptions(list(axes), zip, list(search), trials, jobs, slurm)).run()


def trainer_program(config: Any, processes: int, ranking: Ranking | None) -> Program:
    if not isinstance(config, (str, os.PathLike)):
        raise ConfigError(
            "a sweep needs a config file, for its processes to read.", fix='save show(config, format="py").'
        )
    return Program(
        name=Path(config).stem,
        source=config,
        command=[sys.executable, "-m", "neko_cfg", "train", "--procs", str(processes)],
        typed=["neko-train", os.fspath(config), *[f"--procs={processes}"] * (processes > 1)],
        checked=_checked,
        ranking=ranking,
        can_rank=lambda loaded: loaded.get("evaluator") is not None,
        record={"processes": processes},
    )


def _checked(load: Callable[[], Config]) -> Config:
    """What the config draws while it loads is then what a single run would draw."""
    from .assembly import Assembly

    return Assembly(load).written
