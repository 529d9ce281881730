"""Starting and resuming a run: all that surrounds the loop."""

from __future__ import annotations

import contextlib
import math
import os
import shlex
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import mindspore

from ..backend.compiled import generator_states
from ..backend.environment import batch_scheduling
from ..backend.launch import on_signals
from ..config.errors import describe
from ..config.tree import format_path
from ..config.view import Config, located
from ..runs.checkpoints import Checkpoints
from ..runs.folder import RunFolder, open_config
from ..runs.wording import format_values
from . import state
from .parts import Parts, seed_everything
from .problems import require_valid
from .settings import DEFAULT_SEED
from .trainer import Trainer


def train(config: Any, overrides: Iterable[str] = ()) -> Trainer:
    """Check a config, train it in a new run folder, and return the trainer. It takes what `load_config` takes."""
    overrides = list(overrides)
    loaded = load_seeded(lambda: open_config(config, overrides))
    trainer = Trainer(loaded)
    if trainer.cluster.rank:
        return _run(trainer)
    trainer.folder = RunFolder.create(trainer.built.get("exp_dir", default=f"runs/{_name(trainer)}"))
    with trainer.folder.held():
        return _run(trainer, save_config=True)


def resume(run: Any, overrides: Iterable[str] = (), config: Any = None) -> Trainer:
    """Continue a run from its last checkpoint, as if it had never stopped. `config` stands in for its own."""
    folder, overrides = RunFolder(run), list(overrides)
    holds = os.environ.get("MS_ROLE", "MS_WORKER") == "MS_WORKER" and os.environ.get("MS_NODE_ID", "0") == "0"
    with folder.working_directory(), folder.held() if holds else contextlib.nullcontext():
        checkpoints = Checkpoints(folder.path)
        trainer = Trainer(reopen(folder, overrides, config), is_restoring=bool(checkpoints.steps()))
        trainer.folder, notes = folder, []
        if checkpoints.steps():
            state.load_checkpoint(trainer, checkpoints.find())
            inexact = state.inexact_parts(trainer)
            state.load_checkpoint(trainer, checkpoints.find())
            if overrides:  # the user wants more of a run that may have stopped early
                trainer.stop_step = None
            trainer.emit("after_load")
            notes = [f"This resume is not exact: the random state of {part} cannot be saved." for part in inexact]
        return _run(trainer, bool(overrides) and trainer.cluster.rank == 0, notes)


def load_seeded(load: Callable[[], Config]) -> Config:
    """Load and check a config so that its seed also governs whatever is built while it loads."""
    seed_everything(DEFAULT_SEED)
    before = generator_states()
    config = load()
    has_drawn = generator_states() != before
    require_valid(config)
    seed = Parts(config).seed
    if seed != DEFAULT_SEED:
        seed_everything(seed)
        return load() if has_drawn else config
    return config


def reopen(folder: RunFolder, overrides: Iterable[str] = (), config: Any = None) -> Config:
    """A run's config, with the numbers that its calls gave then, such as a random seed or a count of classes."""
    if config is not None:
        return load_seeded(lambda: open_config(config, overrides))
    pinned = [f"{key}={value!r}" for key, value in folder.record.get("numbers", {}).items()]
    return load_seeded(lambda: folder.load_config([*pinned, *overrides]))


def _run(trainer: Trainer, save_config: bool = False, notes: Iterable[str] = ()) -> Trainer:
    notes = [*notes, *(_save_config(trainer) if save_config else ())]
    started = time.monotonic()
    with on_signals(_interrupter(trainer)), batch_scheduling():
        try:
            trainer.emit("before_run")
            for line in (_introduction(trainer), *notes):
                trainer.say(line)
            trainer.run()
            trainer.emit("after_run")
            _conclude(trainer, time.monotonic() - started)
        except Exception as error:
            if trainer.cluster.rank == 0:
                with contextlib.suppress(OSError), trainer.folder.log_file.open("a", encoding="utf-8") as log:
                    log.write(f"Failed after step {trainer.step}. {describe(error)}\n")
            raise
        finally:
            trainer.emit("close")
    return trainer


def _name(trainer: Trainer) -> str:
    source = located(trainer.config)[0].source_file
    if source is None:
        return str(trainer.built.get("model", "name", default="run"))
    return Path(source).parent.name if Path(source).stem == "config" else Path(source).stem


def _save_config(trainer: Trainer) -> list[str]:
    """Keep what reopens the run, and give any note for the user."""
    finite = {path: value for path, value in trainer.built.build.numbers() if math.isfinite(value)}
    outermost = [path for path in finite if not any(path[:length] in finite for length in range(len(path)))]
    numbers = {format_path(path): finite[path] for path in outermost}
    entries = dict(working_directory=os.getcwd(), numbers=numbers, processes=trainer.cluster.ranks, result={})
    reason = trainer.folder.save_config(trainer.config, **entries)
    if reason is None:
        return []
    if trainer.folder.record["config"]:
        return [f"The run has no config.py, and keeps the source files instead. {reason}"]
    return [f"The run has no config.py: to resume or use it, pass config=... in Python. {reason}"]


def _introduction(trainer: Trainer) -> str:
    name = trainer.built.get("model", "name", default=type(trainer.network).__name__)
    size = sum(parameter.size for parameter in trainer.optimizer.parameters)
    where, ranks = mindspore.get_context("device_target"), trainer.cluster.ranks
    where += f" in {ranks} processes" if ranks > 1 else ""
    verb = f"Resuming {name} at step {trainer.step}" if trainer.step else f"Training {name}"
    folder = f", in {trainer.folder}" if trainer.cluster.rank == 0 else ""
    return f"{verb}: {size:,} trainable parameters, {trainer.total_steps:,} steps, on {where}{folder}."


def _conclude(trainer: Trainer, seconds: float) -> None:
    if trainer.cluster.rank:
        return
    if not trainer.is_finished:
        trainer.say(f"Interrupted and saved at step {trainer.step}. To go on:")
        command = f"neko-train --resume {shlex.quote(str(trainer.folder))}"
        call = f"resume({str(trainer.folder)!r}, config=...)"
        trainer.say(f"  {command if trainer.folder.record['config'] else call}")
        return
    scores = {name: value for name, value in trainer.latest.items() if name.startswith("eval/") or name == "train/loss"}
    trainer.folder.update_record(result={"step": trainer.step, **scores})
    how = "compiled" if trainer.training_step.is_compiled else "eager"
    trainer.say(f"Finished in {seconds:.1f} s on the {how} step: {format_values(scores)}")
    if trainer.best_step not in (None, trainer.step):
        trainer.say(f"The best {trainer.evaluator.best} was at step {trainer.best_step}: use --checkpoint best.")
    trainer.say(f"Saved in {trainer.folder}")


def _interrupter(trainer: Trainer) -> Callable[[], None]:
    """A signal lets the step end and saves. Another stops at once, unless it is the same Ctrl-C arriving twice."""
    times: list[float] = []

    def interrupt() -> None:
        times.append(time.monotonic())
        if times[-1] - times[0] > 1:
            raise KeyboardInterrupt
        trainer.wants_interrupt = True

    return interrupt
