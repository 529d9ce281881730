"""Layer and group normalisation, with their gradients worked out by hand, which saves a third of the passes.

A `bprop` reads only its cell's inputs, which keeps gradients of gradients right. The compiler shares with the forward
pass whatever both compute.
"""

from __future__ import annotations

from typing import Any

from mindspore import nn, ops

from .operators import across, add_all, column_sums, filled, product, product_with_rows, reshape, sums

_bias_add, _reciprocal, _root = ops.BiasAdd(), ops.Reciprocal(), ops.Sqrt()
_product_with_columns = ops.MatMul(transpose_a=True)


def layer_norm(x: Any, gamma: Any, beta: Any, epsilon: Any) -> Any:
    """Over the last axes, which have the shape of `gamma`."""
    rows = reshape(x, (-1, gamma.size))
    return reshape(_layer_norm(rows, reshape(gamma, (1, -1)), reshape(beta, (-1,)), _as_tensor(epsilon)), x.shape)


def group_norm(x: Any, groups: int, gamma: Any, beta: Any, epsilon: Any) -> Any:
    rows = reshape(x, (x.shape[0] * groups, -1))
    return reshape(_group_norm(rows, reshape(gamma, (groups, -1)), beta, _as_tensor(epsilon)), x.shape)


def _as_tensor(number: Any) -> Any:
    return filled(1, 1, 1.0) * number


def _centred(rows: Any, epsilon: Any) -> Any:
    """The rows less their means; and for each, 1 over its standard deviation."""
    length = rows.shape[1]
    centred = rows - across(sums(rows, 1) / length, length)
    return centred, _reciprocal(_root(sums(centred * centred, 1) / length + epsilon))


def _gradient_of_rows(direct: Any, centred: Any, scales: Any, along_centred: Any) -> Any:
    """`direct` is what the gradient would be if the mean and the deviation were constants.

    `along_centred` is each row's sum of `direct * centred`, which the caller has more cheaply.
    """
    length = centred.shape[1]
    through_deviation = centred * across(along_centred * scales * scales / -length, length)
    return add_all((direct, across(sums(direct, 1) / -length, length), through_deviation))


class _LayerNorm(nn.Cell):
    def construct(self, rows: Any, gamma: Any, beta: Any, epsilon: Any) -> Any:
        centred, scales = _centred(rows, epsilon)
        return _bias_add(centred * product(scales, gamma), beta)

    def bprop(self, rows: Any, gamma: Any, beta: Any, epsilon: Any, output: Any, gradient: Any) -> Any:
        centred, scales = _centred(rows, epsilon)
        weighted = gradient * centred
        along_centred = product_with_rows(weighted, gamma) * scales
        of_rows = _gradient_of_rows(gradient * product(scales, gamma), centred, scales, along_centred)
        return of_rows, _product_with_columns(scales, weighted), column_sums(gradient), filled(1, 1, 0.0)


class _GroupNorm(nn.Cell):
    """Each row is one group of one sample. `gamma` is (groups, channels in a group)."""

    def construct(self, rows: Any, gamma: Any, beta: Any, epsilon: Any) -> Any:
        centred, _, _, factors = _in_groups(rows, gamma, epsilon)
        planes = reshape(centred * _over_pixels(factors, rows), (*factors.shape, -1))
        return reshape(_bias_add(planes, beta), rows.shape)

    def bprop(self, rows: Any, gamma: Any, beta: Any, epsilon: Any, output: Any, gradient: Any) -> Any:
        centred, scales, channel_scales, factors = _in_groups(rows, gamma, epsilon)
        weighted = _channel_sums(gradient * centred, factors.shape)
        along_centred = sums(reshape(weighted * factors, (-1, gamma.shape[1])), 1)
        of_rows = _gradient_of_rows(gradient * _over_pixels(factors, rows), centred, scales, along_centred)
        of_gamma = reshape(column_sums(weighted * channel_scales), gamma.shape)
        return of_rows, of_gamma, column_sums(_channel_sums(gradient, factors.shape)), filled(1, 1, 0.0)


def _in_groups(rows: Any, gamma: Any, epsilon: Any) -> Any:
    """What `_centred` gives. Then, as (samples, channels), the scales without and with `gamma`."""
    centred, scales = _centred(rows, epsilon)
    channel_scales = reshape(across(scales, gamma.shape[1]), (-1, gamma.size))
    return centred, scales, channel_scales, channel_scales * reshape(gamma, (1, -1))


def _over_pixels(factors: Any, rows: Any) -> Any:
    return reshape(across(reshape(factors, (-1, 1)), rows.size // factors.size), rows.shape)


def _channel_sums(rows: Any, shape: Any) -> Any:
    return reshape(sums(reshape(rows, (shape[0] * shape[1], -1)), 1), shape)


_layer_norm, _group_norm = _LayerNorm(), _GroupNorm()
