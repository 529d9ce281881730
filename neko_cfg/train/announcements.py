"""The first and the last lines of a run."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING

import mindspore

from ..runs.wording import format_values, is_headline

if TYPE_CHECKING:
    from .trainer import Trainer


def opening(trainer: Trainer) -> Iterator[str]:
    name = trainer.assembly.get("model", "name", default=type(trainer.network).__name__)
    trained = (parameter for phase in trainer.phases.values() for parameter in phase.optimization.optimizer.parameters)
    size = sum({id(parameter): parameter.size for parameter in trained}.values())
    where, ranks = mindspore.get_context("device_target"), trainer.cluster.ranks
    where += f" in {ranks} processes" if ranks > 1 else ""
    verb = f"Resuming {name} at step {trainer.step}" if trainer.step else f"Training {name}"
    yield f"{verb}: {size:,} trainable parameters, {_length(trainer)}, on {where}, in {trainer.folder}."
    if trainer.evaluations and trainer.evaluations.best is None:
        yield "No best checkpoint is kept: set higher_is_better on the Evaluator, or on its metric."


def _length(trainer: Trainer) -> str:
    """With the key that ends the run."""
    settings, total = trainer.settings, trainer.total_steps
    by_epochs, by_steps = f"train.train_epochs={settings.epochs}", f"train.train_steps={settings.train_steps}"
    if total is None:
        return by_epochs
    if total == settings.train_steps:
        return f"{total:,} steps ({by_steps})"
    return f"{total:,} steps ({by_epochs}{f' ends the run before {by_steps}' if settings.train_steps else ''})"


def how_to_resume(trainer: Trainer) -> str:
    if trainer.folder.record["config"]:
        return f"neko-train --resume {shlex.quote(str(trainer.folder))}"
    return f"resume({str(trainer.folder)!r}, config=...)"


def conclude(trainer: Trainer, seconds: float) -> None:
    """Say how the run has ended, and store the result of one that is finished."""
    if not trainer.is_finished:
        trainer.say(f"Interrupted and saved at step {trainer.step}. To go on:")
        trainer.say(f"  {how_to_resume(trainer)}")
        return
    scores = {name: value for name, value in trainer.latest.items() if is_headline(name)}
    best = trainer.evaluations.best if trainer.evaluations else None
    ranking = best and {"metric": f"eval/{best}", "higher_is_better": trainer.evaluations.direction(best)}
    trainer.folder.update_record(result={"step": trainer.step, **scores}, best=ranking)
    how = "compiled" if trainer.phases.is_compiled else "eager"
    trainer.say(f"Finished in {seconds:.1f} s on the {how} step: {format_values(scores)}")
    if trainer.best_step not in (None, trainer.step):
        trainer.say(f"The best {best} was at step {trainer.best_step}: use --checkpoint best.")
    trainer.say(f"Saved in {trainer.folder}")
