"""`neko train`."""

import gc
import os
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ..config.errors import ConfigError, collector_paused
from .arguments import CfgOptions, ConfigAndOverrides
from .failures import FAILURE
from .printing import print_table


def train(
    arguments: ConfigAndOverrides = None,
    resume: Annotated[Path | None, Option(metavar="RUN", help="Continue this run folder.")] = None,
    sweep: Annotated[list[str] | None, Option(metavar="KEY=A,B", help="Train once with each value.")] = None,
    paired: Annotated[bool, Option("--zip", help="Pair the sweeps' values, in place of all combinations.")] = False,
    procs: Annotated[int | None, Option(min=1, help="Train data-parallel in this many processes.")] = None,
    cfg_options: CfgOptions = False,
) -> None:
    """Check a config, then train it.

    \b
    neko-train cfgs/py/train/classify/multi_class.py train.train_epochs=3
    neko-train my_config.py --sweep seed=1,2 --sweep train.optimizer.learning_rate=1e-3,1e-2
    neko-train --resume runs/multi_class
    """
    from .. import train as training
    from ..backend.launch import launch
    from ..runs.folder import RunFolder
    from ..runs.signals import INTERRUPTED

    arguments = arguments or []
    if not (arguments or resume) or (resume and (sweep or (arguments and os.path.isfile(arguments[0])))):
        raise ConfigError(
            "give either a config or --resume RUN.", fix="a run folder has its own config; overrides may follow."
        )
    if paired and not sweep:
        raise ConfigError("--zip has nothing to pair.", fix="add --sweep key=a,b.")
    if sweep:
        variants = training.sweep(arguments[0], sweep, arguments[1:], paired, procs or 1)
        _print_sweep(variants)
        statuses = {variant.status for variant in variants}
        sys.exit(INTERRUPTED if "interrupted" in statuses else FAILURE if "failed" in statuses else 0)
    procs = procs or (RunFolder(resume).record["processes"] if resume else 1)
    if procs > 1 and "MS_ROLE" not in os.environ:
        sys.exit(launch([*(["--resume", str(resume)] if resume else []), *arguments], procs))
    with collector_paused():
        start = training.resume if resume else training.train
        gc.freeze()  # what MindSpore's import made lives to the end, so no collection need search it
    trainer = start(resume, arguments) if resume else start(arguments[0], arguments[1:])
    sys.exit(0 if trainer.is_finished else INTERRUPTED)


def _print_sweep(variants: list[Any]) -> None:
    from ..runs.wording import format_value

    scores = list(dict.fromkeys(name for variant in variants for name in variant.result if name != "step"))
    rows = [[*(text.partition("=")[0] for text in variants[0].overrides), "status", *scores, "folder"]]
    for variant in variants:
        values = [text.partition("=")[2] for text in variant.overrides]
        rows.append(
            [
                *values,
                variant.status,
                *(format_value(variant.result.get(name, "")) for name in scores),
                str(variant.folder),
            ]
        )
    print()
    print_table(rows)
