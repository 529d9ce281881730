"""An exponential moving average of weights."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from mindspore import nn, ops

from ..backend.tensors import Unowned, each, variable
from ..config.errors import ConfigError


class MovingAverage(nn.Cell):
    """Each call moves `averages` towards `sources`. Early calls move further, so the start is soon forgotten."""

    def __init__(self, sources: Iterable[Any], averages: Iterable[Any], decay: float, name: str) -> None:
        super().__init__(auto_prefix=False)
        if not 0 <= decay < 1:
            raise ConfigError(f"an EMA decay of {decay} is outside 0 to 1.", fix="use a value such as 0.999.")
        self.sources, self.averages = Unowned(tuple(sources)), Unowned(tuple(averages))
        self.decay = decay
        self.count = variable(f"{name}_count", 0)

    @property
    def pairs(self) -> list[tuple[Any, Any]]:
        return list(zip(self.sources.value, self.averages.value, strict=True))

    def construct(self) -> Any:
        ops.assign_add(self.count, ops.ones_like(self.count))
        share = 1 - ops.minimum(self.count / (self.count + 9), self.decay)
        each(ops.partial(_approach, share), self.sources.value, self.averages.value)
        return share


def _approach(share: Any, source: Any, average: Any) -> Any:
    return ops.assign(average, ops.cast(average + (source - average) * share, average.dtype))
