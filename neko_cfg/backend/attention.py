"""`nn.MultiheadAttention` in a form that runs alike compiled and eagerly, and whose dropout a checkpoint can hold."""

from __future__ import annotations

import functools
from typing import Any

from mindspore import nn, ops
from mindspore.ops.function.nn_func import linear, multi_head_attention_forward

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
    if not (self.training and hasattr(self, "drop_weights")):
        return _stock(self, query, key, value, key_padding_mask, need_weights, attn_mask, average_attn_weights)
    own = self.in_proj_weight, self.q_proj_weight, self.k_proj_weight, self.v_proj_weight, self.out_proj.weight
    return attend(self, own, query, key, value, key_padding_mask, need_weights, attn_mask, average_attn_weights)


def attend(
    layer: Any, projections: Any, query: Any, key: Any, value: Any, padding: Any, needs_weights: bool, mask: Any,
    averages: bool,
) -> Any:  # fmt: skip
    """What the layer gives with these `projections`: the joint one, those of queries, keys and values, and the last.

    If the layer has `drop_weights`, that takes the place of MindSpore's dropout operator.
    """
    joint, of_queries, of_keys, of_values, last = projections
    is_turned, drops = layer.batch_first and query.ndim == 3, layer.training and hasattr(layer, "drop_weights")
    if is_turned:
        query, key, value = query.swapaxes(0, 1), key.swapaxes(0, 1), value.swapaxes(0, 1)
    output, weights = multi_head_attention_forward(
        query, key, value, layer.embed_dim, layer.num_heads, joint, layer.in_proj_bias, layer.bias_k, layer.bias_v,
        layer.add_zero_attn, layer.dropout, last, layer.out_proj.bias, training=layer.training and not drops,
        key_padding_mask=padding, attn_mask=mask, use_separate_proj_weight=joint is None, q_proj_weight=of_queries,
        k_proj_weight=of_keys, v_proj_weight=of_values, average_attn_weights=False, dtype=layer.dtype,
    )  # fmt: skip
    if drops:  # the compiler removes the first output, which nothing then uses
        weights = layer.drop_weights(weights, layer.dropout)
        values = _values(layer, value, of_values if joint is None else joint[2 * layer.embed_dim :])
        heads = ops.matmul(weights.reshape(-1, weights.shape[-2], weights.shape[-1]), values)
        output = linear(heads.swapaxes(0, 1).reshape(query.shape), last, layer.out_proj.bias)
    output = output.swapaxes(0, 1) if is_turned else output
    return (output, weights.mean(-3) if averages else weights) if needs_weights else (output,)


def _values(layer: Any, value: Any, projection: Any) -> Any:
    """From (time, samples, features) to (samples x heads, time, a head's features)."""
    bias = None if layer.in_proj_bias is None else layer.in_proj_bias[2 * layer.embed_dim :]
    values = linear(value, projection, bias).reshape(value.shape[0], -1, layer.embed_dim)
    if layer.bias_v is not None:
        values = ops.cat([values, layer.bias_v.tile((1, values.shape[1], 1))])
    if layer.add_zero_attn:
        values = ops.cat([values, ops.zeros_like(values[:1])])
    return values.reshape(values.shape[0], -1, layer.head_dim).swapaxes(0, 1)


@functools.cache
def mend_attention() -> None:
    """Change the class itself, which a subclass reaches through `super()`. No value that a layer gives changes."""
    # This notes on each eager call which inputs were one object, and a compiled call would go by that note.
    del nn.MultiheadAttention.__call__
    nn.MultiheadAttention.construct = _construct
