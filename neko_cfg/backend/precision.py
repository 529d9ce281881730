"""Mixed precision: which layers compute in 16 bits, and the loss scale that keeps their gradients above zero."""

from __future__ import annotations

from typing import Any

import mindspore
from mindspore import nn

from ..config.errors import ConfigError

_HEAVY_LAYERS = (nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.Conv2dTranspose, nn.Dense)
_GROWTH_INTERVAL = 1000


def apply_precision(network: Any, precision: str) -> None:
    """Convolutions and dense layers compute in 16 bits. Weights, and all else, stay in 32."""
    if precision == "fp32":
        return
    if precision == "bf16" and mindspore.get_context("device_target") == "CPU":
        raise ConfigError("MindSpore has no bf16 convolution on a CPU.", fix="use fp32, or a GPU or Ascend device.")
    for _, layer in list(network.cells_and_names()):
        if isinstance(layer, _HEAVY_LAYERS):
            layer.to_float(mindspore.float16 if precision == "fp16" else mindspore.bfloat16)
            layer.register_forward_hook(_to_float32)


def _to_float32(layer: Any, inputs: Any, output: Any) -> Any:
    return output.astype(mindspore.float32)


class LossScale:
    """Halves after an overflow, and doubles after many steps without one."""

    def __init__(self) -> None:
        self.value, self.clean_steps = 2.0**12, 0

    def update(self, is_finite: bool) -> None:
        self.clean_steps = self.clean_steps + 1 if is_finite else 0
        if not is_finite or self.clean_steps % _GROWTH_INTERVAL == 0:
            self.value = min(self.value * 2, 2.0**24) if is_finite else max(self.value / 2, 1.0)
