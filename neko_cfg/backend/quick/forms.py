"""Layers' functions, restated in those of MindSpore's operators that are quick on a CPU.

Broadcasting is slow there, while matrix products and arithmetic on equal shapes are quick. So spreading a number is a
product with ones. A `bprop` here reads only its cell's inputs, which keeps gradients of gradients right.
"""

from __future__ import annotations

import math
from typing import Any

import mindspore
import numpy as np
from mindspore import nn, ops

_product, _product_with_rows = ops.MatMul(), ops.MatMul(transpose_b=True)
_products_with_rows = ops.BatchMatMul(transpose_b=True)
_sigmoid_gradient, _adam = ops.auto_generate.SigmoidGrad(), ops.Adam()
_GELU_LINEAR = 2 * math.sqrt(2 / math.pi)
_GELU_CUBIC = 0.044715 * _GELU_LINEAR


@ops.constexpr
def _ones(rows: int, columns: int) -> Any:
    return mindspore.Tensor(np.ones((rows, columns), np.float32))


def _row_means(rows: Any) -> Any:
    return rows.sum(1, keepdims=True) * (1 / rows.shape[1])


def _across(column: Any, rows: Any) -> Any:
    """One number for each of the rows, repeated along it."""
    return _product(column.reshape(-1, 1), _ones(1, rows.shape[1]))


class _AddBias(nn.Cell):
    def construct(self, rows: Any, bias: Any) -> Any:
        return ops.bias_add(rows, bias)

    def bprop(self, rows: Any, bias: Any, output: Any, gradient: Any) -> Any:
        return gradient, _product(_ones(1, gradient.shape[0]), gradient).reshape(-1)


class _Gelu(nn.Cell):
    """The tanh form, by 1 + tanh(u) = 2 * sigmoid(2 * u). The CPU's tanh is quicker still, but 2e-4 off."""

    def construct(self, x: Any) -> Any:
        return x * _gelu_gate(x)

    def bprop(self, x: Any, output: Any, gradient: Any) -> Any:
        gate = _gelu_gate(x)  # the compiler shares this with the forward pass
        return (gradient * (gate + _sigmoid_gradient(gate, x * (x * x * (3 * _GELU_CUBIC) + _GELU_LINEAR))),)


def _gelu_gate(x: Any) -> Any:
    return ops.sigmoid(x * (x * x * _GELU_CUBIC + _GELU_LINEAR))


add_bias, gelu = _AddBias(), _Gelu()


def leaky_relu(x: Any, slope: Any) -> Any:
    """At 0 the gradient is the mean of the two slopes, as the stock one is."""
    return ops.abs(x) * ((1 - slope) / 2) + x * ((1 + slope) / 2)


def layer_norm(x: Any, gamma: Any, beta: Any, epsilon: float) -> Any:
    """Over the last axes, which have the shape of `gamma`."""
    rows = x.reshape(-1, gamma.size)
    centred = rows - _across(_row_means(rows), rows)
    scales = 1 / ops.sqrt(_row_means(centred * centred) + epsilon)
    return add_bias(centred * _product(scales, gamma.reshape(1, -1)), beta.reshape(-1)).reshape(x.shape)


def group_norm(x: Any, groups: int, gamma: Any, beta: Any, epsilon: Any) -> Any:
    samples, channels = x.shape[:2]
    rows = x.reshape(samples * channels, -1)
    centred = rows - _across(_group_means(rows, channels // groups), rows)
    scales = 1 / ops.sqrt(_group_means(centred * centred, channels // groups) + epsilon)
    scales = scales.reshape(samples, channels) * gamma
    return (centred * _across(scales, rows) + _across(ops.tile(beta, (samples,)), rows)).reshape(x.shape)


def _group_means(rows: Any, size: int) -> Any:
    """For each row, the mean of its group of `size` rows."""
    return _product(_row_means(rows).reshape(-1, size), _ones(size, size)) * (1 / size)


def repeat_pixels(x: Any, down: int, across: int) -> Any:
    samples, channels, height, width = x.shape
    rows = _product(x.reshape(-1, width), _repeating(width, across))
    return ops.concat((rows,) * down, 1).reshape(samples, channels, height * down, width * across)


@ops.constexpr
def _repeating(length: int, times: int) -> Any:
    return mindspore.Tensor(np.eye(length, dtype=np.float32).repeat(times, 1))


def resize_bilinear(x: Any, size: Any, align_corners: bool) -> Any:
    samples, channels, height, width = x.shape
    wide = _product_with_rows(x.reshape(-1, width), _blending(width, size[1], align_corners))
    lines = wide.reshape(-1, height, size[1]).transpose(1, 0, 2).reshape(height, -1)
    tall = _product(_blending(height, size[0], align_corners), lines)
    return tall.reshape(size[0], -1, size[1]).transpose(1, 0, 2).reshape(samples, channels, size[0], size[1])


@ops.constexpr
def _blending(old: int, new: int, align_corners: bool) -> Any:
    """How much each new pixel takes from each old one."""
    centres = np.linspace(0, old - 1, new) if align_corners else (np.arange(new) + 0.5) * old / new - 0.5
    distances = np.abs(centres.clip(0, old - 1)[:, None] - np.arange(old))
    return mindspore.Tensor(np.maximum(1 - distances, 0).astype(np.float32))


def linear(x: Any, weight: Any, bias: Any) -> Any:
    rows = _product_with_rows(x.reshape(-1, x.shape[-1]), weight)
    return (rows if bias is None else add_bias(rows, bias)).reshape(x.shape[0], x.shape[1], -1)


def attention_weights(query: Any, key: Any, mask: Any, padding: Any) -> Any:
    """From (samples, heads, time, features). `mask` and `padding` are as `nn.MultiheadAttention` takes them."""
    scores = _products_with_rows(query * query.shape[-1] ** -0.5, key)
    if mask is not None:
        scores = scores + _additive(mask).reshape(mask.shape if mask.ndim == 2 else scores.shape)
    if padding is not None:
        scores = scores + _additive(padding).reshape(padding.shape[0], 1, 1, -1)
    return ops.softmax(scores)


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
