"""Reference networks. Each is a `body` and a `head`, so that patterns such as 'head.*' fit them all."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from mindspore import nn


class BodyAndHead(nn.Cell):
    def __init__(self, layers: list[Any], features: int, outputs: int) -> None:
        super().__init__()
        self.body = nn.SequentialCell(layers)
        self.head = nn.Dense(features, outputs)

    def construct(self, x: Any) -> Any:
        return self.head(self.body(x))


def _dense_layers(widths: Sequence[int]) -> list[Any]:
    return [layer for pair in itertools.pairwise(widths) for layer in (nn.Dense(*pair), nn.ReLU())]


def normalised_convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> list[Any]:
    return [nn.Conv2d(inputs, outputs, size, stride, pad_mode="pad", padding=size // 2), nn.BatchNorm2d(outputs)]


def pooled() -> list[Any]:
    return [nn.AdaptiveAvgPool2d(1), nn.Flatten()]


class MLP(BodyAndHead):
    def __init__(self, in_features: int, num_classes: int, hidden: Sequence[int] = (128,)) -> None:
        widths = [in_features, *hidden]
        super().__init__([nn.Flatten(), *_dense_layers(widths)], widths[-1], num_classes)


class LeNet(BodyAndHead):
    """LeNet-5 with ReLU and max pooling, for images of 28 by 28."""

    def __init__(self, num_classes: int = 10, in_channels: int = 1) -> None:
        first = [nn.Conv2d(in_channels, 6, 5, has_bias=True), nn.ReLU(), nn.MaxPool2d(2, stride=2)]
        second = [nn.Conv2d(6, 16, 5, pad_mode="valid", has_bias=True), nn.ReLU(), nn.MaxPool2d(2, stride=2)]
        super().__init__([*first, *second, nn.Flatten(), *_dense_layers([400, 120, 84])], 84, num_classes)


class SmallConvNet(BodyAndHead):
    """Three convolutions and global pooling, for images of any small size."""

    def __init__(self, num_classes: int = 10, in_channels: int = 1, width: int = 16, dropout: float = 0.0) -> None:
        layers = [*normalised_convolution(in_channels, width), nn.ReLU()]
        layers += [*normalised_convolution(width, 2 * width), nn.ReLU(), nn.MaxPool2d(2, stride=2)]
        layers += [*normalised_convolution(2 * width, 4 * width), nn.ReLU(), *pooled(), nn.Dropout(p=dropout)]
        super().__init__(layers, 4 * width, num_classes)
