"""Buckets decide which samples share a batch, and at what size."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .context import active
from .handler import DataHandler, Sample
from .vision import Resize, Size, height_and_width


class Group(NamedTuple):
    indices: Any
    size: tuple[int, int] | None


class _BucketSize(DataHandler):
    """Scales and crops a sample's images to the size that its bucket chose."""

    batched = True

    def handle(self, **entries: Any) -> Sample:
        size = active().size
        return Resize(size)(entries) if size else entries

    @property
    def name(self) -> str:
        return "the bucket's resize"


class BaseBucket:
    """Any samples may share a batch, at the size that they have."""

    handler = _BucketSize()
    handler.__qualname__, handler.__module__ = "BaseBucket.handler", __name__  # type: ignore[attr-defined]

    def groups(self, count: int, size_of: Callable[[int], tuple[int, int]]) -> list[Group]:
        """`size_of` gives a sample's (height, width), and may have to open its file."""
        return [Group(np.arange(count), None)]


class FixedBucket(BaseBucket):
    """One size for all. Put `FixedBucket.handler` in the chain, after the image is loaded."""

    def __init__(self, target_size: Size = 224) -> None:
        self.size = height_and_width(target_size)

    def groups(self, count: int, size_of: Callable[[int], tuple[int, int]]) -> list[Group]:
        return [Group(np.arange(count), self.size)]


class RatioBucket(BaseBucket):
    """Batches of like aspect ratio, in at most `num_bucket` shapes, since each shape is compiled anew."""

    def __init__(self, target_area: int = 224 * 224, step_size: int = 8, num_bucket: int = 5) -> None:
        self.target_area, self.step_size, self.num_bucket = target_area, step_size, num_bucket

    def groups(self, count: int, size_of: Callable[[int], tuple[int, int]]) -> list[Group]:
        ratios = np.array([math.log(width / height) for height, width in map(size_of, range(count))])
        centres = np.linspace(np.quantile(ratios, 0.01), np.quantile(ratios, 0.99), self.num_bucket)
        for _ in range(20):  # k-means, which settles quickly in one dimension
            nearest = np.abs(ratios[:, None] - centres).argmin(1)
            centres = np.array([ratios[nearest == index].mean() for index in np.unique(nearest)])
        sizes = [self._size(math.exp(centre)) for centre in centres]
        chosen = np.array([sizes.index(size) for size in sizes])[np.abs(ratios[:, None] - centres).argmin(1)]
        return [Group(np.flatnonzero(chosen == index), sizes[index]) for index in np.unique(chosen)]

    def _size(self, ratio: float) -> tuple[int, int]:
        sides = (math.sqrt(self.target_area / ratio), math.sqrt(self.target_area * ratio))
        height, width = (max(1, round(side / self.step_size)) * self.step_size for side in sides)
        return height, width
