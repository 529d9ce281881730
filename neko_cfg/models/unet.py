"""A U-Net (Ronneberger et al., 2015), for masks and for images."""

from __future__ import annotations

import itertools
import math
from typing import Any

from mindspore import nn, ops


def _convolutions(inputs: int, outputs: int, stride: int = 1) -> nn.SequentialCell:
    layers = []
    for channels, step in ((inputs, stride), (outputs, 1)):
        convolution = nn.Conv2d(channels, outputs, 3, step, pad_mode="pad", padding=1)
        layers += [convolution, nn.GroupNorm(math.gcd(outputs, 4), outputs), nn.LeakyReLU(0.1)]
    return nn.SequentialCell(layers)


class UNet(nn.Cell):
    """From (samples, in_channels, height, width) to `num_classes` values for each pixel, at any size.

    It halves the image `depth` times, doubling its channels from `width` each time. The last layer is `head`.
    """

    def __init__(self, num_classes: int, in_channels: int = 3, width: int = 16, depth: int = 3) -> None:
        super().__init__()
        levels = list(itertools.pairwise(width * 2**level for level in range(depth + 1)))
        self.stem = _convolutions(in_channels, width)
        self.down = nn.CellList([_convolutions(narrow, wide, stride=2) for narrow, wide in levels])
        self.narrow = nn.CellList([nn.Conv2d(wide, narrow, 1) for narrow, wide in levels])
        self.up = nn.CellList([_convolutions(2 * narrow, narrow) for narrow, _ in levels])
        self.enlarge = nn.Upsample(scale_factor=2.0, recompute_scale_factor=True)
        self.head = nn.Conv2d(width, num_classes, 1, has_bias=True)
        self.depth = depth

    def construct(self, x: Any) -> Any:
        skips = [self.stem(x)]
        for block in self.down:
            skips.append(block(skips[-1]))
        x = skips[-1]
        for level in range(self.depth - 1, -1, -1):
            skip, x = skips[level], self.enlarge(self.narrow[level](x))
            if x.shape != skip.shape:  # an odd side was rounded up when it was halved
                x = x[:, :, : skip.shape[2], : skip.shape[3]]
            x = self.up[level](ops.cat((skip, x), 1))
        return self.head(x)
