"""What MindSpore's own losses leave unsaid: what they average over, and which shapes they would broadcast."""

from __future__ import annotations

import functools
from typing import Any

import mindspore
from mindspore import nn, ops

from ..config.errors import ConfigError
from ..config.signatures import signature_of

# These compare a prediction with a target element by element.
_ELEMENTWISE = {
    *("BCELoss", "BCEWithLogitsLoss", "GaussianNLLLoss", "HingeEmbeddingLoss", "HuberLoss", "KLDivLoss", "L1Loss"),
    *("MAELoss", "MSELoss", "MultiLabelSoftMarginLoss", "PoissonNLLLoss", "RMSELoss", "SmoothL1Loss", "SoftMarginLoss"),
    *("binary_cross_entropy", "binary_cross_entropy_with_logits", "hinge_embedding_loss", "huber_loss", "kl_div"),
    *("l1_loss", "mse_loss", "multilabel_soft_margin_loss", "smooth_l1_loss", "soft_margin_loss"),
}
# These take a mean over the labels that are not ignored, each weighted by its class.
_BY_CLASS = {"CrossEntropyLoss": "cross_entropy", "NLLLoss": "nll_loss"}
_BY_CLASS |= {name: name for name in _BY_CLASS.values()}
_fused_cross_entropy = ops.SoftmaxCrossEntropyWithLogits()  # its dense form; the sparse one overflows


def cross_entropies(rows: Any, shares: Any) -> Any:
    """For each row of logits, against that row's shares of the classes."""
    return _fused_cross_entropy(rows, shares)[0]


def stock_name(loss: Any) -> str:
    """The name of the MindSpore loss that this is; empty for any other. A subclass counts if it computes the same."""
    maker = loss.func if isinstance(loss, functools.partial) else loss
    if isinstance(maker, nn.Cell):
        maker = next(kind for kind in type(maker).__mro__ if "construct" in vars(kind))
    return maker.__name__.removesuffix("_ext") if str(getattr(maker, "__module__", "")).startswith("mindspore.") else ""


def setting(loss: Any, name: str) -> Any:
    """A cell's attribute, or the argument that a function gets by a partial or by default. Else None."""
    if isinstance(loss, nn.Cell) or not (signature := signature_of(loss)):
        return getattr(loss, name, None)
    parameter = signature.parameters.get(name)
    return getattr(loss, name, None) if parameter is None or parameter.default is parameter.empty else parameter.default


def is_sum(loss: Any) -> bool:
    """Many of MindSpore's cells keep their `reduction` only as a flag, or on their operator."""
    if not isinstance(loss, nn.LossBase):
        return setting(loss, "reduction") == "sum"
    return not loss.average or any(
        getattr(one, "reduction", None) == "sum" for one in (loss, *loss._primitives.values())
    )


def adapted(loss: Any) -> Any:
    """The loss, in a cell that makes up for what it lacks if it is one of MindSpore's."""
    name = stock_name(loss)
    if name in _ELEMENTWISE:
        return _Elementwise(loss, name)
    return _ByClass(loss, name) if name in _BY_CLASS and setting(loss, "reduction") == "mean" else loss


@ops.constexpr(check=False)
def require_one_shape(name: str, prediction: tuple[int, ...], label: tuple[int, ...]) -> bool:
    if prediction != label and {prediction, label} != {label[:1], (*label[:1], 1)}:
        problem = f"{name} compares a prediction of shape {prediction} with a target of shape {label}."
        raise ConfigError(problem, fix="reshape or transpose one of them, in the network or in a step of the data.")
    return True


class _Elementwise(nn.Cell):
    """MindSpore would broadcast (n, 1) against (n,), and refuse whole numbers as targets."""

    def __init__(self, loss: Any, name: str) -> None:
        super().__init__(auto_prefix=False)
        self.loss, self.name = loss, name

    def construct(self, prediction: Any, label: Any, *others: Any, **keywords: Any) -> Any:
        require_one_shape(self.name, prediction.shape, label.shape)
        return self.loss(prediction, label.reshape(prediction.shape).astype(prediction.dtype), *others, **keywords)


class _ByClass(nn.Cell):
    """Gives the sum and the count apart, since the mean of a batch whose labels are all ignored is NaN."""

    def __init__(self, loss: Any, name: str) -> None:
        super().__init__(auto_prefix=False)
        self.loss, self.function = loss, getattr(ops, _BY_CLASS[name])
        self.is_cell = isinstance(loss, nn.Cell)
        self.fixed = setting(loss, "weight"), setting(loss, "ignore_index"), setting(loss, "label_smoothing") or 0.0
        self.has_smoothing = setting(loss, "label_smoothing") is not None

    def construct(self, *arguments: Any, **keywords: Any) -> Any:
        return self.loss(*arguments, **keywords)

    def settings(self) -> Any:
        """A cell's are read anew, since a hook may change them."""
        if not self.is_cell:
            return self.fixed
        return self.loss.weight, self.loss.ignore_index, self.loss.label_smoothing if self.has_smoothing else 0.0

    def total(self, scores: Any, label: Any) -> Any:
        weight, ignore_index, smoothing = self.settings()
        return self.function(scores, label, weight, ignore_index, "sum", smoothing)

    def count(self, label: Any) -> Any:
        weight, ignore_index, _ = self.settings()
        if ops.is_floating_point(label):  # shares of each class, on the second axis
            return mindspore.Tensor(label.size / label.shape[1], mindspore.float32)
        is_counted = (label != ignore_index).astype(label.dtype)
        counts = is_counted.astype(mindspore.float32)
        return (counts if weight is None else counts * ops.gather(weight, label * is_counted, 0)).sum()
