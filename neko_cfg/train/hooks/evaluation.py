"""When to evaluate, and what to do when the score stops improving."""

from __future__ import annotations

import math
from collections.abc import Container
from typing import TYPE_CHECKING, Any

from ...config.errors import ConfigError
from ...runs.checkpoints import Checkpoints
from .base import Hook

if TYPE_CHECKING:
    from ..trainer import Trainer


class _Watcher(Hook):
    """Follows one score: its best value, and how many evaluations have not beaten that by `min_delta`."""

    def __init__(self, metric: str | None = None, min_delta: float = 0.0) -> None:
        self.metric, self.min_delta = metric, min_delta
        self.watched: tuple[str, bool] | None = None  # the score's name, and whether higher is better
        self.best_score: float | None = None
        self.best_step: int | None = None
        self.last_step = self.waited = 0

    def watch(self, trainer: Trainer, steps: Container[int] | None = None) -> None:
        """If a resume watches another score than before, go through that one's past values, at `steps` or all."""
        name = self.metric or (trainer.evaluations.best if trainer.evaluations else None)
        if name is None:
            fix = "set higher_is_better on the Evaluator." if trainer.evaluations else "set an evaluator."
            raise ConfigError(f"{type(self).__name__} has no score to watch.", fix=fix)
        name = name.removeprefix("eval/")
        earlier, self.watched = self.watched, (name, trainer.evaluations.direction(name))
        has_other_data = trainer.evaluations.has_other_data(name)
        if earlier != self.watched or has_other_data:
            self.best_score, self.best_step, self.last_step, self.waited = None, None, 0, 0
            for record in trainer.folder.metrics() if trainer.step and not has_other_data else ():
                if f"eval/{name}" in record and (steps is None or record["step"] in steps):
                    self.see(record["step"], record[f"eval/{name}"])

    def see(self, step: int, score: Any) -> None:
        assert self.watched is not None
        name, higher_is_better = self.watched
        if not isinstance(score, int | float | None):
            raise ConfigError(
                f"{type(self).__name__} cannot rank {name}: it is no single number.", fix="watch another."
            )
        self.last_step, self.waited = step, self.waited + 1
        if score is None or math.isnan(score):
            return
        if self.best_score is None or (score - self.best_score) * (1 if higher_is_better else -1) > self.min_delta:
            self.best_score, self.best_step, self.waited = score, step, 0

    def sees_anew(self, trainer: Trainer, scores: dict[str, Any]) -> bool:
        """Not if the evaluator was another one, or this step was scored before a failure too."""
        assert self.watched is not None
        if self.watched[0] not in scores or trainer.step == self.last_step:
            return False
        self.see(trainer.step, scores[self.watched[0]])
        return True

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("watched", "best_score", "best_step", "last_step", "waited")}


class EvaluationHook(_Watcher):
    """Evaluates as the evaluators' intervals say, and notes the best step."""

    priority = "LOW"

    def before_run(self, trainer: Trainer) -> None:
        if trainer.evaluations and trainer.evaluations.best:
            self.watch(trainer, Checkpoints(trainer.folder.path).steps())  # only those can still be the best
            trainer.best_step = self.best_step
        else:
            self.watched = None

    def between_steps(self, trainer: Trainer) -> None:
        due = [name for name, scoring in trainer.evaluations.items() if _is_due(scoring.evaluator, trainer)]
        if not due:
            return
        scores = trainer.evaluate(due)
        if trainer.is_finished and (rest := [name for name in trainer.evaluations if name not in due]):
            scores |= trainer.evaluate(rest)  # a hook has just ended the run
        if len(due) == len(trainer.evaluations) or trainer.is_finished:
            trainer.scored_step = trainer.step
        if self.watched and self.sees_anew(trainer, scores):
            trainer.best_step = self.best_step


def _is_due(evaluator: Any, trainer: Trainer) -> bool:
    by_epoch = evaluator.interval and trainer.ends_epoch and trainer.epoch % evaluator.interval == 0
    return bool(by_epoch or trainer.every(evaluator.step_interval) or trainer.is_finished)


class EarlyStopping(_Watcher):
    """Ends the run after `patience` evaluations in a row that do not beat the best by more than `min_delta`.

    `metric` is a score such as "acc", "loss" or "val/acc"; by default the one that picks the best checkpoint.
    """

    def __init__(self, patience: int = 5, metric: str | None = None, min_delta: float = 0.0) -> None:
        super().__init__(metric, min_delta)
        self.patience = patience

    def before_run(self, trainer: Trainer) -> None:
        self.watch(trainer)

    def after_eval_epoch(self, trainer: Trainer, scores: dict[str, Any]) -> None:
        if self.sees_anew(trainer, scores) and self.waited >= self.patience:
            self.on_plateau(
                trainer, f"{self.watched and self.watched[0]} has not improved in {self.waited} evaluations"
            )

    def on_plateau(self, trainer: Trainer, reason: str) -> None:
        trainer.stop(reason)


class ReduceOnPlateau(EarlyStopping):
    """Multiplies `trainer.lr_scale` by `factor`, down to `min_scale`, wherever `EarlyStopping` would end the run."""

    def __init__(
        self,
        patience: int = 2,
        factor: float = 0.1,
        metric: str | None = None,
        min_delta: float = 0.0,
        min_scale: float = 0.0,
    ) -> None:
        if not 0 < factor < 1:
            raise ConfigError(f"a factor of {factor} does not reduce the rate.", fix="give one between 0 and 1.")
        super().__init__(patience, metric, min_delta)
        self.factor, self.min_scale = factor, min_scale

    def on_plateau(self, trainer: Trainer, reason: str) -> None:
        self.waited = 0
        if trainer.lr_scale > self.min_scale:
            trainer.lr_scale = max(trainer.lr_scale * self.factor, self.min_scale)
            trainer.say(f"Scaling the learning rate by {trainer.lr_scale:.3g} from now on: {reason}.")
