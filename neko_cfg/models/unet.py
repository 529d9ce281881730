"""A U-Net (Ronneberger et al., 2015), for masks and for images."""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any

from mindspore import nn, ops


def _convolutions(inputs: int, outputs: int, stride: int = 1, *, norm: bool) -> nn.SequentialCell:
    # With no norm to restore its scale, the signal would fade under the default weights.
    layers, options = [], {} if norm else dict(has_bias=True, weight_init="he_normal", bias_init="zeros")
    for channels, step in ((inputs, stride), (outputs, 1)):
        convolution = nn.Conv2d(channels, outputs, 3, step, pad_mode="pad", padding=1, **options)
        norms = [nn.GroupNorm(math.gcd(outputs, 4), outputs)] if norm else []
        layers += [convolution, *norms, nn.LeakyReLU(0.1)]
    return nn.SequentialCell(layers)


class UNet(nn.Cell):
    """From (samples, in_channels, height, width) to `num_classes` values for each pixel, at any size.

    It halves the image `depth` times, doubling its channels from `width` each time. The last layer is `head`.

    With `restores`, it learns what to add to its input, starting from nothing. It then has no norms, whose
    statistics would differ between the patches that it trains on and whole images.
    """

    def __init__(
        self, num_classes: int, in_channels: int = 3, width: int = 16, depth: int = 3, restores: bool = False
    ) -> None:
        super().__init__()
        block = functools.partial(_convolutions, norm=not restores)
        levels = list(itertools.pairwise(width * 2**level for level in range(depth + 1)))
        self.stem = block(in_channels, width)
        self.down = nn.CellList([block(narrow, wide, stride=2) for narrow, wide in levels])
        self.narrow = nn.CellList([nn.Conv2d(wide, narrow, 1) for narrow, wide in levels])
        self.up = nn.CellList([block(2 * narrow, narrow) for narrow, _ in levels])
        self.enlarge = nn.Upsample(scale_factor=2.0, recompute_scale_factor=True)
        start = "zeros" if restores else None
        self.head = nn.Conv2d(width, num_classes, 1, has_bias=True, weight_init=start, bias_init=start)
        self.depth, self.restores = depth, restores

    def construct(self, image: Any) -> Any:
        skips = [self.stem(image)]
        for block in self.down:
            skips.append(block(skips[-1]))
        x = skips[-1]
        for level in range(self.depth - 1, -1, -1):
            skip, x = skips[level], self.enlarge(self.narrow[level](x))
            if x.shape != skip.shape:  # an odd side was rounded up when it was halved
                x = x[:, :, : skip.shape[2], : skip.shape[3]]
            x = self.up[level](ops.cat((skip, x), 1))
        return self.head(x) + image if self.restores else self.head(x)
