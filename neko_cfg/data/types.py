"""The types that steps dispatch on. A value's type says how a step moves it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from PIL import Image

from .cache import remembered
from .errors import DataError
from .pictures import in_mode, mask_classes, read_image
from .show import Panel, show_boxes, show_image, show_mask, show_points, show_title

MASK_KEYS = ("label", "mask")

_WHITES = {"B": 255, "H": 65535}  # by the character of an array's type


class _Pixels(np.ndarray[Any, Any]):
    def show(self, ctx: Panel | None = None, **style: Any) -> Panel:
        return show_image(channels_last(self), ctx, **style)


class ImageArray(_Pixels):
    """Height, width, channels."""


class TensorImage(_Pixels):
    """Channels, height, width."""


class _Annotation(np.ndarray[Any, Any]):
    """An array with settings, which its slices and copies keep."""

    is_overlay = True

    def __array_finalize__(self, original: Any) -> None:
        if type(original) is type(self):
            vars(self).update(vars(original))

    def __reduce__(self) -> Any:
        return with_settings, (type(self), np.asarray(self), vars(self))


def with_settings(kind: Any, array: Any, settings: dict[str, Any]) -> Any:
    typed = array.view(kind)
    if settings:
        vars(typed).update(settings)
    return typed


class Mask(_Annotation):
    """A value for each pixel, which steps move with the image and never blend. Height and width are its last axes.

    It is made from an array, an image or a path. Where a step pads the image, the mask gets `fill` or else `ignore`,
    the value of pixels that have no class. With neither, padding is refused.
    """

    ignore: Any = None
    fill: Any = None

    def __new__(cls, values: Any, ignore: int | None = None, fill: float | None = None) -> Self:
        is_picture = isinstance(values, (Image.Image, str, bytes, os.PathLike))
        array = mask_classes(read_image(values)) if is_picture else np.asarray(values)
        if array.ndim < 2:
            raise DataError(f"a Mask has a height and a width, but this one has the shape {array.shape}.")
        for value in (ignore, fill):
            array = array if value is None else able_to_hold(array, value)
        return with_settings(cls, array, {"ignore": ignore, "fill": fill})

    @property
    def padding(self) -> Any:
        return self.ignore if self.fill is None else self.fill

    def show(self, ctx: Panel | None = None, **style: Any) -> Panel:
        return show_mask(np.asarray(self), ctx, self.ignore)


TensorMask = Mask


class Boxes(_Annotation):
    """Rows of (left, top, right, bottom) in pixels; with `format="xywh"`, given as (left, top, width, height).

    `labels` names the sample's entries that have a row for each box. A box that a step cuts off is dropped with those.
    """

    labels: tuple[str, ...] = ()

    def __new__(cls, values: Any, labels: str | Sequence[str] = (), format: str = "xyxy") -> Self:
        array = np.array(values, np.float32)
        array = array.reshape(-1, 4) if array.shape in ((0,), (4,)) else array
        names = (labels,) if isinstance(labels, str) else tuple(labels)
        if array.ndim < 2 or array.shape[-1] != 4 or format not in ("xyxy", "xywh"):
            raise DataError(f"Boxes are rows of four numbers as xyxy or xywh, not {array.shape} as {format}.")
        if not all(isinstance(name, str) for name in names):
            raise DataError("`labels` names an entry: write dict(boxes=Boxes(rows, labels='label'), label=classes).")
        if format == "xywh":
            array[..., 2:] += array[..., :2]
        if (array[..., 2:] < array[..., :2]).any():
            raise DataError("a box ends before it begins. For (left, top, width, height), say format='xywh'.")
        return with_settings(cls, array, {"labels": names})

    def show(self, ctx: Panel | None = None, **style: Any) -> Panel:
        return show_boxes(np.asarray(self), ctx, style.get("classes"))


class Keypoints(_Annotation):
    """Rows of (x, y), where (0, 0) is the middle of the top left pixel; or of (x, y, visibility).

    A point that leaves the image keeps its row, and its visibility becomes 0. `pairs` lists the rows that swap in a
    mirror, such as the left and the right eye.
    """

    pairs: Sequence[Sequence[int]] = ()

    def __new__(cls, values: Any, pairs: Sequence[Sequence[int]] = ()) -> Self:
        array = np.array(values, np.float32)
        array = array.reshape(-1, 2) if array.shape in ((0,), (2,)) else array
        if array.ndim < 2 or array.shape[-1] not in (2, 3):
            raise DataError(f"Keypoints are rows of (x, y) or (x, y, visibility), not of the shape {array.shape}.")
        return with_settings(cls, array, {"pairs": pairs})

    def show(self, ctx: Panel | None = None, **style: Any) -> Panel:
        return show_points(np.asarray(self), ctx)


class Unmoved(np.ndarray[Any, Any]):
    """An array that image steps leave alone, whatever its key and shape."""

    def __new__(cls, values: Any) -> Self:
        return np.asarray(values).view(cls)


class TensorCategory(np.ndarray[Any, Any]):
    """An index into a vocabulary."""


class Category(str):
    def show(self, ctx: Panel | None = None, **style: Any) -> Panel:
        return show_title(self, ctx)


class fastuple(tuple[Any, ...]):
    """A tuple made from its items, to subclass with a `show` method: `TitledImage(image, title)`."""

    def __new__(cls, *items: Any) -> Self:
        is_whole = len(items) == 1 and isinstance(items[0], (list, tuple))
        return super().__new__(cls, items[0] if is_whole else items)


class _Picture(Image.Image):
    default_mode: str | None = None

    @classmethod
    def create(cls, source: Any, mode: str | None = None) -> Self:
        """From a path, bytes, an array or an image; upright, as a viewer shows it."""
        if isinstance(source, np.ndarray):
            source = to_pillow(channels_last(source))
        mode = mode or cls.default_mode
        return cls.cast(remembered(lambda: cls._converted(read_image(source), mode), source, cls.__qualname__, mode))

    @classmethod
    def cast(cls, image: Image.Image) -> Self:
        image.load()
        picture: Any = image._new(image.im)
        picture.__class__ = cls
        return picture

    _converted = staticmethod(in_mode)

    def show(self, ctx: Panel | None = None, **style: Any) -> Panel:  # type: ignore[override]
        return show_image(np.asarray(self), ctx, **style)


class PILImage(_Picture):
    default_mode = "RGB"


class PILMask(_Picture):
    """Its pixel values are classes, so a palette is dropped, never applied."""

    is_overlay = True

    @staticmethod
    def _converted(image: Image.Image, mode: str | None) -> Image.Image:
        classes = Image.fromarray(mask_classes(image))
        return classes.convert(mode) if mode else classes

    def show(self, ctx: Panel | None = None, **style: Any) -> Panel:  # type: ignore[override]
        return show_mask(np.asarray(self), ctx)


def is_image(value: Any) -> bool:
    return isinstance(value, (_Pixels, Image.Image)) and not isinstance(value, PILMask)


def is_mask(value: Any) -> bool:
    return isinstance(value, (PILMask, Mask))


def as_image(array: Any, is_batch: bool) -> Any:
    """A bare array as an image. Its channels are last, unless that axis is long and the first is the shortest."""
    if type(array) is not np.ndarray:
        return array
    shape = array.shape[is_batch:]
    if len(shape) not in (2, 3):
        raise DataError(f"an image has 2 or 3 axes, but this array has {len(shape)}.")
    if len(shape) == 3 and shape[2] > 4 and shape[0] < min(shape[1:]):
        return array.view(TensorImage)
    return (array[..., None] if len(shape) == 2 else array).view(ImageArray)


def size_of(picture: Any, is_batch: bool) -> tuple[int, int]:
    """The (height, width) of an image or a mask."""
    if isinstance(picture, Image.Image):
        return picture.height, picture.width
    picture = as_image(picture, is_batch)
    height, width = picture.shape[-3:-1] if isinstance(picture, ImageArray) else picture.shape[-2:]
    return height, width


def with_masks(sample: dict[str, Any], is_batch: bool = False) -> dict[str, Any]:
    """A copy in which an opened picture under `label` or `mask`, or whole numbers of the image's size, is a mask."""
    typed, image = dict(sample), sample.get("image")
    has_size = isinstance(image, Image.Image) or (isinstance(image, np.ndarray) and image.ndim - is_batch in (2, 3))
    for key in sample.keys() & MASK_KEYS:
        value = sample[key]
        if isinstance(value, Image.Image) and not isinstance(value, _Picture):
            typed[key] = PILMask.create(value)
        elif type(value) is np.ndarray and value.dtype.kind in "iu" and has_size:
            typed[key] = value.view(Mask) if value.shape[is_batch:] == size_of(image, is_batch) else value
    return typed


def white(pixels: Any) -> int:
    """The value of full brightness, where the type says it."""
    return _WHITES.get(pixels.dtype.char, 1)


def able_to_hold(array: Any, value: Any) -> Any:
    """The array, in a wider type if its own would change `value`."""
    fits = array.dtype.kind == "f" or (np.isfinite(value) and np.array(value).astype(array.dtype) == value)
    return array if fits else array.astype(np.result_type(array, np.int32 if value % 1 == 0 else np.float32))


def channels_last(image: Any) -> Any:
    """A bare array view with the channels, if it has any, last."""
    return np.asarray(image).swapaxes(-3, -2).swapaxes(-2, -1) if isinstance(image, TensorImage) else np.asarray(image)


def channels_first(pixels: Any) -> Any:
    """A view of an array whose channels are last. Two swaps take a tenth of the time of `np.moveaxis`."""
    return pixels.swapaxes(-1, -2).swapaxes(-2, -3).view(TensorImage)


def to_pillow(pixels: Any) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.ndim == 3 and pixels.shape[-1] == 1 else pixels)


def typed_as(original: Any, array: Any) -> Any:
    """A bare array with the type and the settings of `original`."""
    if isinstance(original, _Annotation):
        return with_settings(type(original), array, vars(original))
    return array.view(type(original)) if isinstance(original, np.ndarray) else array


def like(original: Any, result: Any) -> Any:
    """`result` with the special type of `original`, if it lost that on the way."""
    if isinstance(original, _Picture) and isinstance(result, Image.Image) and not isinstance(result, _Picture):
        return type(original).cast(result)
    if isinstance(original, np.ndarray) and type(result) is np.ndarray and result.ndim == original.ndim:
        return typed_as(original, result)
    return result
