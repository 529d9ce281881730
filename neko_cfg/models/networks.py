"""Reference networks. Each is a `body` and a `head`, so that patterns such as 'head.*' fit them all."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from mindspore import nn


class _Network(nn.Cell):
    def __init__(self, layers: list[Any], features: int, outputs: int) -> None:
        super().__init__()
        self.body = nn.SequentialCell(layers)
        self.head = nn.Dense(features, outputs)

    def construct(self, x: Any) -> Any:
        return self.head(self.body(x))


def _dense_layers(widths: Sequence[int]) -> list[Any]:
    return [layer for pair in itertools.pairwise(widths) for layer in (nn.Dense(*pair), nn.ReLU())]


def _normalised_convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> list[Any]:
    return [nn.Conv2d(inputs, outputs, size, stride, pad_mode="pad", padding=size // 2), nn.BatchNorm2d(outputs)]


def _pooled() -> list[Any]:
    return [nn.AdaptiveAvgPool2d(1), nn.Flatten()]


class MLP(_Network):
    def __init__(self, in_features: int, num_classes: int, hidden: Sequence[int] = (128,)) -> None:
        widths = [in_features, *hidden]
        super().__init__([nn.Flatten(), *_dense_layers(widths)], widths[-1], num_classes)


class LeNet(_Network):
    """LeNet-5 with ReLU and max pooling, for images of 28 by 28."""

    def __init__(self, num_classes: int = 10, in_channels: int = 1) -> None:
        first = [nn.Conv2d(in_channels, 6, 5, has_bias=True), nn.ReLU(), nn.MaxPool2d(2, stride=2)]
        second = [nn.Conv2d(6, 16, 5, pad_mode="valid", has_bias=True), nn.ReLU(), nn.MaxPool2d(2, stride=2)]
        super().__init__([*first, *second, nn.Flatten(), *_dense_layers([400, 120, 84])], 84, num_classes)


class SmallConvNet(_Network):
    """Three convolutions and global pooling, for images of any small size."""

    def __init__(self, num_classes: int = 10, in_channels: int = 1, width: int = 16, dropout: float = 0.0) -> None:
        layers = [*_normalised_convolution(in_channels, width), nn.ReLU()]
        layers += [*_normalised_convolution(width, 2 * width), nn.ReLU(), nn.MaxPool2d(2, stride=2)]
        layers += [*_normalised_convolution(2 * width, 4 * width), nn.ReLU(), *_pooled(), nn.Dropout(p=dropout)]
        super().__init__(layers, 4 * width, num_classes)


class _ResidualBlock(nn.Cell):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        layers = [
            *_normalised_convolution(inputs, outputs, 3, stride),
            nn.ReLU(),
            *_normalised_convolution(outputs, outputs),
        ]
        self.change = nn.SequentialCell(layers)
        self.shortcut = nn.SequentialCell([] if stride == 1 else _normalised_convolution(inputs, outputs, 1, stride))
        self.activation = nn.ReLU()

    def construct(self, x: Any) -> Any:
        return self.activation(self.change(x) + self.shortcut(x))


class ResNet(_Network):
    """`depth` basic blocks at each of `widths`. For `small_images`, such as CIFAR's, the stem does not shrink them."""

    def __init__(
        self, widths: Sequence[int], depth: int, num_classes: int, in_channels: int, small_images: bool
    ) -> None:
        layers = [*_normalised_convolution(in_channels, widths[0], *((3, 1) if small_images else (7, 2))), nn.ReLU()]
        layers += [] if small_images else [nn.MaxPool2d(3, stride=2, pad_mode="same")]
        channels = [widths[0], *(width for width in widths for _ in range(depth))]
        blocks = itertools.starmap(_ResidualBlock, itertools.pairwise(channels))
        super().__init__([*layers, *blocks, *_pooled()], widths[-1], num_classes)


def resnet18(num_classes: int = 10, in_channels: int = 3, small_images: bool = False) -> ResNet:
    return ResNet((64, 128, 256, 512), 2, num_classes, in_channels, small_images)


def resnet20(num_classes: int = 10, in_channels: int = 3) -> ResNet:
    return ResNet((16, 32, 64), 3, num_classes, in_channels, small_images=True)
