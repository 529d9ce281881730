"""What to score, by which metrics, and how often."""

from __future__ import annotations

from typing import Any

from ..config.errors import ConfigError, suggest
from ..config.partials import as_object
from ..data.keymap import KeyMapSpec, as_arguments, parse_key_map
from .classification import Accuracy
from .metrics import Metrics

PREDICTION_AND_LABEL = ("pred.pred -> 0", "inputs.label -> 1")
LOSS = "loss"


class Evaluator:
    """Scores `dataset` every `interval` epochs, every `step_interval` steps, and after the last step.

    The checkpoint with the best value of the metric named `best` is kept: by default the first that is known to be
    better high or low. `best` may also be "loss", the training loss on this data, and then no metric is needed.
    Otherwise the default metric is `Accuracy()`.
    """

    def __init__(
        self,
        dataset: Any,
        metrics: Any = None,
        interval: int | None = 1,
        step_interval: int | None = None,
        best: str | None = None,
        higher_is_better: bool | None = None,
        key_map: KeyMapSpec = PREDICTION_AND_LABEL,
    ) -> None:
        self.dataset = as_object(dataset)
        self.metrics = Metrics(metrics) or Metrics(None if best == LOSS else Accuracy())
        self.interval, self.step_interval = interval, step_interval
        ranked = (
            name for name in self.metrics if higher_is_better is not None or self.metrics.direction(name) is not None
        )
        self.best, self.higher_is_better = best or next(ranked, None), higher_is_better
        if best not in (names := [*self.metrics, LOSS]) and best is not None:
            raise ConfigError(f"there is no metric {best!r} to pick the best by.", fix=suggest(best, names))
        if best is not None:
            self.direction(best)
        self.arguments = as_arguments(parse_key_map(key_map))

    def passes_until(self, step: int, epoch: int) -> int:
        """About how often the data has been scored by then, and at least once."""
        return max(1, epoch // (self.interval or epoch + 1), step // (self.step_interval or step + 1))

    def direction(self, name: str) -> bool:
        """Whether a higher value of this score is better."""
        known = self.metrics.direction(name) if name in self.metrics else False
        if name == self.best and self.higher_is_better is not None:
            return self.higher_is_better
        if known is None:
            fix = "pass higher_is_better=True or False to the Evaluator, or set that attribute on the metric."
            raise ConfigError(f"it is not known whether a higher {name} is better.", fix=fix)
        return known
