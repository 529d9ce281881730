"""Residual networks (He et al., 2015), new or with the weights that timm and torchvision publish."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Sequence
from typing import Any

from mindspore import nn

from ..config.errors import ConfigError
from ..data import Normalize
from ..runs.inputs import outside_fact
from .key_names import renamed
from .loading import load_translated
from .networks import BodyAndHead, normalised_convolution, pooled
from .stem_pool import StemPool
from .weight_files import locate, open_weights, published_config

_WIDTHS = (64, 128, 256, 512)
# The blocks at each width, and whether they are bottlenecks.
_PUBLISHED = {
    "resnet18": ((2, 2, 2, 2), False),
    "resnet34": ((3, 4, 6, 3), False),
    "resnet50": ((3, 4, 6, 3), True),
    "resnet101": ((3, 4, 23, 3), True),
    "resnet152": ((3, 8, 36, 3), True),
}
_STEM_LAYERS = 4
_IMAGENET = dict(mean=[0.485, 0.456, 0.406], std=[0.229, 0.224, 0.225])

Pretrained = str | os.PathLike[str] | bool | None


class _ResidualBlock(nn.Cell):
    def __init__(self, inputs: int, width: int, stride: int, bottleneck: bool) -> None:
        super().__init__()
        self.outputs = 4 * width if bottleneck else width
        convolutions = [(inputs, width, 3, stride), (width, width, 3, 1)]
        if bottleneck:
            convolutions = [(inputs, width, 1, 1), (width, width, 3, stride), (width, self.outputs, 1, 1)]
        layers = [layer for sizes in convolutions for layer in (*normalised_convolution(*sizes), nn.ReLU())]
        self.change = nn.SequentialCell(layers[:-1])
        keeps_shape = stride == 1 and inputs == self.outputs
        self.shortcut = nn.SequentialCell(
            [] if keeps_shape else normalised_convolution(inputs, self.outputs, 1, stride)
        )
        self.activation = nn.ReLU()

    def construct(self, x: Any) -> Any:
        return self.activation(self.change(x) + self.shortcut(x))


class ResNet(BodyAndHead):
    """`depth` blocks at each of `widths`: one number, or one for each. A `bottleneck` gives four times its width.

    For `small_images`, such as CIFAR's, the stem does not shrink them. Else it ends in a pool. `stem_pool="pad"` pads
    that on all sides, as PyTorch does, and "same" as TensorFlow does. The default is "pad", or the form that loaded
    weights were trained with.
    """

    def __init__(
        self,
        widths: Sequence[int],
        depth: int | Sequence[int],
        num_classes: int,
        in_channels: int,
        small_images: bool,
        bottleneck: bool = False,
        stem_pool: str | None = None,
    ) -> None:
        layers = [*normalised_convolution(in_channels, widths[0], *((3, 1) if small_images else (7, 2))), nn.ReLU()]
        layers += [] if small_images else [StemPool(stem_pool)]
        depths = depth if isinstance(depth, Sequence) else [depth] * len(widths)
        block_widths = [width for width, count in zip(widths, depths, strict=True) for _ in range(count)]
        channels = widths[0]
        for before, width in itertools.pairwise([widths[0], *block_widths]):
            layers.append(_ResidualBlock(channels, width, 1 if width == before else 2, bottleneck))
            channels = layers[-1].outputs
        super().__init__([*layers, *pooled()], channels, num_classes)


def resnet18(
    num_classes: int | None = None,
    in_channels: int = 3,
    small_images: bool = False,
    pretrained: Pretrained = None,
    stem_pool: str | None = None,
) -> ResNet:
    """ResNet-18. `pretrained` is what `load_weights` takes, or True for timm's ImageNet weights.

    `num_classes` is by default that of those weights, or else 10. Any other number gives a new head.
    """
    return _published("resnet18", num_classes, in_channels, small_images, pretrained, stem_pool)


def resnet34(
    num_classes: int | None = None,
    in_channels: int = 3,
    small_images: bool = False,
    pretrained: Pretrained = None,
    stem_pool: str | None = None,
) -> ResNet:
    """ResNet-34, with the arguments of `resnet18`."""
    return _published("resnet34", num_classes, in_channels, small_images, pretrained, stem_pool)


def resnet50(
    num_classes: int | None = None,
    in_channels: int = 3,
    small_images: bool = False,
    pretrained: Pretrained = None,
    stem_pool: str | None = None,
) -> ResNet:
    """ResNet-50, with the arguments of `resnet18`. As in PyTorch, the stride is on each block's 3 by 3 convolution."""
    return _published("resnet50", num_classes, in_channels, small_images, pretrained, stem_pool)


def resnet20(num_classes: int = 10, in_channels: int = 3) -> ResNet:
    """The ResNet of 20 layers for small images."""
    return ResNet((16, 32, 64), 3, num_classes, in_channels, small_images=True)


def pretrained_resnet(pretrained: str | os.PathLike[str], num_classes: int | None = None) -> ResNet:
    """The ResNet of 18, 34, 50, 101 or 152 layers that these weights are for."""
    return _published(_contents(os.fspath(pretrained))["architecture"], num_classes, 3, False, pretrained, None)


def pretrained_normalize(pretrained: str | os.PathLike[str]) -> Normalize:
    """The `Normalize` step that these weights expect, by timm's config.json. Without one, it is ImageNet's."""
    config = published_config(os.fspath(pretrained)).get("pretrained_cfg", {})
    return Normalize(**{name: config.get(name, usual) for name, usual in _IMAGENET.items()})


def _published(
    name: str, num_classes: int | None, in_channels: int, small_images: bool, pretrained: Pretrained, pool: str | None
) -> ResNet:
    depths, bottleneck = _PUBLISHED[name]
    if not pretrained:
        return ResNet(_WIDTHS, depths, num_classes or 10, in_channels, small_images, bottleneck, pool)
    source = f"hf:timm/{name}.a1_in1k" if pretrained is True else os.fspath(pretrained)
    contents = _contents(source)
    if contents["architecture"] != name:
        problem = f"{source} is a {contents['architecture']}, not a {name}."
        raise ConfigError(problem, fix=f"use pretrained_resnet({source!r}), which builds the network that fits.")
    classes = num_classes or contents["classes"] or 10
    network = ResNet(_WIDTHS, depths, classes, in_channels, small_images, bottleneck, pool)
    skip = () if classes == contents["classes"] else "head"
    return load_translated(network, source, _with_our_names, skip)


def _contents(source: str) -> dict[str, Any]:
    """Which of the published networks the weights are for, and how many classes their head has."""

    def look_up() -> dict[str, Any]:
        # Some variants, such as those that blur before a stride, have the very same keys.
        stated = published_config(source).get("architecture")
        arrays = _with_our_names(open_weights(locate(source)).arrays)
        blocks = sum(bool(re.fullmatch(r"body\.\d+\.change\.0\.weight", key)) for key in arrays)
        form = blocks, f"body.{_STEM_LAYERS}.change.6.weight" in arrays
        found = [name for name, (depths, bottleneck) in _PUBLISHED.items() if (sum(depths), bottleneck) == form]
        if not found or stated not in (None, *found):
            problem = f"{source} is {f'a {stated}' if stated else 'no ResNet as timm or torchvision saves one'}."
            raise ConfigError(problem, fix=f"give weights of {', '.join(_PUBLISHED)}, or use load_weights(rename=).")
        return dict(architecture=found[0], classes=arrays["head.bias"].shape[0] if "head.bias" in arrays else None)

    return outside_fact(f"the ResNet in {source}", look_up)


def _with_our_names(arrays: dict[str, Any]) -> dict[str, Any]:
    """From the names of timm and torchvision. Our own stay."""
    pattern = re.compile(r"layer(\d+)\.(\d+)\.(?:(conv|bn)(\d)|downsample)\.")
    blocks = sorted({(int(found[1]), int(found[2])) for key in arrays if (found := pattern.match(key))})

    def our_name(key: str) -> str:
        if found := pattern.match(key):
            block = _STEM_LAYERS + blocks.index((int(found[1]), int(found[2])))
            part = f"change.{3 * (int(found[4]) - 1) + (found[3] == 'bn')}" if found[3] else "shortcut"
            return f"body.{block}.{part}.{key[found.end() :]}"
        layer, dot, rest = key.partition(".")
        return {"conv1": "body.0", "bn1": "body.1", "fc": "head"}.get(layer, layer) + dot + rest

    return renamed(arrays, our_name)
