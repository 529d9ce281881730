"""All the evaluators of a run, for training and for scoring a stored run alike."""

from __future__ import annotations

from typing import Any

from ..backend.cluster import Cluster
from ..config.errors import ConfigError, suggest
from ..evaluate.evaluator import LOSS
from ..evaluate.scoring import Scoring
from ..models.model import Model
from .assembly import Assembly
from .datasets import RunData
from .loss import LossContainer, LossGroup

_NOT_THE_DATA = ("metrics", "interval", "step_interval", "best", "higher_is_better", "batch_size")


class Evaluations(dict[str, Scoring]):
    """By the evaluator's name. A score is called `acc` or, under a named evaluator, `val/acc`."""

    def __init__(
        self, assembly: Assembly, model: Model, data: RunData, losses: dict[str, LossGroup], cluster: Cluster
    ) -> None:
        applying = _of_first_dataset(losses, next(iter(assembly.named("data_train", "dataset1")), ""))
        self._moved, self._same_draws = list[str](), model.randomness.from_the_start
        for name, (evaluator, path) in assembly.evaluators().items():
            self._moved += [name] * assembly.is_overridden(path, apart_from=_NOT_THE_DATA)
            with assembly.blaming(*path):
                loader = data.open_evaluation(name, evaluator.dataset)
                adapt(evaluator.metrics, loader.dataset, data.classes, list(applying.values()))
            self[name] = Scoring(evaluator, loader, model.wrapper, applying, assembly.setting("compile"), cluster)

    @property
    def best(self) -> str | None:
        """The score by which the best checkpoint goes: the first evaluator's."""
        name, scoring = next(iter(self.items()))
        return scoring.evaluator.best and score_name(name, scoring.evaluator.best)

    def try_once(self) -> None:
        for scoring in self.values():
            with self._same_draws():
                scoring.try_once()

    def direction(self, score: str) -> bool:
        """Whether a higher value of this score is better. Whoever asks depends on that score from then on."""
        known = {
            score_name(name, metric): (scoring, metric)
            for name, scoring in self.items()
            for metric in (*scoring.evaluator.metrics, LOSS)
        }
        if score not in known:
            raise ConfigError(
                f"no evaluator gives the score {score!r}.", fix=suggest(score, known) or "set an evaluator."
            )
        scoring, metric = known[score]
        scoring.needs_loss |= metric == LOSS and LOSS not in scoring.evaluator.metrics
        return scoring.evaluator.direction(metric)

    def has_other_data(self, score: str) -> bool:
        """Whether an override has pointed this score's evaluator elsewhere, so that earlier values do not compare."""
        return any(score.startswith(score_name(name, "")) for name in self._moved)

    def score(self, names: Any = None, step: int = 0, epoch: int = 0, **listeners: Any) -> dict[str, Any]:
        """Of these evaluators, by default all. What is compiled follows from `step` and `epoch`, as on a resume."""
        self.try_once()
        scores: dict[str, Any] = {}
        for name in self if names is None else names:
            with self._same_draws():
                own = self[name].score(self[name].evaluator.passes_until(step, epoch), **listeners)
            scores |= {score_name(name, key): value for key, value in own.items()}
        return scores


def score_name(evaluator: str, metric: str) -> str:
    return f"{evaluator}/{metric}" if evaluator else metric


def adapt(metrics: Any, dataset: Any, classes: list[str] | None, losses: list[LossContainer]) -> None:
    """Tell the metrics what the data and the losses know about the labels."""
    known = [loss.class_labels() for loss in losses]
    ignored = {index for index, _ in known} - {None}
    ignored = ignored - {-100} or ignored  # that is only the default
    if len(ignored) > 1 and metrics:
        raise ConfigError(f"the losses ignore different labels, {ignored}.", fix="give them one ignore_index.")
    axis = next((axis for _, axis in known if axis is not None), None)
    metrics.adapt(dataset, classes, next(iter(ignored), None), axis, any(loss.takes_probabilities() for loss in losses))


def _of_first_dataset(losses: dict[str, LossGroup], dataset: str) -> dict[str, LossContainer]:
    """Evaluation data is taken to be of the kind of the first training dataset."""
    found: dict[int, tuple[str, LossContainer]] = {}
    for phase, group in losses.items():
        for name, loss in group.items():
            if dataset in (loss.datasets or [dataset]):
                found.setdefault(id(loss), ("_".join(filter(None, [phase, name if len(group) > 1 else ""])), loss))
    return dict(found.values())
