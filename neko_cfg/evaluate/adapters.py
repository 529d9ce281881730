"""Other libraries' metrics, and plain functions, as metrics. They see all the data at once, so it is held in memory."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from ..config.errors import ConfigError
from .classification import ClassMetric, decisions, log_probabilities
from .metric import Metric, by_position, class_axes, has_ignored, same_shape

# MindSpore's own metrics, by what a higher score means.
_BETTER = "Accuracy BleuScore Dice F1 Fbeta Precision Recall TopKCategoricalAccuracy"
_BETTER += " Top1CategoricalAccuracy Top5CategoricalAccuracy"
_WORSE = "HausdorffDistance Loss MAE MSE MeanSurfaceDistance Perplexity RootMeanSquareDistance"
_MINDSPORE_DIRECTIONS = dict.fromkeys(_BETTER.split(), True) | dict.fromkeys(_WORSE.split(), False)

_PROBABILITY_PARAMETERS = {"y_score", "y_prob", "y_proba", "probabilities"}


class _AllAtOnce(Metric):
    _batches: tuple[tuple[Any, dict[str, Any]], ...] = ()

    def clear(self) -> None:
        self._batches = ()

    def update(self, *values: Any, **keywords: Any) -> None:
        self._batches += ((values, keywords),)

    def joined(self) -> tuple[list[Any], dict[str, Any]]:
        """One batch. It has a row for each label if some are ignored, or if the shapes would not do otherwise."""
        batches: Any = self._batches
        first = batches[0][0]
        is_ragged = len({tuple(part.shape[1:] for part in values) for values, _ in batches}) > 1
        has_classes_last = self.task.class_axis == -1 and len(first) > 1 and class_axes(first[0], first[1], self.task)
        if is_ragged or has_classes_last or any(has_ignored(values, self.task) for values, _ in batches):
            batches = [by_position(values, keywords, self.task) for values, keywords in batches]
        positional = [np.concatenate(parts) for parts in zip(*(values for values, _ in batches), strict=True)]
        return positional, {key: np.concatenate([keywords[key] for _, keywords in batches]) for key in batches[0][1]}


class ForeignMetric(_AllAtOnce):
    """An object with clear, update and eval. Some of MindSpore's keep only their last batch, so each gets just one."""

    def __init__(self, metric: Any) -> None:
        self._metric, kind = metric, type(metric)
        known = _MINDSPORE_DIRECTIONS.get(kind.__name__) if kind.__module__.startswith("mindspore.") else None
        self.higher_is_better = getattr(metric, "higher_is_better", known)

    @property
    def receiver(self) -> Any:
        return self._metric.update

    def eval(self) -> Any:
        values, keywords = self.joined()
        self._metric.clear()
        self._metric.update(*values, **keywords)
        return self._metric.eval()


class FunctionMetric(_AllAtOnce):
    """A function of (labels, predictions), such as scikit-learn's. A bare function among the metrics becomes one.

    `predictions` says what it is given: `classes`, `probabilities` (of yes alone, if there are two classes) or the
    network's `outputs`. By default a classifier gives classes, or probabilities to a parameter that is called
    `y_score`, `y_proba` or `probabilities`; any other network gives its outputs.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        higher_is_better: bool | None = None,
        predictions: Literal["classes", "probabilities", "outputs"] | None = None,
    ) -> None:
        if predictions not in (None, "classes", "probabilities", "outputs"):
            raise ConfigError(f"predictions cannot be {predictions!r}.", fix="use classes, probabilities or outputs.")
        self.function, self.predictions = function, predictions
        inner = function.func if isinstance(function, functools.partial) else function
        self.name = getattr(inner, "__name__", type(inner).__name__).strip("<>")
        self._is_scikit = (getattr(inner, "__module__", None) or "").startswith("sklearn.metrics")
        # scikit-learn documents these endings as its rule.
        known = {"score": True, "loss": False, "error": False}.get(self.name.rpartition("_")[2])
        declared = getattr(inner, "higher_is_better", known if self._is_scikit else None)
        self.higher_is_better = declared if higher_is_better is None else higher_is_better

    @property
    def receiver(self) -> Any:
        return self.function

    def eval(self) -> Any:
        (prediction, label, *others), keywords = self.joined()
        form = self.predictions or self._usual_form(prediction, label)
        if form == "outputs":
            if prediction.size == label.size:  # (n, 1) against (n,) would broadcast
                prediction = same_shape(prediction, label)[0].reshape(label.shape)
            return self.function(label, prediction, *others, **keywords)
        reader = ClassMetric()
        reader.task = self.task
        logits, truth = reader.rows(prediction, label)
        said = decisions(logits, truth).astype(int) if form == "classes" else np.exp(log_probabilities(logits, truth))
        if logits.shape[1] == 1:
            said, truth = said[:, 0], truth[:, 0]
        elif form == "probabilities" and truth.ndim == 1 and logits.shape[1] == 2:
            said = said[:, 1]
        return self.function(truth.astype(int), said, *others, **keywords)

    def _usual_form(self, prediction: Any, label: Any) -> str:
        has_class_scores = prediction.size > label.size and class_axes(prediction, label, self.task)
        if not (self.task.classes or self.task.is_multi_label or has_class_scores):
            return "outputs"
        second = list(inspect.signature(self.function).parameters)[1:2]
        is_log_loss = self._is_scikit and "log_loss" in self.name  # older versions call its probabilities y_pred
        return "probabilities" if is_log_loss or _PROBABILITY_PARAMETERS.intersection(second) else "classes"
