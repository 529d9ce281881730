"""Metrics for classes: of samples, of pixels or of tokens."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..config.errors import ConfigError
from .confusion import confusion_picture
from .metric import Metric, class_axes, in_rows, refuse_shapes, same_shape


class ClassMetric(Metric):
    """Compares logits with classes. What is not given comes from the data and the loss.

    One output, or each output with `multi_label`, says yes above 0. A soft label counts as its likeliest class.
    """

    higher_is_better: bool | None = True
    takes_ignored = True
    multi_label = False
    ignore_index: int | None = None
    class_axis: int | None = None

    def __init__(
        self, multi_label: bool = False, ignore_index: int | None = None, class_axis: int | None = None
    ) -> None:
        self.multi_label, self.ignore_index, self.class_axis = multi_label, ignore_index, class_axis

    def rows(self, prediction: Any, label: Any) -> tuple[Any, Any]:
        """Logits of (positions, classes), with a class for each position; or, for yes and no, a flag for each logit."""
        task = self.task._replace(class_axis=self.class_axis or self.task.class_axis)
        ignored = [index for index in (self.ignore_index, task.ignore_index) if index is not None]
        prediction = as_logits(prediction) if task.gives_probabilities else prediction
        prediction = prediction[:, None] if prediction.ndim == 1 else prediction
        is_multi_label = self.multi_label or task.is_multi_label
        if is_multi_label or (prediction.shape == label.shape and not class_axes(prediction, label, task)):
            logits, truth = (np.moveaxis(part, task.class_axis or 1, -1) for part in same_shape(prediction, label))
            logits, truth = (part.reshape(-1, part.shape[-1]) for part in (logits, truth))
            if not is_multi_label:
                if not np.allclose(truth.sum(1), 1, atol=0.01):
                    refuse_shapes(prediction, label, "the labels are not shares of 1. For flags, say multi_label=True.")
                return logits, truth.argmax(1)
        else:
            logits, truth = in_rows(prediction, label, task), label.reshape(-1, 1)
        if (is_ignored := np.isin(truth, ignored).any(1)).any():
            logits, truth = logits[~is_ignored], truth[~is_ignored]
        is_yes_or_no = is_multi_label or logits.shape[1] == 1
        _require_classes(truth, 2 if is_yes_or_no else logits.shape[1], may_be_soft=is_yes_or_no)
        return logits, truth > 0.5 if is_yes_or_no else truth[:, 0].astype(np.int64)

    def exclusive(self, prediction: Any, label: Any) -> tuple[Any, Any]:
        """As `rows`, with one output taken as the two classes no and yes."""
        logits, truth = self.rows(prediction, label)
        if truth.ndim == 2 and truth.shape[1] > 1:
            raise ConfigError(f"{type(self).__name__} needs one class for each sample.", fix="use F1 or AUROC.")
        return _two_classes(logits, truth)


def as_logits(probabilities: Any) -> Any:
    """The inverse of the sigmoid, kept finite."""
    chances = np.clip(np.asarray(probabilities, np.float64), 1e-15, 1 - 1e-15)
    return np.log(chances) - np.log1p(-chances)


def _require_classes(labels: Any, count: int, may_be_soft: bool) -> None:
    is_wrong = ~((labels >= 0) & (labels <= count - 1))
    if labels.dtype.kind == "f" and not may_be_soft:
        is_wrong |= labels % 1 != 0
    if is_wrong.any():
        problem = f"there is a label {labels[is_wrong][0]}, but the outputs have the classes 0 to {count - 1}."
        raise ConfigError(problem, fix="if it marks what should not count, give it to the loss as ignore_index.")


def _two_classes(logits: Any, truth: Any) -> tuple[Any, Any]:
    if logits.shape[1] > 1:
        return logits, truth
    return np.hstack([np.zeros_like(logits), logits]), truth[:, 0].astype(np.int64)


def decisions(logits: Any, truth: Any) -> Any:
    """What the logits say, in the form of `truth`."""
    return logits > 0 if truth.ndim == 2 else logits.argmax(1)


def log_probabilities(logits: Any, truth: Any) -> Any:
    logits = logits.astype(np.float64)
    if truth.ndim == 2:
        return -np.logaddexp(0, -logits)
    logits -= logits.max(1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(1, keepdims=True))


def _overlaps(logits: Any, truth: Any) -> Any:
    """For each class: how often it is both said and true, and how often said plus how often true."""
    said = decisions(logits, truth)
    if truth.ndim == 2:
        return (said & truth).sum(0), said.sum(0) + truth.sum(0)
    hits, *sizes = (np.bincount(part, minlength=logits.shape[1]) for part in (truth[said == truth], said, truth))
    return hits, sum(sizes)


class Accuracy(ClassMetric):
    """The share of right classes."""

    def totals(self, prediction: Any, label: Any) -> Any:
        logits, truth = self.rows(prediction, label)
        return (decisions(logits, truth) == truth).sum(), truth.size


class TopKAccuracy(ClassMetric):
    """The share of labels that are among the `k` likeliest classes."""

    def __init__(self, k: int = 5, ignore_index: int | None = None, class_axis: int | None = None) -> None:
        super().__init__(False, ignore_index, class_axis)
        self.k = k

    def totals(self, prediction: Any, label: Any) -> Any:
        logits, truth = self.exclusive(prediction, label)
        return (np.argsort(-logits, axis=1, kind="stable")[:, : self.k] == truth[:, None]).sum(), len(truth)


class F1(ClassMetric):
    """`macro` averages the classes that occur or are predicted; `micro` pools them. One output scores its yes alone."""

    def __init__(
        self,
        average: str = "macro",
        multi_label: bool = False,
        ignore_index: int | None = None,
        class_axis: int | None = None,
    ) -> None:
        if average not in ("macro", "micro"):
            raise ConfigError(f"F1 has no average {average!r}.", fix="use 'macro' or 'micro'.")
        super().__init__(multi_label, ignore_index, class_axis)
        self.average = average

    def totals(self, prediction: Any, label: Any) -> Any:
        return _overlaps(*self.rows(prediction, label))

    def score(self, totals: Any) -> Any:
        hits, sizes = totals[:, totals[1] > 0] if self.average == "macro" else totals.sum(1, keepdims=True)
        return (2 * hits / sizes).mean() if sizes.any() else 0.0


class MeanIoU(ClassMetric):
    """Intersection over union, over all the data, averaged over the classes that occur or are predicted."""

    def totals(self, prediction: Any, label: Any) -> Any:
        return _overlaps(*_two_classes(*self.rows(prediction, label)))

    def score(self, totals: Any) -> Any:
        hits, sizes = totals[:, totals[1] > 0]
        return (hits / (sizes - hits)).mean() if sizes.any() else np.nan


class Perplexity(ClassMetric):
    """e to the mean cross-entropy of the labels that count."""

    higher_is_better = False

    def totals(self, prediction: Any, label: Any) -> Any:
        logits, truth = self.exclusive(prediction, label)
        # In the logits' own type: a vocabulary's worth of doubles for each token is slow and large.
        shifted = np.subtract(logits, logits.max(1, keepdims=True), dtype=np.promote_types(logits.dtype, np.float32))
        chosen = shifted[np.arange(len(truth)), truth]
        return (np.log(np.exp(shifted, out=shifted).sum(1, dtype=np.float64)) - chosen).sum(), len(truth)

    def score(self, totals: Any) -> Any:
        with np.errstate(over="ignore"):
            return np.exp(super().score(totals))


class AUROC(ClassMetric):
    """The area under the ROC curve: of each class against the rest, averaged over the classes that have both.

    It holds all scores in memory.
    """

    _batches: tuple[tuple[Any, Any], ...] = ()

    def clear(self) -> None:
        self._batches = ()

    def update(self, prediction: Any, label: Any) -> None:
        self._batches += (self.rows(prediction, label),)

    def eval(self) -> Any:
        logits, truth = map(np.concatenate, zip(*self._batches, strict=True))
        if logits.shape[1] == 2 and truth.ndim == 1:  # sure predictions would tie as probabilities
            logits, truth = np.diff(logits.astype(np.float64)), truth[:, None] == 1
        elif truth.ndim == 1:
            logits, truth = log_probabilities(logits, truth), truth[:, None] == np.arange(logits.shape[1])
        areas = [_area(*pair) for pair in zip(logits.T, truth.T, strict=True) if 0 < pair[1].sum() < len(truth)]
        return np.mean(areas) if areas and not np.isnan(logits).any() else np.nan


def _area(scores: Any, is_true: Any) -> float:
    """The chance that a true sample scores above a false one, with a tie as half."""
    others = np.sort(scores[~is_true])
    below = sum(np.searchsorted(others, scores[is_true], side).sum() for side in ("left", "right"))
    return float(below / 2 / len(others) / is_true.sum())


class ConfusionMatrix(ClassMetric):
    """A picture of how often each class (a row) was taken for each class (a column). `counts` has the numbers."""

    higher_is_better = None

    def totals(self, prediction: Any, label: Any) -> Any:
        logits, truth = self.exclusive(prediction, label)
        count = logits.shape[1]
        return np.bincount(truth * count + logits.argmax(1), minlength=count**2).reshape(count, count)

    @property
    def counts(self) -> Any:
        return np.asarray(self._totals, np.int64)

    def score(self, totals: Any) -> Any:
        names = self.task.classes or []
        return confusion_picture(self.counts, [*names, *map(str, range(len(names), len(totals)))][: len(totals)])
