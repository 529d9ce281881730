"""Max pooling that trains faster on a CPU.

There the gradient of MindSpore's MaxPool searches every window again, slowly. Its adaptive pooling keeps each
maximum's place from the forward pass, and is the same function wherever the windows tile the input.
"""

from __future__ import annotations

from typing import Any

import mindspore
from mindspore import nn, ops

from .plugin import Plugin

_LARGEST_SIDE = 4096  # the adaptive kernel finds its windows in float32, which is exact up to this size squared


class QuickLayers(Plugin):
    def change(self, name: str, layer: Any) -> None:
        pool = layer.max_pool if type(layer) is nn.MaxPool2d else None
        is_on_cpu = mindspore.get_context("device_target") == "CPU"
        if is_on_cpu and isinstance(pool, ops.MaxPool) and pool.kernel_size == pool.strides:
            del layer.max_pool
            layer.max_pool = _operator(layer, pool, *pool.strides[2:])


def _operator(layer: Any, original: Any, rows: int, columns: int) -> Any:
    def pool(x: Any) -> Any:
        height, width = x.shape[2:]
        if layer.training and height % rows == 0 and width % columns == 0 and max(height, width) <= _LARGEST_SIDE:
            return ops.adaptive_max_pool2d(x, (height // rows, width // columns))
        return original(x)

    return pool
