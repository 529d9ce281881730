"""The operators that the forms are made of. Called directly, they compile sooner than a tensor's methods do.

Broadcasting is slow on a CPU, while matrix products and arithmetic on equal shapes are quick. So spreading a number is
a product with a constant row.
"""

from __future__ import annotations

from typing import Any

import mindspore
import numpy as np
from mindspore import ops

gather, reshape, transpose = ops.Gather(), ops.Reshape(), ops.Transpose()
product, product_with_rows = ops.MatMul(), ops.MatMul(transpose_b=True)
products_with_rows = ops.BatchMatMul(transpose_b=True)
sums = ops.ReduceSum(keep_dims=True)


@ops.constexpr
def filled(rows: int, columns: int, value: float) -> Any:
    return mindspore.Tensor(np.full((rows, columns), value, np.float32))


def across(column: Any, length: int, factor: float = 1.0) -> Any:
    """Each number of the column, times `factor`, repeated along a row."""
    return product(column, filled(1, length, factor))


def column_sums(rows: Any) -> Any:
    return reshape(product(filled(1, rows.shape[0], 1.0), rows), (-1,))
