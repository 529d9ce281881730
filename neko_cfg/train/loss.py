"""Losses, and containers that say what each one reads and how much it counts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import mindspore
import numpy as np
from mindspore import nn, ops

from ..backend.losses import adapted, cross_entropies, is_sum, setting, stock_name
from ..backend.tensors import Unowned
from ..config.errors import ConfigError
from ..config.partials import as_object
from ..config.signatures import parameters_of
from ..data.keymap import KeyMapSpec, as_arguments, call_with, parse_key_map, pick
from ..evaluate.evaluator import PREDICTION_AND_LABEL

__all__ = ["CrossEntropyLoss", "DistillationLoss", "LossContainer", "LossGroup", "PseudoLabelLoss", "SoftCELoss"]

_TINY = 1e-12  # stands in for a count of 0, whose sum is 0 too


class LossContainer(nn.Cell):
    """`key_map` picks the loss's arguments from `pred`, the wrapper's outputs, and `inputs`, the batch.

    With `datasets`, the loss applies only to those entries of `data_train`. A loss gives a mean over the batch's
    samples or, if it is a mean over something else, such as tokens, the pair (sum, count).
    """

    def __init__(
        self,
        loss: Any,
        weight: float = 1.0,
        key_map: KeyMapSpec = PREDICTION_AND_LABEL,
        datasets: str | Sequence[str] | None = None,
    ) -> None:
        super().__init__()
        self.loss = as_object(loss)
        if not callable(self.loss):
            raise ConfigError(f"{loss!r} is not a loss.", fix="give a cell or a function, such as CrossEntropyLoss().")
        self.weight, self.arguments = weight, _by_position(self.loss, *as_arguments(parse_key_map(key_map)))
        self.datasets = (datasets,) if isinstance(datasets, str) else tuple(datasets or ())
        positional, keywords = self.arguments
        self.adapted = Unowned(adapted(self.loss) if len(positional) >= 2 else self.loss)
        self.is_sum = is_sum(self.loss)
        routes = positional + tuple(steps for steps, _ in keywords)
        is_adapted = self.adapted.value is not self.loss
        self.has_total = len(routes) == 2 and is_adapted and hasattr(self.adapted.value, "total")
        is_counted = self.has_total or (len(routes) == 2 and isinstance(self.loss, CrossEntropyLoss))
        self.label = routes[1] if is_counted else None  # where the labels are, if the loss's mean is over those

    def construct(self, outputs: Any, batch: Any) -> Any:
        value = call_with(self.adapted.value, {"pred": outputs, "inputs": batch}, self.arguments)
        if isinstance(value, (tuple, list)):
            total, count = _sum_and_count(value)
            value = total / ops.maximum(count, _TINY)
        return weighted(_as_scalar(value), self.weight)

    def tally(self, outputs: Any, batch: Any) -> Any:
        """What adds up over batches: (sum, count) where the loss has a count of its own, and else (value,)."""
        values = {"pred": outputs, "inputs": batch}
        loss = self.adapted.value
        value = call_with(loss.total if self.has_total else loss, values, self.arguments)
        if isinstance(value, (tuple, list)):
            total, count = _sum_and_count(value)
            return weighted(total, self.weight), count
        if self.label is None:
            return (weighted(_as_scalar(value), self.weight),)
        count = self.count(values)
        return weighted(_as_scalar(value) if self.has_total else _as_scalar(value) * count, self.weight), count

    def count(self, values: Any) -> Any:
        return self.adapted.value.count(pick(values, self.label))  # type: ignore[arg-type]

    def may_give_pair(self) -> bool:
        return self.label is None and not stock_name(self.loss)

    def takes_probabilities(self) -> bool:
        """Whether the network's `pred` is known to be chances, and not logits."""
        is_binary = stock_name(self.loss) in ("BCELoss", "binary_cross_entropy")
        return is_binary and self.arguments[0][:1] == (("pred", "pred"),)

    def class_labels(self) -> tuple[int | None, int | None]:
        """The label that the loss ignores, and the axis on which it has the classes, where those are known."""
        is_stock = stock_name(self.loss) in ("CrossEntropyLoss", "NLLLoss", "cross_entropy", "nll_loss")
        return setting(self.loss, "ignore_index"), 1 if is_stock else getattr(self.loss, "class_axis", None)


def _by_position(loss: Any, positional: tuple[Any, ...], keywords: tuple[Any, ...]) -> tuple[Any, Any]:
    """A known loss gets its prediction and its label by position, however the key map names them."""
    is_known = stock_name(loss) or isinstance(loss, CrossEntropyLoss)
    names = parameters_of(getattr(loss, "construct", loss)).positional[:2] if is_known else ()
    by_name = {name: steps for steps, name in keywords}
    while len(positional) < len(names) and names[len(positional)] in by_name:
        positional += (by_name.pop(names[len(positional)]),)
    return positional, tuple((steps, name) for name, steps in by_name.items())


def weighted(value: Any, weight: Any) -> Any:
    """A weight that a hook changes reaches the compiled step as a tensor."""
    return value if isinstance(weight, (int, float)) and weight == 1 else value * weight


def _as_scalar(value: Any) -> Any:
    return (value.mean() if value.ndim else value).astype(mindspore.float32)


def _sum_and_count(pair: Any) -> Any:
    total, count = pair
    count = mindspore.Tensor(count) if isinstance(count, (int, float)) else ops.stop_gradient(count).sum()
    return total.sum().astype(mindspore.float32), count.astype(mindspore.float32)


class LossGroup(dict[str, LossContainer]):
    """Losses that are added up and logged by name. Each is a `LossContainer`, a bare loss or another group."""

    def __init__(self, *unnamed: Any, **named: Any) -> None:
        for name, loss in [*enumerate(unnamed), *named.items()]:
            loss = as_object(loss)
            if isinstance(loss, (Mapping, list, tuple)):
                inner = LossGroup(**loss) if isinstance(loss, Mapping) else LossGroup(*loss)
                prefix = "" if len(unnamed) == 1 and not named else f"{name}_"
                for key, part in inner.items():
                    self._add(prefix + key, part)
            elif loss is not None:
                self._add(str(name), loss if isinstance(loss, LossContainer) else LossContainer(loss))

    def _add(self, name: str, loss: LossContainer) -> None:
        if name in self:
            raise ConfigError(f"two losses would both be logged as {name!r}.", fix="rename one of them.")
        self[name] = loss


@ops.constexpr(check=False)
def _class_axis(logits: tuple[int, ...], label: tuple[int, ...], given: int | None) -> int:
    """The one axis of the logits that can hold the classes."""
    if len(logits) < 2 or (len(logits) == 2 and logits[1] < 2):
        fix = "for one output use nn.BCEWithLogitsLoss() or nn.MSELoss()."
        raise ConfigError(f"this loss needs logits of 2 or more classes, not the shape {logits}.", fix=fix)
    axes = {axis % len(logits) for axis in ((1, -1) if given is None else (given,))}
    label = label[:1] if len(logits) == 2 and label[1:] == (1,) else label
    fitting = [axis for axis in axes if label in (logits, logits[:axis] + logits[axis + 1 :])]
    if len(fitting) == 1:
        return fitting[0]
    problem = f"the loss cannot tell which axis of the logits {logits} has the classes, for labels {label}."
    fix = "pass class_axis=-1 for (batch, time, classes), or class_axis=1 for (batch, classes, height, width)."
    raise ConfigError(problem, fix=fix if fitting else "the labels must have the logits' shape, less that axis.")


class CrossEntropyLoss(nn.Cell):
    """For logits, and labels that are class indices or shares of each class. It is a mean over the labels that count.

    Logits are (samples, classes), (batch, time, classes) or (batch, classes, height, width). Give `class_axis` where
    the shapes could leave that open. Labels equal to `ignore_index` do not count. It is several times faster than
    `nn.CrossEntropyLoss`, and finite at any finite logit.
    """

    def __init__(self, label_smoothing: float = 0.0, ignore_index: int = -100, class_axis: int | None = None) -> None:
        super().__init__()
        self.label_smoothing, self.ignore_index, self.class_axis = label_smoothing, ignore_index, class_axis
        self.one_hot = ops.OneHot()
        self.on, self.off = mindspore.Tensor(1, mindspore.float32), mindspore.Tensor(0, mindspore.float32)

    def construct(self, logits: Any, label: Any) -> Any:
        axis = _class_axis(logits.shape, label.shape, self.class_axis)
        rows, classes = _as_rows(logits, axis), logits.shape[axis]
        if label.shape == logits.shape:
            shares = _as_rows(label, axis)
            return self._losses(rows, shares / shares.sum(-1, keepdims=True)).mean()
        indices = label.reshape(-1)
        is_counted = (indices != self.ignore_index).astype(mindspore.float32)
        # Both factors are exactly 1 where nothing is ignored. For a label that is no class, one is NaN; see `check`.
        is_valid = ops.logical_and(indices >= 0, indices < classes).astype(mindspore.float32)
        factors = is_counted / (is_valid + (1 - is_counted)) * (indices.size / ops.maximum(is_counted.sum(), 1))
        return (self._losses(rows, self.one_hot(indices, classes, self.on, self.off)) * factors).mean()

    def _losses(self, rows: Any, shares: Any) -> Any:
        if self.label_smoothing:
            shares = shares * (1 - self.label_smoothing) + self.label_smoothing / rows.shape[1]
        return cross_entropies(rows, shares.astype(rows.dtype))

    def count(self, label: Any) -> Any:
        """What the mean is over, up to a factor that is the same for every batch."""
        if ops.is_floating_point(label):
            return mindspore.Tensor(label.size, mindspore.float32)
        return (label != self.ignore_index).astype(mindspore.float32).sum()

    def check(self, logits: Any, label: Any) -> None:
        if not isinstance(label, np.ndarray) or label.shape == logits.shape:
            return
        classes = logits.shape[_class_axis(logits.shape, label.shape, self.class_axis)]
        counted = label[label != self.ignore_index]
        if counted.size and not 0 <= counted.min() <= counted.max() < classes:
            problem = f"the labels run from {counted.min()} to {counted.max()}, but the network has {classes} outputs."
            raise ConfigError(problem, fix="give it one for each class, count labels from 0, or set ignore_index.")


def _as_rows(values: Any, axis: int) -> Any:
    classes = values.shape[axis]
    if values.ndim == 2:
        return values
    return (values if axis == values.ndim - 1 else ops.movedim(values, axis, -1)).reshape(-1, classes)


class SoftCELoss(CrossEntropyLoss):
    """Cross-entropy with soft labels, such as `MixUPHandler` gives."""


class DistillationLoss(nn.Cell):
    """The divergence of the student's softened distribution from the teacher's (Hinton et al., 2015)."""

    def __init__(self, temperature: float = 4.0, class_axis: int | None = None) -> None:
        super().__init__()
        self.temperature, self.class_axis = temperature, class_axis

    def construct(self, student: Any, teacher: Any) -> Any:
        axis = _class_axis(student.shape, teacher.shape, self.class_axis)
        student, teacher = _as_rows(student, axis), _as_rows(teacher, axis)
        wanted, given = ops.log_softmax(teacher / self.temperature), ops.log_softmax(student / self.temperature)
        return (wanted.exp() * (wanted - given)).sum(-1).mean() * self.temperature**2


class PseudoLabelLoss(CrossEntropyLoss):
    """Cross-entropy with the teacher's class, on the samples where it is at least `threshold` sure."""

    def __init__(self, threshold: float = 0.9, class_axis: int | None = None) -> None:
        super().__init__(class_axis=class_axis)
        self.threshold = threshold

    def construct(self, logits: Any, label: Any) -> Any:
        axis = _class_axis(logits.shape, label.shape, self.class_axis)
        logits, label = _as_rows(logits, axis), _as_rows(label, axis)
        is_sure = ops.amax(ops.softmax(label), -1) >= self.threshold
        shares = self.one_hot(label.argmax(-1), logits.shape[-1], self.on, self.off)
        return (cross_entropies(logits, shares) * is_sure.astype(logits.dtype)).mean()
