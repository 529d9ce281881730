"""Mixed precision: which layers compute in 16 bits, and the loss scale that keeps their gradients above zero."""

from __future__ import annotations

from types import MethodType
from typing import Any

import mindspore
from mindspore import nn

from ..config.errors import ConfigError
from .plugin import Plugin
from .quick.suitability import is_on_cpu

_HEAVY_LAYERS = (nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.Conv2dTranspose, nn.Dense)
_GROWTH_INTERVAL = 1000


class HalfPrecision(Plugin):
    """Convolutions and dense layers compute in 16 bits. Weights, and all else, stay in 32."""

    def __init__(self, precision: str) -> None:
        if precision == "bf16" and is_on_cpu():
            raise ConfigError("MindSpore has no bf16 convolution on a CPU.", fix="use fp32, or a GPU or Ascend device.")
        self._dtype = mindspore.float16 if precision == "fp16" else mindspore.bfloat16

    def change(self, name: str, layer: Any) -> None:
        if isinstance(layer, _HEAVY_LAYERS):
            layer.to_float(self._dtype)
            # Not a forward hook, which compiling drops from an item of a SequentialCell.
            layer.construct_in_16_bits, layer.construct = layer.construct, MethodType(_back_in_32_bits, layer)


def _back_in_32_bits(self: Any, *inputs: Any, **keywords: Any) -> Any:
    return self.construct_in_16_bits(*inputs, **keywords).astype(mindspore.float32)


class LossScale:
    """Halves after an overflow, and doubles after many steps without one."""

    def __init__(self) -> None:
        self.value, self.clean_steps = 2.0**12, 0

    def update(self, is_finite: bool) -> None:
        self.clean_steps = self.clean_steps + 1 if is_finite else 0
        if not is_finite or self.clean_steps % _GROWTH_INTERVAL == 0:
            self.value = min(self.value * 2, 2.0**24) if is_finite else max(self.value / 2, 1.0)

    def state_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
