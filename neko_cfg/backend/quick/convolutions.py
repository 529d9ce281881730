"""Quicker gradients of a convolution with a stride of 1 and few filters.

oneDNN unfolds each image once for every place in the kernel, and multiplies the result by a matrix with one row for
each filter. With few filters that product is thin, and the unfolding takes most of the time. So the kernel's rows
become filters of their own: a 3x3 kernel with 16 filters is a 1x3 kernel with 48, whose three groups of outputs are
shifted and added. That unfolds a third as much. And since no row of an image then touches another, images can be cut
into strips.
"""

from __future__ import annotations

from typing import Any

import mindspore
import numpy as np
from mindspore import nn, ops
from mindspore.ops.operations._grad_ops import Conv2DBackpropFilter

from .operators import gather, reshape, transpose

# oneDNN gives each thread whole images only if they are small. Sharing out one image pays only if it is large.
_PIXELS_IN_A_STRIP = range(128, 512)
_PIXELS_WORTH_SHARING = 2048
_side_by_side = ops.Concat(1)


class RowByRow(nn.Cell):
    """Gives what `stock`, an `ops.Conv2D`, gives. Only the gradients are restated."""

    def __init__(self, stock: Any) -> None:
        super().__init__()
        rows, columns = stock.kernel_size
        same = (rows - 1) // 2, rows // 2, (columns - 1) // 2, columns // 2
        self.top, _, left, right = same if stock.pad_mode == "same" else stock.padding
        one_row = dict(kernel_size=(1, columns), pad_mode="pad", pad=(0, 0, left, right), pad_list=(0, 0, left, right))
        self.stock = stock
        self.of_images = ops.Conv2DBackpropInput(rows * stock.out_channel, **one_row)
        self.of_kernel = Conv2DBackpropFilter(rows * stock.out_channel, **one_row)

    def construct(self, x: Any, weight: Any) -> Any:
        return self.stock(x, weight)

    def bprop(self, x: Any, weight: Any, output: Any, gradient: Any) -> Any:
        blank, chosen, swap, shapes = _strips(x.shape, weight.shape, output.shape, self.top)
        as_lines, as_shifted, by_channel, by_strip, as_images, as_kernel, by_row = shapes
        shifted = reshape(gather(_side_by_side((reshape(gradient, as_lines), blank)), chosen, 1), as_shifted)
        images = reshape(transpose(reshape(x, by_channel), swap), as_images)
        of_images = self.of_images(shifted, reshape(transpose(weight, (2, 0, 1, 3)), as_kernel), as_images)
        of_kernel = reshape(self.of_kernel(shifted, images, as_kernel), by_row)
        of_x = reshape(transpose(reshape(of_images, by_strip), swap), x.shape)
        return of_x, transpose(of_kernel, (1, 2, 0, 3))


@ops.constexpr
def _strips(of_x: tuple[int, ...], of_weight: tuple[int, ...], of_output: tuple[int, ...], top: int) -> Any:
    """`chosen` is the output's line that each line of a strip meets under each row of the kernel, or a `blank` one."""
    (samples, channels, height, width), (filters, _, rows, columns), (lines, pixels) = of_x, of_weight, of_output[2:]
    fitting = [one for one in range(1, height + 1) if height % one == 0 and one * pixels in _PIXELS_IN_A_STRIP]
    tall = max(fitting) if fitting and height * pixels < _PIXELS_WORTH_SHARING else height
    count = height // tall
    strip, row, each_filter, line = np.ix_(range(count), range(rows), range(filters), range(tall))
    met = strip * tall + line + top - row
    chosen = np.where((met >= 0) & (met < lines), each_filter * lines + met, filters * lines)
    shapes = (
        (samples, filters * lines, pixels),
        (samples * count, rows * filters, tall, pixels),
        (samples, channels, count, tall * width),
        (samples, count, channels, tall * width),
        (samples * count, channels, tall, width),
        (rows * filters, channels, 1, columns),
        (rows, filters, channels, columns),
    )
    blank = mindspore.Tensor(np.zeros((samples, 1, pixels), np.float32))
    swap = (0, 2, 1, 3) if count > 1 else (0, 1, 2, 3)  # the compiler drops a transposition that changes nothing
    return blank, mindspore.Tensor(chosen.ravel(), mindspore.int32), swap, shapes
