"""What every metric shares: adding up over batches, and lining predictions up with labels."""

from __future__ import annotations

from typing import Any, NamedTuple, NoReturn

import numpy as np

from ..config.errors import ConfigError


class Task(NamedTuple):
    """What the data and the loss say about the labels."""

    classes: list[str] | None = None
    ignore_index: int | None = None
    class_axis: int | None = None
    is_multi_label: bool = False
    gives_probabilities: bool = False  # as the network does under nn.BCELoss; otherwise logits


class Metric:
    """Subclass it with `totals`, and with `score` unless that is the first total over the second.

    `totals` gives a batch's counts or sums. They are added up, so the batch size cannot change the score. If a batch
    has labels that the loss ignores, `totals` gets only the others, as (positions, classes) and (positions,); set
    `takes_ignored` to get every batch whole. Set `higher_is_better` for the metric to pick the best checkpoint.
    """

    higher_is_better: bool | None = None
    takes_ignored = False
    task = Task()
    _totals: Any = 0

    def totals(self, prediction: Any, label: Any) -> Any:
        raise NotImplementedError

    def score(self, totals: Any) -> Any:
        return totals[0] / totals[1] if totals[1] else np.nan

    def clear(self) -> None:
        self._totals = 0

    def update(self, *values: Any, **keywords: Any) -> None:
        if not self.takes_ignored and has_ignored(values, self.task):
            rows, keywords = by_position(values, keywords, self.task)
            values = tuple(rows)
        self._totals = self._totals + np.asarray(self.totals(*values, **keywords), np.float64)

    def eval(self) -> Any:
        return self.score(self._totals)

    @property
    def receiver(self) -> Any:
        """The function whose parameters say which keyword routes this metric takes."""
        return self.totals if type(self).update is Metric.update else self.update


def refuse_shapes(prediction: Any, label: Any, fix: str) -> NoReturn:
    raise ConfigError(
        f"a metric cannot compare outputs of shape {prediction.shape} with labels of {label.shape}.", fix=fix
    )


def class_axes(prediction: Any, label: Any, task: Task) -> list[int]:
    """The axes of `prediction` that could hold the classes which `label` numbers."""
    shape = prediction.shape
    axes = [1] if len(shape) == 2 else [task.class_axis] if task.class_axis else [1, -1]
    return [
        axis
        for axis in (sorted({axis % len(shape) for axis in axes}) if len(shape) > 1 else ())
        if label.shape in (shape[:axis] + shape[axis + 1 :], (*shape[:axis], 1, *shape[axis + 1 :]))
    ]


def in_rows(prediction: Any, label: Any, task: Task) -> Any:
    """The prediction as (positions, classes), in the order of `label.ravel()`."""
    axes = class_axes(prediction, label, task)
    if not axes:
        refuse_shapes(prediction, label, "give one label for each row of class scores.")
    if len(axes) > 1 and prediction.shape[1] > 1:
        refuse_shapes(
            prediction, label, "say which axis has the classes: class_axis=1 or -1, on the loss or the metric."
        )
    return np.moveaxis(prediction, axes[0], -1).reshape(-1, prediction.shape[axes[0]])


def same_shape(prediction: Any, label: Any) -> tuple[Any, Any]:
    """Both in one shape. Only a single output, as in (n, 1) against (n,), may be there in one and not the other."""
    for longer, shorter in ((prediction, label), (label, prediction)):
        if longer.shape in (shorter.shape, (*shorter.shape[:1], 1, *shorter.shape[1:]), (*shorter.shape, 1)):
            return prediction.reshape(longer.shape), label.reshape(longer.shape)
    refuse_shapes(prediction, label, "give both the same shape, with their axes in the same order.")


def has_ignored(values: Any, task: Task) -> bool:
    """Whether these are (prediction, label, ...), with a label that the loss ignores."""
    if task.ignore_index is None or len(values) < 2 or values[1].dtype.kind not in "iu":
        return False
    is_paired = values[0].shape == values[1].shape or class_axes(values[0], values[1], task)
    return bool(is_paired and (values[1] == task.ignore_index).any())


def by_position(values: Any, keywords: dict[str, Any], task: Task) -> tuple[list[Any], dict[str, Any]]:
    """A batch with one row for each label that counts. Other arrays of the label's shape follow it."""
    prediction, label, *others = values
    kept = label != task.ignore_index if has_ignored(values, task) else np.ones(label.shape, bool)

    def following(array: Any) -> Any:
        return array[kept] if array.shape == label.shape else array

    rows = prediction[kept] if prediction.shape == label.shape else in_rows(prediction, label, task)[kept.ravel()]
    return [rows, label[kept], *map(following, others)], {key: following(array) for key, array in keywords.items()}
