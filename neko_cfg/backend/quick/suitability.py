"""Where a quicker form may stand in for the stock one."""

from __future__ import annotations

import math
from typing import Any

import mindspore
from mindspore import nn, ops

FEWEST_ELEMENTS = 2**14  # below this, more operators cost more than quicker ones save


def is_on_cpu() -> bool:
    return bool(mindspore.get_context("device_target") == "CPU")


def suits(x: Any) -> Any:
    """Eager code stays stock: there, MindSpore can lose the gradient of a gradient at a reshape or a `bprop`."""
    return isinstance(x, mindspore.Tensor) and _is_being_compiled() and _is_large_float(x.shape, x.dtype)


class _IsBeingCompiled(nn.Cell):
    """The compiler reads a cell's `construct`, and passes its `__call__` by."""

    def __call__(self) -> bool:
        return False

    def construct(self) -> bool:
        return True


_is_being_compiled = _IsBeingCompiled()


@ops.constexpr(check=False)
def _is_large_float(shape: Any, dtype: Any) -> bool:
    is_fixed = isinstance(shape, tuple) and all(isinstance(side, int) and side > 0 for side in shape)
    return is_fixed and dtype == mindspore.float32 and math.prod(shape) >= FEWEST_ELEMENTS
