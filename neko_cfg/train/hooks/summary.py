"""Gathering steps into the records that loggers get."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ...config.errors import ConfigError
from ...evaluate.metrics import Metrics
from .base import Hook

if TYPE_CHECKING:
    from ..trainer import Trainer


class SummaryHook(Hook):
    """Averages the steps since the last record, and closes the record of this one."""

    priority = 900  # after whatever adds to the record, and before the checkpoint

    def __init__(self, metrics: Any) -> None:
        self.metrics = Metrics(metrics)
        self.losses: list[list[float]] = []
        self.predictions: list[tuple[Any, Any]] = []

    def after_train_step(self, trainer: Trainer) -> None:
        if not trainer.skipped_steps:
            self.losses.append(trainer.outcome.losses)
            for prediction, part in zip(trainer.outcome.predictions, trainer.parts, strict=False):
                if "label" not in part.batches[0]:
                    raise ConfigError("train.metrics need a label, and the batch has none.", fix="set them to None.")
                self.predictions.append((prediction, part.batches[0]["label"].copy()))

    def between_steps(self, trainer: Trainer) -> None:
        if self.losses and (trainer.every(trainer.settings.log_step) or trainer.ends_epoch or trainer.is_finished):
            terms = np.mean(self.losses, axis=0).tolist()
            values = {"loss": sum(terms)}
            values |= {
                f"loss_{term.name}": value for term, value in zip(trainer.terms, terms, strict=True) if terms[1:]
            }
            values |= self.metrics.score(self.predictions)
            values |= {"lr": trainer.optimization.learning_rate, "grad_norm": trainer.outcome.gradient_norm}
            trainer.record = {
                f"train/{name}": value for name, value in values.items() if value is not None
            } | trainer.record
            self.losses, self.predictions = [], []
        if trainer.record:
            record, trainer.record = trainer.record, {}
            trainer.latest |= record
            trainer.emit("on_log", {"step": trainer.step, "epoch": trainer.epoch, **record})

    def state_dict(self) -> dict[str, Any]:
        return {"losses": self.losses, "predictions": self.predictions}
