"""The table of layers that have a quicker, equal form on a CPU, and the plug-in that swaps those forms in.

A layer keeps its class, its parameters and its attributes. Each entry reads those attributes whenever it runs, and
leaves to the stock code any input that its form does not cover, bad input included.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from types import MethodType
from typing import Any

import mindspore
from mindspore import nn, ops

from ..plugin import Plugin
from . import convolutions, forms, norms, softmax, suitability
from .suitability import is_on_cpu, suits

_FEWEST_ROWS = 512  # the stock gradient of a bias walks down each column, which is slow only if they are long
_MOST_FILTERS = 64  # with more, the stock product is as good
_MOST_FILTERS_FOR_A_CHANNEL = 6  # with more, shifting the outputs costs more than unfolding the inputs
_LARGEST_RESIZED_SIDE = 512  # a product's cost for each pixel grows with the side
_LARGEST_POOLED_SIDE = 4096  # the adaptive kernel finds its windows in float32, which is exact up to this size squared


# These take the place of a layer's `construct`, and so have its parameters' names.


def _gelu(self: Any, x: Any) -> Any:
    if self.approximate == "tanh" and suits(x):
        return forms.gelu(x)
    return nn.GELU.construct(self, x)


def _leaky_relu(self: Any, x: Any) -> Any:
    if suits(x):
        return forms.leaky_relu(x, self.alpha)
    return nn.LeakyReLU.construct(self, x)


def _group_norm(self: Any, x: Any) -> Any:
    if suits(x) and x.ndim > 2 and x.shape[1] == self.gamma.size and x.shape[1] % self.num_groups == 0:
        return norms.group_norm(x, self.num_groups, self.gamma.to(x.dtype), self.beta.to(x.dtype), self.eps)
    return nn.GroupNorm.construct(self, x)


def _upsample(self: Any, x: Any) -> Any:
    size = _new_size(x.shape, self.size, self.scale_factor, self.recompute_scale_factor) if suits(x) else None
    if size is not None:
        if self.mode == "bilinear":
            return forms.resize_bilinear(x, size, bool(self.align_corners))
        if self.mode == "nearest" and self.align_corners is None and size[0] % x.shape[2] + size[1] % x.shape[3] == 0:
            return forms.repeat_pixels(x, size[0] // x.shape[2], size[1] // x.shape[3])
    return nn.Upsample.construct(self, x)


@ops.constexpr(check=False)
def _new_size(shape: tuple[int, ...], size: Any, factor: Any, recomputes: Any) -> Any:
    """The height and width to which `nn.Upsample` enlarges images, or None if it is asked for anything else."""
    given, kind = (factor, float) if recomputes else (size, int)
    pair = given if isinstance(given, (tuple, list)) else (given, given)
    if len(shape) != 4 or (size is None) == (factor is None) or [type(one) for one in pair] != [kind, kind]:
        return None
    sides = [(old, math.floor(old * one) if recomputes else one) for old, one in zip(shape[2:], pair, strict=True)]
    return tuple(new for _, new in sides) if all(old <= new <= _LARGEST_RESIZED_SIDE for old, new in sides) else None


def _attention(
    self: Any,
    query: Any,
    key: Any,
    value: Any,
    key_padding_mask: Any = None,
    need_weights: bool = True,
    attn_mask: Any = None,
    average_attn_weights: bool = True,
) -> Any:
    if not (suits(query) and _is_plain_attention(self, query, key, value, key_padding_mask, attn_mask)):
        return nn.MultiheadAttention.construct(
            self, query, key, value, key_padding_mask, need_weights, attn_mask, average_attn_weights
        )
    weights = forms.attention_weights(_heads(self, query, 0), _heads(self, key, 1), attn_mask, key_padding_mask)
    if self.training and hasattr(self, "drop_weights"):  # the restorable kind
        weights = self.drop_weights(weights, self.dropout)
    elif self.training and self.dropout > 0:
        weights = ops.Dropout(1 - self.dropout)(weights)[0]
    mixed = ops.bmm(weights, _heads(self, value, 2)).transpose((0, 2, 1, 3) if self.batch_first else (2, 0, 1, 3))
    output = forms.linear(mixed.reshape(query.shape), self.out_proj.weight, self.out_proj.bias)
    return (output, weights.mean(1) if average_attn_weights else weights) if need_weights else (output,)


def _heads(layer: Any, x: Any, part: int) -> Any:
    """The queries (part 0), keys (1) or values (2), as (samples, heads, time, features)."""
    start, end = part * layer.embed_dim, (part + 1) * layer.embed_dim
    bias = None if layer.in_proj_bias is None else layer.in_proj_bias[start:end]
    heads = forms.linear(x, layer.in_proj_weight[start:end], bias).reshape(x.shape[0], x.shape[1], layer.num_heads, -1)
    return heads.transpose((0, 2, 1, 3) if layer.batch_first else (1, 2, 0, 3))


def _is_plain_attention(layer: Any, query: Any, key: Any, value: Any, padding: Any, mask: Any) -> Any:
    if not layer._qkv_same_embed_dim or layer.bias_k is not None or layer.add_zero_attn:
        return False
    if query.ndim != 3 or key.ndim != 3 or key.shape != value.shape or not (suits(key) and suits(value)):
        return False
    time = 1 if layer.batch_first else 0
    samples, queries, keys = query.shape[1 - time], query.shape[time], key.shape[time]
    if key.shape[1 - time] != samples or query.shape[2] != layer.embed_dim or key.shape[2] != layer.embed_dim:
        return False
    if padding is not None and mask is not None and padding.dtype != mask.dtype:
        return False
    fits = _is_mask(mask, (queries, keys)) or _is_mask(mask, (samples * layer.num_heads, queries, keys))
    return fits and _is_mask(padding, (samples, keys))


def _is_mask(mask: Any, shape: Any) -> Any:
    return mask is None or (mask.shape == shape and mask.dtype in (mindspore.bool_, mindspore.float32))


# These are given a layer and its operator, and give what takes the operator's place. Layers with equal settings
# share one function where they can, since the compiler then reads it once.


def _bias_add(layer: Any, stock: Any) -> Any:
    return _add_bias


def _add_bias(rows: Any, bias: Any) -> Any:
    if suits(rows) and rows.shape[0] >= _FEWEST_ROWS and bias.dtype == rows.dtype:
        return forms.add_bias(rows, bias)
    return ops.bias_add(rows, bias)


def _convolution(layer: Any, stock: Any) -> Any:
    is_plain = stock.format == "NCHW" and {stock.group, *stock.stride, *stock.dilation} == {1}
    has_few_filters = stock.out_channel <= min(_MOST_FILTERS, _MOST_FILTERS_FOR_A_CHANNEL * layer.in_channels)
    if is_plain and has_few_filters and stock.kernel_size[0] > 1:
        return _convolving(stock.out_channel, stock.kernel_size, stock.pad_mode, stock.padding)
    return stock


@functools.cache
def _convolving(filters: int, kernel_size: tuple[int, int], pad_mode: str, pad: tuple[int, ...]) -> Any:
    stock = ops.Conv2D(filters, kernel_size, pad_mode=pad_mode, pad=pad)
    quick = convolutions.RowByRow(stock)

    def convolve(x: Any, weight: Any) -> Any:
        return quick(x, weight) if suits(x) and weight.dtype == x.dtype else stock(x, weight)

    return convolve


def _layer_norm(layer: Any, stock: Any) -> Any:
    return _normalising(stock.begin_norm_axis, stock.begin_params_axis, stock.epsilon)


@functools.cache
def _normalising(first: int, first_of_gamma: int, epsilon: float) -> Any:
    stock = ops.LayerNorm(first, first_of_gamma, epsilon)

    def normalise(x: Any, gamma: Any, beta: Any) -> Any:
        if suits(x) and x.shape[first:] == gamma.shape and x.shape[first_of_gamma:] == gamma.shape:
            return norms.layer_norm(x, gamma, beta, epsilon), None, None
        return stock(x, gamma, beta)

    return normalise


def _softmax(layer: Any, stock: Any) -> Any:
    axes = tuple(stock.axis)

    def normalise(x: Any) -> Any:
        return softmax.along_last_axis(x) if suits(x) and axes in ((-1,), (x.ndim - 1,)) else stock(x)

    return normalise


def _max_pool(layer: Any, stock: Any) -> Any:
    """The stock gradient searches every window again. Adaptive pooling keeps each maximum's place."""
    if stock.kernel_size != stock.strides:
        return stock
    rows, columns = stock.strides[2:]

    def pool(x: Any) -> Any:
        height, width = x.shape[2:]
        is_tiled = height % rows == 0 and width % columns == 0
        if layer.training and is_tiled and max(height, width) <= _LARGEST_POOLED_SIDE:
            return ops.adaptive_max_pool2d(x, (height // rows, width // columns))
        return stock(x)

    return pool


def _adam_with_decay(optimizer: Any, stock: Any) -> Any:
    """Chosen once for all weights, since MindSpore cannot compile a branch inside this operator."""
    weights = optimizer.parameters
    is_float = all(weight.dtype == mindspore.float32 for weight in weights)
    is_large = max(weight.size for weight in weights) >= suitability.FEWEST_ELEMENTS
    return forms.adam_with_decay if is_float and is_large else stock


def _construct(form: Callable[..., Any]) -> Callable[[Any], None]:
    return lambda layer: setattr(layer, "construct", MethodType(form, layer))


def _operator(attribute: str, kind: type, make: Callable[[Any, Any], Any]) -> Callable[[Any], None]:
    def swap(layer: Any) -> None:
        if isinstance(stock := getattr(layer, attribute, None), kind):
            delattr(layer, attribute)
            setattr(layer, attribute, make(layer, stock))

    return swap


SWAPS = {
    nn.AdamWeightDecay: _operator("fused_opt", ops.AdamWeightDecay, _adam_with_decay),
    nn.Conv2d: _operator("conv2d", ops.Conv2D, _convolution),
    nn.Dense: _operator("bias_add", ops.BiasAdd, _bias_add),
    nn.GELU: _construct(_gelu),
    nn.GroupNorm: _construct(_group_norm),
    nn.LayerNorm: _operator("layer_norm", ops.LayerNorm, _layer_norm),
    nn.LeakyReLU: _construct(_leaky_relu),
    nn.MaxPool2d: _operator("max_pool", ops.MaxPool, _max_pool),
    nn.MultiheadAttention: _construct(_attention),
    nn.Softmax: _operator("softmax", ops.Softmax, _softmax),
    nn.Upsample: _construct(_upsample),
}


class QuickLayers(Plugin):
    """On a CPU, gives each layer in `SWAPS` its quicker form. A subclass counts if it computes as the layer does."""

    def change(self, name: str, layer: Any) -> None:
        kind = next((kind for kind in type(layer).__mro__ if kind in SWAPS), None)
        is_halved = layer.get_flags().get("fp16") or layer.get_flags().get("bf16")  # casts reach only stock operators
        if kind and not is_halved and is_on_cpu() and _computes_as(layer, kind):
            SWAPS[kind](layer)


def _computes_as(layer: Any, kind: type) -> bool:
    methods = [name for name in ("construct", "_cal_output") if hasattr(kind, name)]  # the second is GroupNorm's
    return all(getattr(getattr(layer, name), "__func__", None) is getattr(kind, name) for name in methods)
