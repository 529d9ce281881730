"""The table of functions that have a quicker, equal form on a CPU. A step that is being compiled gets those forms."""

from __future__ import annotations

from typing import Any

from mindspore import ops

from ..losses import cross_entropies
from ..stand_ins import twin
from . import forms, softmax
from .suitability import suits

_FEWEST_CLASSES = 32  # on shorter rows, the quicker kernels gain nothing

# By its own name, a stock function would be swapped here as well.
_stock_cross_entropies, _stock_gelu = twin(cross_entropies), twin(ops.gelu)
_stock_leaky_relu, _stock_softmax = twin(ops.leaky_relu), twin(ops.softmax)


# These have the stock functions' parameters, and leave to them any input that a form does not cover.


def _cross_entropies(rows: Any, shares: Any) -> Any:
    if suits(rows) and rows.shape[1] >= _FEWEST_CLASSES and rows.shape == shares.shape:
        return softmax.cross_entropies(rows, shares)
    return _stock_cross_entropies(rows, shares)


def _gelu(input: Any, approximate: Any = "none") -> Any:
    return forms.gelu(input) if approximate == "tanh" and suits(input) else _stock_gelu(input, approximate)


def _leaky_relu(input: Any, alpha: Any = 0.2) -> Any:
    if suits(input) and isinstance(alpha, (int, float)):
        return forms.leaky_relu(input, alpha)
    return _stock_leaky_relu(input, alpha)


def _softmax(input: Any, axis: Any = -1, *, dtype: Any = None) -> Any:
    if suits(input) and dtype is None and isinstance(axis, int) and axis in (-1, input.ndim - 1):
        return softmax.along_last_axis(input)
    return _stock_softmax(input, axis, dtype=dtype)


FUNCTIONS = {cross_entropies: _cross_entropies, ops.gelu: _gelu, ops.leaky_relu: _leaky_relu, ops.softmax: _softmax}
