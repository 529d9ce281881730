"""`nn.MultiheadAttention` in a form that runs alike compiled and eagerly, and whose dropout a checkpoint can hold."""

from __future__ import annotations

import functools
from typing import Any

from mindspore import nn, ops

_stock = nn.MultiheadAttention.construct


def _construct(
    self: Any,
    query: Any,
    key: Any,
    value: Any,
    key_padding_mask: Any = None,
    need_weights: bool = True,
    attn_mask: Any = None,
    average_attn_weights: bool = True,
) -> Any:
    """The stock `construct`, with the layer's `drop_weights` in the place of MindSpore's operator, if it has that."""
    if not (self.training and hasattr(self, "drop_weights")):
        return _stock(self, query, key, value, key_padding_mask, need_weights, attn_mask, average_attn_weights)
    is_swapped = self.batch_first and query.ndim == 3
    if is_swapped:
        query, key, value = query.swapaxes(0, 1), key.swapaxes(0, 1), value.swapaxes(0, 1)
    weights = self.drop_weights(_weights(self, query, key, value, key_padding_mask, attn_mask), self.dropout)
    heads = ops.matmul(weights.reshape(-1, weights.shape[-2], weights.shape[-1]), _values(self, value))
    output = _linear(heads.swapaxes(0, 1).reshape(query.shape), self.out_proj.weight, self.out_proj.bias)
    output = output.swapaxes(0, 1) if is_swapped else output
    return (output, weights.mean(-3) if average_attn_weights else weights) if need_weights else (output,)


def _weights(layer: Any, query: Any, key: Any, value: Any, padding: Any, mask: Any) -> Any:
    """Each head's attention before any dropout, from the stock code, which also checks the inputs."""
    return ops.function.nn_func.multi_head_attention_forward(
        query, key, value, layer.embed_dim, layer.num_heads, layer.in_proj_weight, layer.in_proj_bias,
        layer.bias_k, layer.bias_v, layer.add_zero_attn, 0.0, layer.out_proj.weight, layer.out_proj.bias,
        key_padding_mask=padding, attn_mask=mask, use_separate_proj_weight=not layer._qkv_same_embed_dim,
        q_proj_weight=layer.q_proj_weight, k_proj_weight=layer.k_proj_weight, v_proj_weight=layer.v_proj_weight,
        average_attn_weights=False, dtype=layer.dtype,
    )[1]  # fmt: skip


def _values(layer: Any, value: Any) -> Any:
    """From (time, samples, features) to (samples x heads, time, a head's features)."""
    start = 2 * layer.embed_dim
    weight = layer.in_proj_weight[start:] if layer._qkv_same_embed_dim else layer.v_proj_weight
    values = _linear(value, weight, None if layer.in_proj_bias is None else layer.in_proj_bias[start:])
    values = values.reshape(value.shape[0], -1, layer.embed_dim)
    if layer.bias_v is not None:
        values = ops.cat([values, layer.bias_v.tile((1, values.shape[1], 1))])
    if layer.add_zero_attn:
        values = ops.cat([values, ops.zeros_like(values[:1])])
    return values.reshape(values.shape[0], -1, layer.head_dim).swapaxes(0, 1)


def _linear(x: Any, weight: Any, bias: Any) -> Any:
    return ops.function.nn_func.linear(x, weight, bias)


@functools.cache
def mend_attention() -> None:
    """Change the class itself, which a subclass reaches through `super()`. No value that a layer gives changes."""
    # This notes on each eager call which inputs were one object, and a compiled call would go by that note.
    del nn.MultiheadAttention.__call__
    nn.MultiheadAttention.construct = _construct
