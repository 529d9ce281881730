"""Layers' functions, restated in those of MindSpore's operators that are quick on a CPU.

A `bprop` here reads only its cell's inputs, which keeps gradients of gradients right.
"""

from __future__ import annotations

import math
from typing import Any

import mindspore
import numpy as np
from mindspore import nn, ops
from mindspore.ops.operations._grad_ops import AbsGrad

from .operators import column_sums, product, product_with_rows, products_with_rows
from .softmax import along_last_axis

_abs_gradient, _sigmoid_gradient, _adam = AbsGrad(), ops.auto_generate.SigmoidGrad(), ops.Adam()
_GELU_LINEAR = 2 * math.sqrt(2 / math.pi)
_GELU_CUBIC = 0.044715 * _GELU_LINEAR


class _AddBias(nn.Cell):
    def construct(self, rows: Any, bias: Any) -> Any:
        return ops.bias_add(rows, bias)

    def bprop(self, rows: Any, bias: Any, output: Any, gradient: Any) -> Any:
        return gradient, column_sums(gradient)


class _Gelu(nn.Cell):
    """The tanh form, by 1 + tanh(u) = 2 * sigmoid(2 * u). The CPU's tanh is quicker still, but 2e-4 off."""

    def construct(self, x: Any) -> Any:
        return x * _gelu_gate(x)[0]

    def bprop(self, x: Any, output: Any, gradient: Any) -> Any:
        gate, factor, square = _gelu_gate(x)  # the compiler shares these with the forward pass
        return (gradient * (gate + _sigmoid_gradient(gate, x * ops.addn((factor, square, square)))),)


def _gelu_gate(x: Any) -> Any:
    square = x * x * _GELU_CUBIC
    factor = square + _GELU_LINEAR
    return ops.sigmoid(x * factor), factor, square


add_bias, gelu = _AddBias(), _Gelu()


def leaky_relu(x: Any, slope: Any) -> Any:
    """At 0 the gradient is the mean of the two slopes, as the stock one is."""
    signs = ops.stop_gradient(_abs_gradient(x, ops.ones_like(x)))  # `ops.sign` takes 30 times as long
    return x * (signs * ((1 - slope) / 2) + (1 + slope) / 2)


def repeat_pixels(x: Any, down: int, across: int) -> Any:
    samples, channels, height, width = x.shape
    rows = product(x.reshape(-1, width), _repeating(width, across))
    return ops.concat((rows,) * down, 1).reshape(samples, channels, height * down, width * across)


@ops.constexpr
def _repeating(length: int, times: int) -> Any:
    return mindspore.Tensor(np.eye(length, dtype=np.float32).repeat(times, 1))


def resize_bilinear(x: Any, size: Any, align_corners: bool) -> Any:
    samples, channels, height, width = x.shape
    wide = product_with_rows(x.reshape(-1, width), _blending(width, size[1], align_corners))
    lines = wide.reshape(-1, height, size[1]).transpose(1, 0, 2).reshape(height, -1)
    tall = product(_blending(height, size[0], align_corners), lines)
    return tall.reshape(size[0], -1, size[1]).transpose(1, 0, 2).reshape(samples, channels, size[0], size[1])


@ops.constexpr
def _blending(old: int, new: int, align_corners: bool) -> Any:
    """How much each new pixel takes from each old one."""
    centres = np.linspace(0, old - 1, new) if align_corners else (np.arange(new) + 0.5) * old / new - 0.5
    distances = np.abs(centres.clip(0, old - 1)[:, None] - np.arange(old))
    return mindspore.Tensor(np.maximum(1 - distances, 0).astype(np.float32))


def linear(x: Any, weight: Any, bias: Any) -> Any:
    rows = product_with_rows(x.reshape(-1, x.shape[-1]), weight)
    return (rows if bias is None else add_bias(rows, bias)).reshape(x.shape[0], x.shape[1], -1)


def attention_weights(query: Any, key: Any, mask: Any, padding: Any) -> Any:
    """From (samples, heads, time, features). `mask` and `padding` are as `nn.MultiheadAttention` takes them."""
    scores = products_with_rows(query * query.shape[-1] ** -0.5, key)
    if mask is not None:
        scores = scores + _additive(mask).reshape(mask.shape if mask.ndim == 2 else scores.shape)
    if padding is not None:
        scores = scores + _additive(padding).reshape(padding.shape[0], 1, 1, -1)
    return along_last_axis(scores)


def _additive(mask: Any) -> Any:
    return (
        ops.zeros(mask.shape, mindspore.float32).masked_fill(mask, -math.inf) if mask.dtype == mindspore.bool_ else mask
    )


def adam_with_decay(
    weight: Any, first: Any, second: Any, rate: Any, beta1: Any, beta2: Any, epsilon: Any, decay: Any, gradient: Any
) -> Any:
    """`ops.AdamWeightDecay` is a decay, and then Adam without its correction of the moments' bias."""
    ops.assign_sub(weight, weight * (rate * decay))
    return _adam(weight, first, second, 0.0, 0.0, rate, beta1, beta2, epsilon, gradient)
