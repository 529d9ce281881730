"""Running a network over a dataset, once for each sample."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..backend.compiled import Compiled
from ..config.errors import ConfigError, suggest
from ..data.collate import for_network
from ..data.keymap import KeyMapSpec, as_arguments, parse_key_map, pick
from ..data.loader import Batch
from .metrics import Accuracy, Metrics

PREDICTION_AND_LABEL = ("pred.pred -> 0", "inputs.label -> 1")


class Evaluator:
    """Scores `dataset` every `interval` epochs, every `step_interval` steps, and after the last step.

    The checkpoint with the best value of the metric named `best` (by default the first) is kept.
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
        self.dataset = dataset() if isinstance(dataset, functools.partial) else dataset
        self.metrics = Metrics(metrics) or Metrics(Accuracy())
        self.interval, self.step_interval = interval, step_interval
        self.best = best or next(iter(self.metrics))
        if self.best not in self.metrics:
            raise ConfigError(f"there is no metric {best!r} to pick the best by.", fix=suggest(best, self.metrics))
        self.higher_is_better = (
            self.metrics[self.best].higher_is_better if higher_is_better is None else higher_is_better
        )
        self.sources = as_arguments(parse_key_map(key_map))[0]


class Inference:
    """A wrapper's forward pass, apart from the training step, since compiling fixes the mode."""

    def __init__(self, wrapper: Any, sources: Any, on_eager: Callable[[str], None], compile: bool = True) -> None:
        def forward(batches: Any) -> Any:
            values = {"pred": wrapper(batches[0]), "inputs": batches[0]}
            return [pick(values, steps) for steps in sources]

        self._wrapper, self._forward = wrapper, Compiled(forward, on_eager, compile)
        self._rows = 0

    def over(self, batches: Iterator[Batch]) -> Iterator[list[Any]]:
        """For each batch, the arrays that `sources` name."""
        self._wrapper.set_train(False)
        for batch in batches:
            arrays = for_network(batch.data)
            rows = len(next(iter(arrays.values())))
            self._rows = max(self._rows, rows)
            if rows < self._rows:  # repeating samples is quicker than compiling for another shape
                arrays = {key: array[np.arange(self._rows) % rows] for key, array in arrays.items()}
            yield [self._unpadded(value.asnumpy(), batch.size) for value in self._forward([arrays])]

    def _unpadded(self, values: Any, samples: int) -> Any:
        """A sample may have several rows, as when its tokens are flattened."""
        if not values.ndim or len(values) % self._rows:
            problem = f"an output of shape {values.shape} has no rows for each of the {self._rows} samples."
            raise ConfigError(problem, fix="put the batch on its first axis.")
        return values[: samples * len(values) // self._rows].copy()
