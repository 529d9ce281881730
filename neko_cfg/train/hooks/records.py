"""Gathering steps into records."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ...config.errors import ConfigError
from ...evaluate.metrics import Metrics
from ...runs.wording import format_values
from ..evaluation import adapt
from .base import Hook

if TYPE_CHECKING:
    from ..trainer import Trainer


class Records(Hook):
    """Averages the steps since the last record, and closes the record of this one. No config can remove it."""

    priority = 900  # after whatever adds to the record, and before the checkpoint

    def __init__(self, trainer: Trainer) -> None:
        self._metrics, first = Metrics(trainer.settings.metrics), next(iter(trainer.phases.values()))
        self._terms = [term.name for term in first.terms]
        dataset = next(iter(trainer.data.training.values())).dataset
        adapt(
            self._metrics,
            dataset,
            trainer.classes,
            [term.loss for phase in trainer.phases.values() for term in phase.terms if not term.dataset],
        )
        self.losses: dict[str, dict[str, list[float]]] = {}  # by phase, then by term
        self.norms: dict[str, float] = {}
        self.predictions: list[tuple[Any, Any]] = []

    def note_step(self, trainer: Trainer) -> None:
        """Called with the update itself, so that no failing hook can come between the two."""
        for phase, outcome in trainer.outcomes.items():
            if not outcome.is_applied:
                continue
            self.norms[phase] = outcome.gradient_norm
            for term, value in outcome.losses.items():
                self.losses.setdefault(phase, {}).setdefault(term, []).append(value)
            for prediction, part in zip(outcome.predictions, trainer.parts, strict=False):
                if "label" not in part.batches[0]:
                    raise ConfigError("train.metrics need a label, and the batch has none.", fix="set them to None.")
                self.predictions.append((prediction, part.batches[0]["label"].copy()))

    def between_steps(self, trainer: Trainer) -> None:
        recorder = trainer.recorder
        if self.losses and (trainer.every(trainer.settings.log_step) or trainer.ends_epoch or trainer.is_finished):
            others, recorder.open_record = recorder.open_record, {}
            trainer.log({f"train/{name}": value for name, value in self._means(trainer).items() if value is not None})
            recorder.open_record |= others
            self.losses, self.predictions = {}, []
        if values := recorder.open_record:
            record = recorder.close_record(step=trainer.step, epoch=trainer.epoch)
            recorder.note(f"{position(trainer)}  {format_values(values)}")
            try:
                trainer.hooks.emit("on_log", record)
            except Exception:
                recorder.open_record = values  # a resume writes this record again
                raise

    def _means(self, trainer: Trainer) -> dict[str, Any]:
        values: dict[str, Any] = {"loss": 0}
        for phase, terms in self.losses.items():
            means = {term: float(np.mean(losses)) for term, losses in terms.items()}
            values["loss"] += sum(means.values())
            if phase:
                values[f"loss_{phase}"] = sum(means.values())
            values |= {_named("loss", phase, term): mean for term, mean in means.items() if len(means) > 1}
        if self.predictions:
            values |= self._metrics.score((list(pair), {}) for pair in self.predictions)
        for phase in (name for name in trainer.phases if name in self.losses):
            values[_named("lr", phase)] = trainer.phases[phase].optimization.learning_rate
            values[_named("grad_norm", phase)] = self.norms.get(phase)
        return values

    def state_dict(self) -> dict[str, Any]:
        return {"losses": self.losses, "norms": self.norms, "predictions": self.predictions}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.norms, self.predictions = state.get("norms", {}), state["predictions"]
        self.losses = state.get("losses", {})
        if rows := state.get("losses_by_position"):  # format 1
            self.losses = {"": dict(zip(self._terms, map(list, zip(*rows, strict=True)), strict=False))}


def _named(*words: str) -> str:
    return "_".join(filter(None, words))


def position(trainer: Trainer) -> str:
    """Such as "epoch 2/12  step 90/540"."""
    steps, left = trainer.total_steps, trainer.feed.steps_until(trainer.epoch)
    epochs = trainer.settings.epochs
    if steps is not None and left is not None and trainer.feed.steps_per_epoch:
        epochs = trainer.epoch - (trainer.step + left - steps) // trainer.feed.steps_per_epoch
    return f"epoch {trainer.epoch}{f'/{epochs}' if epochs else ''}  step {trainer.step}{f'/{steps}' if steps else ''}"
