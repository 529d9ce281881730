"""Metrics for quantities."""

from __future__ import annotations

from typing import Any

import numpy as np

from .metric import Metric, same_shape


class MAE(Metric):
    """The mean absolute error."""

    higher_is_better = False
    power = 1

    def totals(self, prediction: Any, label: Any) -> Any:
        errors = np.abs(np.subtract(*same_shape(prediction, label), dtype=np.float64)) ** self.power
        return errors.sum(), errors.size


class MSE(MAE):
    """The mean squared error."""

    power = 2


class _ByOutput(Metric):
    """Scores each column of (samples, outputs) and averages them. Any other shape, or a ragged one, is one output."""

    _batches: tuple[Any, ...] = ()

    def clear(self) -> None:
        self._batches = ()

    def update(self, prediction: Any, label: Any) -> None:
        pair = (part.astype(np.float64) for part in same_shape(prediction, label))
        prediction, label = (part if part.ndim == 2 else part.reshape(-1, 1) for part in pair)
        if count := len(label):
            squares = ((prediction - label) ** 2).sum(0)
            self._batches += (np.array([np.full_like(squares, count), label.mean(0), label.var(0), squares]),)

    def eval(self) -> Any:
        is_even = len({batch.shape for batch in self._batches}) == 1
        counts, means, variances, squares = (
            np.stack(self._batches, 1) if is_even else np.hstack(self._batches)[..., None]
        )
        # From each batch's own mean, since a sum of squares loses a small spread around a large value.
        shares, offsets = counts / counts.sum(0), means - means[0]
        variance = (shares * (variances + (offsets - (shares * offsets).sum(0)) ** 2)).sum(0)
        return self.of_outputs(squares.sum(0) / counts.sum(0), variance).mean()

    def of_outputs(self, squared_error: Any, variance: Any) -> Any:
        raise NotImplementedError


class RMSE(_ByOutput):
    """The root of the mean squared error. Several outputs are scored each alone, and averaged."""

    higher_is_better = False

    def of_outputs(self, squared_error: Any, variance: Any) -> Any:
        return np.sqrt(squared_error)


class R2(_ByOutput):
    """The share of the labels' variance that is explained. Several outputs are scored each alone, and averaged."""

    higher_is_better = True

    def of_outputs(self, squared_error: Any, variance: Any) -> Any:
        return 1 - np.divide(squared_error, variance, out=np.sign(squared_error), where=variance > 0)
