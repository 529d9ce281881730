"""Buckets that choose the size of a batch's images."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..bucket import Bucket, Group
from ..chains import DataHandler
from ..context import active
from ..sources import Sample
from .steps import Resize, Size, height_and_width


class _BucketSize(DataHandler):
    """Scales and crops a sample's images to the size that its bucket chose."""

    batched = True
    resizes_to_bucket = True

    def handle(self, **entries: Any) -> Sample:
        size = active().size
        return Resize(size)(entries) if size else entries

    @property
    def name(self) -> str:
        return "the bucket's resize"


class BaseBucket(Bucket):
    """Any samples may share a batch, at the size that they have."""

    handler = _BucketSize()
    handler.__qualname__, handler.__module__ = "BaseBucket.handler", __name__  # type: ignore[attr-defined]


class FixedBucket(BaseBucket):
    """One size for all. Put `FixedBucket.handler` in the chain, after the image is loaded."""

    def __init__(self, target_size: Size = 224) -> None:
        self.size = height_and_width(target_size)

    def groups(self, dataset: Any) -> list[Group]:
        return [Group(np.arange(len(dataset)), self.size)]


class RatioBucket(BaseBucket):
    """Batches of like aspect ratio, in at most `num_bucket` shapes, since each shape is compiled anew."""

    def __init__(self, target_area: int = 224 * 224, step_size: int = 8, num_bucket: int = 5) -> None:
        self.target_area, self.step_size, self.num_bucket = target_area, step_size, num_bucket

    def groups(self, dataset: Any) -> list[Group]:
        shapes = map(dataset.source.image_size, range(len(dataset)))
        ratios = np.array([math.log(width / height) for height, width in shapes])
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
