"""Metrics that add up counts, so that the batch size cannot change them."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..config.errors import ConfigError


class Metric:
    """Subclass it with `totals`, and with `score` unless that is the first total over the second."""

    higher_is_better = True
    _totals: Any = 0

    def totals(self, prediction: Any, label: Any) -> Any:
        raise NotImplementedError

    def score(self, totals: Any) -> Any:
        return totals[0] / totals[1]

    def clear(self) -> None:
        self._totals = 0

    def update(self, *values: Any) -> None:
        self._totals = self._totals + np.asarray(self.totals(*values), np.float64)

    def eval(self) -> Any:
        return self.score(self._totals)


def _class_indices(scores: Any, label: Any) -> Any:
    """Soft and one-hot labels count as their likeliest class."""
    return label.argmax(1) if label.shape == scores.shape else label.reshape(scores.shape[:1] + scores.shape[2:])


def _is_yes_or_no(scores: Any, multi_label: bool) -> bool:
    return multi_label or scores.ndim == 1 or scores.shape[1] == 1


def _by_class(values: Any) -> Any:
    return values[:, None] if values.ndim == 1 else np.moveaxis(values, 1, -1).reshape(-1, values.shape[1])


class Accuracy(Metric):
    """The share of right classes. One output, or each with `multi_label`, is a logit that says yes above 0."""

    def __init__(self, multi_label: bool = False) -> None:
        self.multi_label = multi_label

    def totals(self, prediction: Any, label: Any) -> Any:
        if _is_yes_or_no(prediction, self.multi_label):
            right = (prediction > 0) == (label.reshape(prediction.shape) > 0.5)
        else:
            right = prediction.argmax(1) == _class_indices(prediction, label)
        return right.sum(), right.size


class TopKAccuracy(Metric):
    def __init__(self, k: int = 5) -> None:
        self.k = k

    def totals(self, prediction: Any, label: Any) -> Any:
        best = np.argsort(-prediction, axis=1, kind="stable")[:, : self.k]
        right = (best == _class_indices(prediction, label)[:, None]).any(1)
        return right.sum(), right.size


class F1(Metric):
    """`macro` averages the classes that occur or are predicted; `micro` pools them. One output scores its yes alone."""

    def __init__(self, average: str = "macro", multi_label: bool = False) -> None:
        if average not in ("macro", "micro"):
            raise ConfigError(f"F1 has no average {average!r}.", fix="use 'macro' or 'micro'.")
        self.average, self.multi_label = average, multi_label

    def totals(self, prediction: Any, label: Any) -> Any:
        if _is_yes_or_no(prediction, self.multi_label):
            said, true = _by_class(prediction) > 0, _by_class(label.reshape(prediction.shape)) > 0.5
        else:
            classes = np.arange(prediction.shape[1])
            said, true = (
                indices.reshape(-1, 1) == classes
                for indices in (prediction.argmax(1), _class_indices(prediction, label))
            )
        return 2 * (said & true).sum(0), said.sum(0) + true.sum(0)

    def score(self, totals: Any) -> Any:
        hits, chances = totals[:, totals[1] > 0] if self.average == "macro" else totals.sum(1, keepdims=True)
        return (hits / chances).mean() if chances.any() else 0.0


class MAE(Metric):
    higher_is_better = False
    power = 1

    def totals(self, prediction: Any, label: Any) -> Any:
        errors = np.abs(prediction.astype(np.float64) - label.reshape(prediction.shape)) ** self.power
        return errors.sum(), errors.size


class MSE(MAE):
    power = 2


class _AllAtOnce:
    """Some of MindSpore's metrics keep only their last batch, or average over batches. They get one batch."""

    def __init__(self, metric: Any) -> None:
        self._metric = metric
        self._batches: list[tuple[Any, ...]] = []
        is_error = any(word in type(metric).__name__ for word in ("Loss", "MAE", "MSE", "Distance", "Perplexity"))
        self.higher_is_better = getattr(metric, "higher_is_better", not is_error)

    def clear(self) -> None:
        self._batches = []

    def update(self, *values: Any) -> None:
        self._batches.append(values)

    def eval(self) -> Any:
        self._metric.clear()
        self._metric.update(*map(np.concatenate, zip(*self._batches, strict=True)))
        return self._metric.eval()


class Metrics(dict[str, Any]):
    """Metrics by name, from one, a list or a dict of them."""

    def __init__(self, given: Any) -> None:
        listed = given if isinstance(given, (list, tuple)) else [given]
        for name, metric in given.items() if isinstance(given, Mapping) else ((None, metric) for metric in listed):
            metric = metric() if isinstance(metric, (functools.partial, type)) else metric
            if metric is None:
                continue
            if not all(hasattr(metric, method) for method in ("clear", "update", "eval")):
                raise ConfigError(
                    f"{metric!r} is not a metric.", fix="give one with clear, update and eval, such as Accuracy()."
                )
            name = name or type(metric).__name__.lower().replace("accuracy", "acc")
            if name in self:
                raise ConfigError(f"two metrics are both called {name!r}.", fix="name them: dict(top1=..., top5=...).")
            self[name] = metric if isinstance(metric, Metric) else _AllAtOnce(metric)

    def suit(self, dataset: Any) -> None:
        for metric in self.values():
            if getattr(dataset, "is_multi_label", False) and hasattr(metric, "multi_label"):
                metric.multi_label = True

    def score(self, batches: Any) -> dict[str, Any]:
        """Each metric over batches of (prediction, label, ...), as plain numbers or lists."""
        for metric in self.values():
            metric.clear()
        for values in batches:
            for metric in self.values():
                metric.update(*values)
        return {name: as_plain(metric.eval()) for name, metric in self.items()}


def as_plain(value: Any) -> Any:
    """Python numbers and lists, from arrays and tensors."""
    if isinstance(value, (list, tuple)):
        return [as_plain(part) for part in value]
    return np.asarray(value.asnumpy() if hasattr(value, "asnumpy") else value).tolist()
