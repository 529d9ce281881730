"""From image files to resized pictures in one go. For a small file, the general steps cost more than its pixels do."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from ..cache import CachedImage
from ..collate import as_planes, stack
from ..context import Context
from ..pictures import in_mode, read_image
from ..transform import Shortcut, Transform
from ..types import PILImage
from .motions import Motion, Scaling
from .steps import Resize


@dataclass
class ReadAndResize(Shortcut):
    """What a `LoadImageHandler` does, and then `resize` or the bucket's handler if one follows it."""

    rest: list[Transform]
    mode: str
    resize: Resize | None = None
    to_bucket: bool = False

    def takes(self, sample: Any) -> bool:
        """Only if nothing beside the image could have to move with it."""
        if type(sample) is not dict or type(sample.get("image")) not in (str, bytes):
            return False
        return all(
            isinstance(value, (int, float, np.number))
            or key == "image"
            or (key == "label" and type(value) is np.ndarray and value.ndim < 2)
            for key, value in sample.items()
        )

    def samples(self, samples: list[Any], context: Context) -> Iterator[Any]:
        for sample, picture in zip(samples, self._pictures(samples, context), strict=True):
            yield sample | {"image": _as_image(picture)}

    def batch(self, samples: list[Any], context: Context) -> Any:
        pictures = [
            one if isinstance(one, CachedImage) else CachedImage.of(one) for one in self._pictures(samples, context)
        ]
        if len({picture.size for picture in pictures}) > 1:
            images = stack([_as_image(picture) for picture in pictures])
        else:
            shape = (*pictures[0].size[::-1], -1)
            images = as_planes([np.frombuffer(picture.pixels, np.uint8).reshape(shape) for picture in pictures])
        return stack([sample | {"image": None} for sample in samples]) | {"image": images}

    def _pictures(self, samples: list[Any], context: Context) -> Iterable[CachedImage | Image.Image]:
        """One at a time, since a batch of photographs at their full size may not fit in memory."""
        at_least = context.size if self.to_bucket else None
        resize, cache = Resize(at_least) if at_least else self.resize, context.cache
        if resize:
            context.advance(type(resize).__name__)
        reading = self.mode, at_least, resize and (type(resize).__name__, resize.size, resize.method, context.split)
        motions: dict[tuple[int, int], tuple[Motion, bool]] = {}

        def motion_for(picture: CachedImage | Image.Image) -> tuple[Motion | None, bool]:
            """The motion of the whole batch, were it all of this size; and whether it is the same in every epoch."""
            size = picture.size[::-1]
            if resize and size not in motions:
                motions[size] = resize.motion(context, size), resize.is_fixed(context, size)
            return motions.get(size, (None, False))

        for position, sample in enumerate(samples):
            key = cache.key(sample["image"], *reading) if cache else None
            found = cache.get(key) if cache and key else None
            picture = found or in_mode(read_image(sample["image"], at_least), self.mode)
            motion, is_fixed = motion_for(picture)
            result: CachedImage | Image.Image = picture
            if isinstance(motion, Scaling):
                result = motion.picture(picture.image() if isinstance(picture, CachedImage) else picture, position)
            # A fixed resize is kept as well. It leaves a picture of its own size alone, so it is not done twice.
            lasting = result if is_fixed else picture
            if cache and key and not found and isinstance(lasting, Image.Image):
                kept = cache.offer(key, lasting)
                result = kept if kept and lasting is result and not self.rest else result
            yield result


def _as_image(picture: CachedImage | Image.Image) -> PILImage:
    return PILImage.cast(picture.image() if isinstance(picture, CachedImage) else picture)
