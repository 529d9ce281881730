"""Losses, and containers that say what each one reads and how much it counts."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import mindspore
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
        self.datasets = (datasets,) if isinstance(datasets, str) else tuple(datasets or ())

    def construct(self, outputs: Any, batch: Any) -> Any:
        value = call_with(self.loss, {"pred": outputs, "inputs": batch}, self.arguments)
        value = value.mean() if value.ndim else value
        return value if self.weight == 1 else value * self.weight


class LossGroup(dict[str, LossContainer]):
    """Losses that are added up and logged by name. Each is a `LossContainer`, a bare loss or another group."""

    def __init__(self, *unnamed: Any, **named: Any) -> None:
        for name, loss in [*enumerate(unnamed), *named.items()]:
            if isinstance(loss, (Mapping, list, tuple)):
                inner = LossGroup(**loss) if isinstance(loss, Mapping) else LossGroup(*loss)
                self.update({key if type(name) is int else f"{name}_{key}": part for key, part in inner.items()})
            elif isinstance(loss, functools.partial) and loss.func in (LossContainer, LossGroup):
                self.update(LossGroup(**{str(name): loss()}))
            elif loss is not None:
                self[str(name)] = loss if isinstance(loss, LossContainer) else LossContainer(loss)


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
        classes = logits.shape[-1]
        shares = label if label.shape == logits.shape else self.one_hot(label.reshape(-1), classes, self.on, self.off)
        if self.label_smoothing:
            shares = shares * (1 - self.label_smoothing) + self.label_smoothing / classes
        return self.fused(logits, shares.astype(logits.dtype))[0].mean()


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
