"""`neko train`."""

import gc
import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from ..config.errors import ConfigError, collector_paused
from .arguments import CfgOptions, ConfigAndOverrides
from .sweeping import Axes, Jobs, Maximize, Minimize, Paired, Searches, SlurmOptions, Trials, run_to_exit


def train(
    arguments: ConfigAndOverrides = None,
    resume: Annotated[Path | None, Option(metavar="RUN", help="Continue this run folder.")] = None,
    procs: Annotated[int | None, Option(min=1, help="Train data-parallel in this many processes.")] = None,
    axes: Axes = None,
    paired: Paired = False,
    searches: Searches = None,
    trials: Trials = None,
    maximize: Maximize = None,
    minimize: Minimize = None,
    jobs: Jobs = None,
    slurm: SlurmOptions = None,
    cfg_options: CfgOptions = False,
) -> None:
    """Check a config, then train it.

    \b
    neko-train cfgs/py/train/classify/multi_class.py train.train_epochs=3
    neko-train my_config.py --sweep seed=1,2 --sweep train.optimizer.learning_rate=1e-3,1e-2
    neko-train my_config.py --search 'train.optimizer.learning_rate=log(1e-4,1e-1)' --trials 20
    neko-train --resume runs/multi_class
    """
    from .. import train as training
    from ..backend.launch import launch
    from ..runs.folder import RunFolder
    from ..runs.named_data import noting_data
    from ..runs.signals import INTERRUPTED
    from ..runs.summary import Ranking
    from ..runs.sweeps.sweep import Sweep, SweepOptions
    from ..train.sweeps import trainer_program

    arguments, options = arguments or [], SweepOptions(axes or (), paired, searches or (), trials, jobs, slurm)
    options.check()
    if not (arguments or resume) or (resume and (options or (arguments and os.path.isfile(arguments[0])))):
        raise ConfigError(
            "give either a config or --resume RUN.", fix="a run folder has its own config; overrides may follow."
        )
    ranking = Ranking.chosen(maximize, minimize)
    if options:
        run_to_exit(Sweep(trainer_program(arguments[0], procs or 1, ranking), arguments[1:], options))
    if ranking:
        raise ConfigError("there is only one run to rank.", fix="the best checkpoint goes by the Evaluator's `best`.")
    if resume and "script" in RunFolder(resume).record:
        raise ConfigError(f"{resume} is the run of a script.", fix="give that script --resume.")
    procs = procs or (RunFolder(resume).record["processes"] if resume else 1)
    is_rank = "MS_ROLE" in os.environ  # one of several processes that msrun has started
    with noting_data(None if is_rank else resume):
        if procs > 1 and not is_rank:
            sys.exit(launch([*(["--resume", str(resume)] if resume else []), *arguments], procs))
        with collector_paused():
            start = training.resume if resume else training.train
            gc.freeze()  # what MindSpore's import made lives to the end, so no collection need search it
        trainer = start(resume, arguments) if resume else start(arguments[0], arguments[1:])
    sys.exit(0 if trainer.is_finished else INTERRUPTED)
