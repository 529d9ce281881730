"""The operators that the forms are made of. Called directly, they compile sooner than a tensor's methods do.

Broadcasting is slow on a CPU, while matrix products and arithmetic on equal shapes are quick. So a number is spread
over a whole row before it is used.
"""

from __future__ import annotations

from typing import Any

import mindspore
import numpy as np
from mindspore import ops

gather, reshape, transpose = ops.Gather(), ops.Reshape(), ops.Transpose()
product, product_with_rows = ops.MatMul(), ops.MatMul(transpose_b=True)
products_with_rows = ops.BatchMatMul(transpose_b=True)
add_all, sums, _tile = ops.AddN(), ops.ReduceSum(keep_dims=True), ops.Tile()


@ops.constexpr
def filled(rows: int, columns: int, value: float) -> Any:
    return mindspore.Tensor(np.full((rows, columns), value, np.float32))


def across(column: Any, length: int) -> Any:
    """Each number of the column, repeated along a row."""
    return _tile(column, (1, length))


def column_sums(rows: Any) -> Any:
    return reshape(product(filled(1, rows.shape[0], 1.0), rows), (-1,))
