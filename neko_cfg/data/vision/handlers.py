"""Handlers that read and transform the images of a sample."""

from __future__ import annotations

import copy
import os
from typing import Any

import numpy as np
from PIL import Image

from ..cache import MODES, remembered
from ..chains import DataHandler
from ..collate import Ragged, stack
from ..context import Context, active
from ..errors import DataError
from ..keymap import KeyMapSpec, parse_key_map
from ..pictures import eight_bits, in_mode, read_image
from ..pipeline import Compose, as_step, count_before_stacking
from ..sources import Sample
from ..transform import ItemTransform, Shortcut, Transform
from ..types import MASK_KEYS, Mask, PILImage, PILMask, as_image, is_image, white
from .buckets import BaseBucket
from .scene import Scene, key_of
from .shortcut import ReadAndResize
from .steps import RandomResizedCrop, Resize, SceneStep
from .unseen_motion import has_moved

_IMAGE = "image -> image"
_PLAIN = parse_key_map(_IMAGE)


class _OneImage(DataHandler):
    batched = True

    @property
    def read_key(self) -> Any:
        return self.key_map_in[0][0][0] if self.key_map_in else "image"

    def is_plain(self, kind: type) -> bool:
        """Whether it is just that handler, on the entry `image`, in training and outside it."""
        return type(self) is kind and self.key_map_in == self.key_map_out == _PLAIN and self.split_idx is None

    def typed(self, value: Any, is_batch: bool) -> Any:
        """A bare array as an image; or as a mask, if it is whole numbers from `label` or `mask`."""
        if isinstance(value, Ragged):
            return stack([self.typed(sample, False) for sample in value])
        is_classes = type(value) is np.ndarray and value.ndim - is_batch == 2 and value.dtype.kind in "biu"
        return value.view(Mask) if is_classes and self.read_key in MASK_KEYS else as_image(value, is_batch)


class LoadImageHandler(_OneImage):
    """Reads a path, bytes or an opened image as an upright image in `mode`. From `label` or `mask` it reads a mask.

    An array keeps its channels, and its 16 bits become 8, as a file's do, unless `mode` is "I;16".
    """

    reads_images = True

    def __init__(self, mode: str = "RGB", key_map_in: KeyMapSpec = _IMAGE, key_map_out: KeyMapSpec = _IMAGE) -> None:
        super().__init__(key_map_in, key_map_out)
        self.mode = mode

    def encodes(self, sample: dict) -> Sample:  # type: ignore[type-arg]
        context = active()
        if context.is_resized_at_once and any(np.ndim(part) > 1 for part in _beside(sample, self.read_key)):
            context.is_resized_at_once = False  # masks and boxes are measured in the pixels of the whole image
        return super().encodes(sample)

    def handle(self, image: Any) -> Sample:
        context = active()
        if isinstance(image, np.ndarray):
            image = self.typed(image, context.is_batch)
            is_deep = is_image(image) and white(image) == 65535 and not self.mode.startswith("I")
            return {"image": eight_bits(image) if is_deep else image}
        if self.read_key in MASK_KEYS and not isinstance(image, PILImage):
            return {"image": PILMask.create(image)}
        at_least, mode = context.size if context.is_resized_at_once else None, self.mode or PILImage.default_mode
        picture = remembered(lambda: in_mode(read_image(image, at_least), mode), image, mode, at_least, None)
        return {"image": PILImage.cast(picture)}

    def shortcut(self, following: list[Transform]) -> Shortcut | None:
        if not self.is_plain(LoadImageHandler) or self.mode not in MODES:
            return None
        second, rest = next(iter(following), None), following[1:]
        if second and second.resizes_to_bucket:
            return ReadAndResize(rest, self.mode, to_bucket=True) if type(second) is type(BaseBucket.handler) else None
        if isinstance(second, ImageHandler) and second.is_plain(ImageHandler):
            first, *others = second.transform.unrolled() or [second]
            if isinstance(first, Resize) and type(first) in (Resize, RandomResizedCrop) and first.split_idx is None:
                return ReadAndResize([second.with_steps(others), *rest] if others else rest, self.mode, first)
        return ReadAndResize(following, self.mode)


def _beside(sample: Sample, image_key: Any) -> list[Any]:
    """The other entries that could be measured in pixels."""
    return [part for key, part in sample.items() if key != image_key and isinstance(part, (np.ndarray, Image.Image))]


class ImageHandler(_OneImage):
    """Applies `transform`, one step or a list, to one image. Its masks, boxes, points and target move with it.

    If the result goes to another entry, they stay with the original, except those that the key maps also name.
    """

    _left_to_others: frozenset[Any] = frozenset()

    def __init__(self, transform: Any, key_map_in: KeyMapSpec = _IMAGE, key_map_out: KeyMapSpec = _IMAGE) -> None:
        super().__init__(key_map_in, key_map_out)
        self.transform = as_step(transform)

    @property
    def _written_key(self) -> Any:
        return next((key for steps, key in self.key_map_out or _PLAIN if steps == ("image",)), None)

    @property
    def _may_move(self) -> bool:
        return any(step.is_foreign or _moves(step) for step in self.transform.all_steps())

    def beside(self, others: list[Transform]) -> Transform:
        moving = (other for other in others if isinstance(other, ImageHandler) and other._may_move)
        own = copy.copy(self)
        own._left_to_others = frozenset(other._written_key for other in moving if other is not self)
        return own

    def encodes(self, sample: dict) -> Sample:  # type: ignore[type-arg]
        entries, written = self.routed_in(sample), self._written_key
        takes_along = written == "image" or (written == self.read_key and "image" not in sample)
        along = {}
        if takes_along and type(self).handle is ImageHandler.handle:  # a subclass's takes the image alone
            staying = (self.read_key, "image", *self._left_to_others)
            along = {key: part for key, part in sample.items() if key not in staying and not _is_other_image(key, part)}
        result = self.handle(**(along | entries))
        return sample | {key: result[key] for key in along if result[key] is not along[key]} | self.routed_out(result)

    def handle(self, image: Any, **others: Any) -> Sample:
        if isinstance(image, (str, bytes, os.PathLike)):
            raise DataError("the image has not been read yet. Put a LoadImageHandler() before this step.")
        image = self.typed(image, active().is_batch)
        if all(_is_scalar(value, active().is_batch) for value in others.values()):
            return others | {"image": self.transform(image)}
        return _with_companions(self.transform)({"image": image} | others)

    def unrolled(self) -> list[Transform]:
        if not self.is_plain(ImageHandler):
            return [self]
        steps = self.transform.unrolled()
        count = count_before_stacking(steps)
        head, tail = self.with_steps(steps[:count]), self.with_steps(steps[count:])
        tail.keeps_size = True
        return [head, tail] if count else [tail]

    def with_steps(self, steps: list[Transform]) -> ImageHandler:
        other = copy.copy(self)
        other.transform = Compose(steps)
        return other

    def decodes(self, sample: dict) -> Sample:  # type: ignore[type-arg]
        key = self._written_key
        return sample | {key: self.transform.decode(sample[key])} if key in sample else sample


def _moves(step: Transform) -> bool:
    return isinstance(step, SceneStep) and step.moves_pixels


def _is_other_image(key: Any, value: Any) -> bool:
    first = value[0] if isinstance(value, Ragged) else value
    return key not in MASK_KEYS and (is_image(first) or (str(key).startswith("image_") and type(first) is np.ndarray))


def _is_scalar(value: Any, is_batch: bool) -> bool:
    return isinstance(value, (int, float, np.generic)) or (isinstance(value, np.ndarray) and value.ndim == is_batch)


def _with_companions(step: Transform) -> Transform:
    """The same steps, over a sample in place of its image."""
    if not isinstance(step, Compose):
        return step if _moves(step) else _OnImage(step)
    whole = copy.copy(step)
    whole.steps = [_with_companions(inner) for inner in step.steps]
    return whole


class _OnImage(ItemTransform):
    """A step that is not known to move pixels. It gets the image, and what its own `encodes` name by type."""

    def __init__(self, step: Transform) -> None:
        self.step = step

    @property
    def name(self) -> str:
        return self.step.name

    def needs_single(self, context: Context) -> bool:
        return self.step.needs_single(context)

    def encodes(self, sample: dict) -> Sample:  # type: ignore[type-arg]
        image = sample["image"]
        if not self.step.is_foreign:
            return sample | {"image": self.step(image)}
        keys = ["image", *(key for key, value in sample.items() if key != "image" and self.step.has_method_for(value))]
        uses = dict(active().uses)
        results = self.step(tuple(sample[key] for key in keys)) if keys[1:] else [self.step(image)]
        if has_moved(self.step, image, results[0], uses) and (left := _left_behind(sample, keys)):
            problem = f"this step moves the image, but cannot move {left[0]!r} with it."
            raise DataError(f"{problem} Use a built-in step, an ImageTransform, or a function of the whole sample.")
        return sample | dict(zip(keys, results, strict=True))


def _left_behind(sample: Sample, keys: list[Any]) -> list[str]:
    scene = Scene(sample, False)
    return sorted({key_of(place) for place in scene.companions() + scene.images} - set(keys))
