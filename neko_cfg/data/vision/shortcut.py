"""From image files to resized pictures in one go. For a small file, the general steps cost more than its pixels do."""

from __future__ import annotations

import functools
from collections.abc import Iterator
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
from .motions import Scaling
from .steps import Resize

_Picture = CachedImage | Image.Image  # left in the form that it has, since each conversion is a copy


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
            yield sample | {"image": PILImage.cast(_as_pillow(picture))}

    def batch(self, samples: list[Any], context: Context) -> Any:
        pictures = list(map(_as_bytes, self._pictures(samples, context)))
        if len({picture.size for picture in pictures}) > 1:
            images = stack([PILImage.cast(picture.image()) for picture in pictures])
        else:
            shape = (*pictures[0].size[::-1], -1)
            images = as_planes([np.frombuffer(picture.pixels, np.uint8).reshape(shape) for picture in pictures])
        return stack([sample | {"image": None} for sample in samples]) | {"image": images}

    def _pictures(self, samples: list[Any], context: Context) -> Iterator[_Picture]:
        """One at a time, since a batch of photographs at their full size may not fit in memory."""
        at_least = context.size if self.to_bucket else None
        resize, cache = Resize(at_least) if at_least else self.resize, context.cache
        if resize:
            context.advance(type(resize).__name__)
        reading = self.mode, at_least, resize and (type(resize).__name__, resize.size, resize.method, context.split)

        @functools.cache
        def scaling(size: tuple[int, int]) -> tuple[Scaling | None, bool]:
            """That of the whole batch, were it all of this size; and whether it is the same in every epoch."""
            motion = resize and resize.motion(context, size)
            return (motion, resize.is_fixed(context, size)) if resize and isinstance(motion, Scaling) else (None, True)

        for position, sample in enumerate(samples):
            key = cache and cache.key(sample["image"], *reading)
            cached = cache.get(key) if cache and key else None
            picture = cached or in_mode(read_image(sample["image"], at_least), self.mode)
            motion, is_fixed = scaling(picture.size[::-1])
            result = motion.picture(_as_pillow(picture), position) if motion else picture
            if cache and key and not cached:
                # A fixed resize is kept done. It leaves a picture of its own size alone, so it is not done twice.
                kept = cache.offer(key, _as_pillow(result if is_fixed else picture))
                if kept and is_fixed and not self.rest:
                    result = kept  # whose bytes `batch` wants
            yield result


def _as_pillow(picture: _Picture) -> Image.Image:
    return picture.image() if isinstance(picture, CachedImage) else picture


def _as_bytes(picture: _Picture) -> CachedImage:
    return picture if isinstance(picture, CachedImage) else CachedImage.of(picture)
