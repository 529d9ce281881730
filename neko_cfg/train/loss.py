"""Losses, and containers that say what each one reads and how much it counts."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import mindspore
import numpy as np
from mindspore import nn, ops

from ..config.errors import ConfigError
from ..data.keymap import KeyMapSpec, as_arguments, call_with, parse_key_map
from ..evaluate.evaluator import PREDICTION_AND_LABEL

__all__ = ["CrossEntropyLoss", "DistillationLoss", "LossContainer", "LossGroup", "PseudoLabelLoss", "SoftCELoss"]


class LossContainer(nn.Cell):
    """`key_map` picks the loss's arguments from `pred`, the wrapper's outputs, and `inputs`, the batch.

    With `datasets`, the loss applies only to those entries of `data_train`.
    """

    def __init__(
        self,
        loss: Any,
        weight: float = 1.0,
        key_map: KeyMapSpec = PREDICTION_AND_LABEL,
        datasets: str | Sequence[str] | None = None,
    ) -> None:
        super().__init__()
        self.loss = loss() if isinstance(loss, (functools.partial, type)) and not getattr(loss, "args", 0) else loss
        if not callable(self.loss):
            raise ConfigError(f"{loss!r} is not a loss.", fix="give a cell or a function, such as CrossEntropyLoss().")
        self.weight, self.arguments = weight, as_arguments(parse_key_map(key_map))
        self.is_stock = type(self.loss).__module__.startswith("mindspore.nn.") and len(self.arguments[0]) == 2
        self.datasets = (datasets,) if isinstance(datasets, str) else tuple(datasets or ())

    def construct(self, outputs: Any, batch: Any) -> Any:
        loss = self.fitted if self.is_stock else self.loss
        value = call_with(loss, {"pred": outputs, "inputs": batch}, self.arguments)
        value = value.mean() if value.ndim else value
        return value if self.weight == 1 else value * self.weight

    def fitted(self, prediction: Any, label: Any, **keywords: Any) -> Any:
        """MindSpore's losses would broadcast (n, 1) against (n,), and refuse whole numbers as targets."""
        if label.size == prediction.size and label.ndim > 0:
            label = label.reshape(prediction.shape).astype(prediction.dtype)
        return self.loss(prediction, label, **keywords)


class LossGroup(dict[str, LossContainer]):
    """Losses that are added up and logged by name. Each is a `LossContainer`, a bare loss or another group."""

    def __init__(self, *unnamed: Any, **named: Any) -> None:
        for name, loss in [*enumerate(unnamed), *named.items()]:
            loss = loss() if isinstance(loss, functools.partial) and loss.func in (LossContainer, LossGroup) else loss
            if isinstance(loss, (Mapping, list, tuple)):
                inner = LossGroup(**loss) if isinstance(loss, Mapping) else LossGroup(*loss)
                prefix = "" if len(unnamed) == 1 and not named else f"{name}_"
                self.update({prefix + key: part for key, part in inner.items()})
            elif loss is not None:
                self[str(name)] = loss if isinstance(loss, LossContainer) else LossContainer(loss)


@ops.constexpr(check=False)
def _require_class_scores(shape: tuple[int, ...]) -> bool:
    if len(shape) != 2 or shape[1] < 2:
        fix = "for one output use nn.BCEWithLogitsLoss() or nn.MSELoss(); for more axes, nn.CrossEntropyLoss()."
        raise ConfigError(f"CrossEntropyLoss needs logits of (samples, 2 or more classes), not {shape}.", fix=fix)
    return True


class CrossEntropyLoss(nn.Cell):
    """For logits of (samples, classes), and labels that are class indices or shares of each class.

    It uses the fused kernel's dense form: several times faster than `nn.CrossEntropyLoss`, and finite at any logit.
    """

    def __init__(self, label_smoothing: float = 0.0) -> None:
        super().__init__()
        self.label_smoothing = label_smoothing
        self.fused = ops.SoftmaxCrossEntropyWithLogits()
        self.one_hot = ops.OneHot()
        self.on, self.off = mindspore.Tensor(1, mindspore.float32), mindspore.Tensor(0, mindspore.float32)

    def construct(self, logits: Any, label: Any) -> Any:
        _require_class_scores(logits.shape)
        classes = logits.shape[-1]
        shares = label if label.shape == logits.shape else self.one_hot(label.reshape(-1), classes, self.on, self.off)
        shares = shares / shares.sum(-1, keepdims=True)  # NaN for a label that is no class; see `check`
        if self.label_smoothing:
            shares = shares * (1 - self.label_smoothing) + self.label_smoothing / classes
        return self.fused(logits, shares.astype(logits.dtype))[0].mean()

    def check(self, logits: Any, label: Any) -> None:
        classes = logits.shape[-1]
        if (
            isinstance(label, np.ndarray)
            and label.shape != logits.shape
            and not 0 <= label.min() <= label.max() < classes
        ):
            problem = f"the labels run from {label.min()} to {label.max()}, but the network has {classes} outputs."
            raise ConfigError(problem, fix="give it one for each class, and count labels from 0.")


class SoftCELoss(CrossEntropyLoss):
    """Cross-entropy with soft labels, such as `MixUPHandler` gives."""


class DistillationLoss(nn.Cell):
    """The divergence of the student's softened distribution from the teacher's (Hinton et al., 2015)."""

    def __init__(self, temperature: float = 4.0) -> None:
        super().__init__()
        self.temperature = temperature

    def construct(self, student: Any, teacher: Any) -> Any:
        wanted, given = ops.log_softmax(teacher / self.temperature), ops.log_softmax(student / self.temperature)
        return (wanted.exp() * (wanted - given)).sum(-1).mean() * self.temperature**2


class PseudoLabelLoss(CrossEntropyLoss):
    """Cross-entropy with the teacher's class, on the samples where it is at least `threshold` sure."""

    def __init__(self, threshold: float = 0.9) -> None:
        super().__init__()
        self.threshold = threshold

    def construct(self, logits: Any, label: Any) -> Any:
        is_sure = ops.amax(ops.softmax(label), -1) >= self.threshold
        shares = self.one_hot(label.argmax(-1), logits.shape[-1], self.on, self.off)
        return (self.fused(logits, shares)[0] * is_sure.astype(logits.dtype)).mean()
