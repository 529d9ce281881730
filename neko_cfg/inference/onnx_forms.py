"""Layers that MindSpore's ONNX exporter lacks or gets wrong, in equal forms that it can write."""

from __future__ import annotations

from typing import Any

import mindspore
import numpy as np
from mindspore import nn, ops

from ..backend.plugin import Plugin


class OnnxForms(Plugin):
    """A layer keeps its attributes, and takes another class, so that this also works on a bare layer."""

    def change(self, name: str, layer: Any) -> None:
        kind = type(layer)
        if kind is nn.AdaptiveAvgPool2d and layer.adaptive_avgpool2d.output_size in (1, (1, 1)):
            layer.__class__ = _GlobalMean
        elif kind is nn.MaxPool2d and layer.use_pad and not (layer.return_indices or layer.max_pool.ceil_mode):
            if set(layer.max_pool.dilation) == {1}:
                layer.plain_pool = ops.MaxPool(layer.kernel_size, layer.stride)
                layer.margins = ((0, 0), (0, 0), *((size, size) for size in layer.padding[1:]))
                layer.__class__ = _PaddedMaxPool
        elif kind is nn.LayerNorm and layer.begin_norm_axis == layer.begin_params_axis:
            layer.__class__ = _LayerNorm
        elif kind is nn.GroupNorm:
            layer.__class__ = _GroupNorm
        elif kind is nn.Upsample and layer.mode in ("nearest", "bilinear"):
            layer.__class__ = _Upsample
        elif kind is nn.GELU and layer.approximate == "none":
            layer.__class__ = _ExactGELU


class _GlobalMean(nn.Cell):
    def construct(self, x: Any) -> Any:
        return ops.ReduceMean(keep_dims=True)(x, (2, 3))


@ops.constexpr
def _low_margins(shape: tuple[int, ...], margins: Any) -> Any:
    return mindspore.Tensor(np.pad(np.zeros((1, 1, *shape[2:]), np.float32), margins, constant_values=-np.inf))


class _PaddedMaxPool(nn.Cell):
    def construct(self, x: Any) -> Any:
        return self.plain_pool(ops.Pad(self.margins)(x) + _low_margins(x.shape, self.margins))


def _standardised(x: Any, axes: tuple[int, ...], epsilon: float) -> Any:
    centred = x - ops.ReduceMean(keep_dims=True)(x, axes)
    return centred / ops.sqrt(ops.ReduceMean(keep_dims=True)(centred * centred, axes) + epsilon)


class _LayerNorm(nn.Cell):
    def construct(self, x: Any) -> Any:
        axes = tuple(range(self.begin_norm_axis % x.ndim, x.ndim))
        return _standardised(x, axes, self.epsilon) * self.gamma + self.beta


class _GroupNorm(nn.Cell):
    def construct(self, x: Any) -> Any:
        groups = _standardised(x.reshape(x.shape[0], self.num_groups, -1), (2,), self.eps)
        by_channel = (-1,) + (1,) * (x.ndim - 2)
        return groups.reshape(x.shape) * self.gamma.reshape(by_channel) + self.beta.reshape(by_channel)


@ops.constexpr(check=False)
def _stretching(length: int, axis: int, size: Any, factor: Any, mode: str, align_corners: Any) -> Any:
    """The matrix that takes a line of `length` pixels to its new length."""
    wanted = np.broadcast_to(size or factor, 2)[axis]
    places = np.arange(new := int(wanted if size else wanted * length))
    if mode == "nearest":
        sources: Any = places * length // new
    else:
        sources = np.linspace(0, length - 1, new) if align_corners else (places + 0.5) * length / new - 0.5
    shares = 1 - np.abs(np.arange(length)[:, None] - sources.clip(0, length - 1))
    return mindspore.Tensor(shares.clip(0).astype(np.float32))


class _Upsample(nn.Cell):
    def construct(self, x: Any) -> Any:
        for axis in (1, 0):  # each in turn is the last
            matrix = _stretching(x.shape[3], axis, self.size, self.scale_factor, self.mode, self.align_corners)
            lines = ops.MatMul()(x.reshape(-1, x.shape[3]), matrix)
            x = lines.reshape(x.shape[0], x.shape[1], x.shape[2], -1).transpose(0, 1, 3, 2)
        return x


class _ExactGELU(nn.Cell):
    """By formula 26.2.17 of Abramowitz and Stegun for the normal distribution's tail, which is within 1e-7."""

    def construct(self, x: Any) -> Any:
        distance = ops.relu(x) + ops.relu(x * -1)
        t = ops.pow(1 + 0.2316419 * distance, -1.0)
        series = t * (0.31938153 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))))
        return ops.relu(x) - distance * series * ops.exp(x * x * -0.5) * 0.3989422804
