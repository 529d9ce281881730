"""When to evaluate, and when to stop for lack of progress."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ...config.errors import ConfigError, suggest
from .base import Hook

if TYPE_CHECKING:
    from ..trainer import Trainer


def _improves(value: Any, best: float | None, higher_is_better: bool, margin: float = 0.0) -> bool:
    if not isinstance(value, (int, float)) or value != value:  # one score for each class, or NaN
        return False
    return best is None or (value > best + margin if higher_is_better else value < best - margin)


class EvaluationHook(Hook):
    """Evaluates as the evaluator's intervals say, and notes the best step."""

    priority = "LOW"

    def __init__(self) -> None:
        self.best_score: float | None = None

    def between_steps(self, trainer: Trainer) -> None:
        evaluator = trainer.evaluator
        if evaluator is None:
            return
        by_epoch = evaluator.interval and trainer.ends_epoch and trainer.epoch % evaluator.interval == 0
        if by_epoch or trainer.is_finished or trainer.every(evaluator.step_interval):
            try:
                score = trainer.evaluate()[evaluator.best]
            except Exception:
                if trainer.cluster.rank == 0 and "checkpoint" in trainer.hooks:  # the training so far is sound
                    trainer.save()
                raise
            if _improves(score, self.best_score, evaluator.higher_is_better):
                self.best_score, trainer.best_step = score, trainer.step
        else:  # a run's result must be the score of its last weights
            trainer.earliest_stop = trainer.step + 1

    def state_dict(self) -> dict[str, Any]:
        return {"best_score": self.best_score}


class EarlyStopping(Hook):
    """Ends the run after `patience` evaluations in a row that do not beat the best by `min_delta`."""

    def __init__(self, patience: int = 5, metric: str | None = None, min_delta: float = 0.0) -> None:
        self.patience, self.metric, self.min_delta = patience, metric, min_delta
        self.best_score: float | None = None
        self.waited = 0

    def before_run(self, trainer: Trainer) -> None:
        evaluator = trainer.evaluator
        if evaluator is None:
            raise ConfigError("EarlyStopping has no scores to watch.", fix="set an evaluator.")
        self._name = (self.metric or evaluator.best).removeprefix("eval/")
        if self._name not in evaluator.metrics:
            raise ConfigError(
                f"EarlyStopping watches the unknown metric {self._name!r}.", fix=suggest(self._name, evaluator.metrics)
            )
        self._higher = (evaluator if self._name == evaluator.best else evaluator.metrics[self._name]).higher_is_better

    def after_eval_epoch(self, trainer: Trainer, scores: dict[str, Any]) -> None:
        if isinstance(scores[self._name], list):
            raise ConfigError(
                f"EarlyStopping cannot rank {self._name}: it gives several numbers.", fix="watch another."
            )
        self.waited += 1
        if _improves(scores[self._name], self.best_score, self._higher, self.min_delta):
            self.best_score, self.waited = scores[self._name], 0
        if self.waited >= self.patience:
            trainer.stop(f"{self._name} has not improved in {self.waited} evaluations")

    def state_dict(self) -> dict[str, Any]:
        return {"best_score": self.best_score, "waited": self.waited}
