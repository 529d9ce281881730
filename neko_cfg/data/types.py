"""The types that steps dispatch on, and reading images into them."""

from __future__ import annotations

import io
import os
from typing import Any, Self

import numpy as np
from PIL import Image, ImageOps

from .context import current
from .errors import DataError
from .show import Panel, show_image, show_title


class _Pixels(np.ndarray[Any, Any]):
    def show(self, ctx: Panel | None = None, **style: Any) -> Panel:
        return show_image(channels_last(self), ctx, **style)


class ImageArray(_Pixels):
    """Height, width, channels."""


class TensorImage(_Pixels):
    """Channels, height, width."""


class TensorMask(_Pixels):
    """A class for each pixel: height, width."""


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
        image = source if isinstance(source, Image.Image) else read_image(source)
        return cls.cast(cls._converted(image, mode or cls.default_mode))

    @classmethod
    def cast(cls, image: Image.Image) -> Self:
        image.load()
        picture: Any = image._new(image.im)
        picture.__class__ = cls
        return picture

    @staticmethod
    def _converted(image: Image.Image, mode: str | None) -> Image.Image:
        return image.convert(mode) if mode and mode != image.mode else image

    def show(self, ctx: Panel | None = None, **style: Any) -> Panel:  # type: ignore[override]
        return show_image(np.asarray(self), ctx, **style)


class PILImage(_Picture):
    default_mode = "RGB"

    @staticmethod
    def _converted(image: Image.Image, mode: str | None) -> Image.Image:
        if image.mode != mode and (image.mode == "F" or (image.mode == "I" and image.format == "TIFF")):
            raise DataError("a 32-bit image does not say which value is white. Save it with 8 or 16 bits.")
        if image.mode.startswith("I") and mode != image.mode:  # Pillow would clip 16 bits, not scale them
            image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
        if image.has_transparency_data and not (mode or "").endswith("A"):  # what shows through is white
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return _Picture._converted(image, mode)


class PILMask(_Picture):
    """Its pixel values are classes, so a palette is dropped, never applied."""

    @staticmethod
    def _converted(image: Image.Image, mode: str | None) -> Image.Image:
        if image.mode in ("P", "1"):
            return Image.fromarray(np.asarray(image).astype(np.uint8))
        return _Picture._converted(image, "L" if len(image.getbands()) > 1 else mode)


def read_image(source: Any, at_least: tuple[int, ...] | None = None) -> Image.Image:
    """`at_least` lets a large JPEG decode at a fraction of its size."""
    try:
        with Image.open(io.BytesIO(source) if isinstance(source, bytes) else os.fspath(source)) as image:
            if at_least:
                image.draft(None, (max(at_least),) * 2)
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
            return image
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        name = "an image's bytes" if isinstance(source, bytes) else source
        raise DataError(f"cannot read {name}: {error}. Repair the file, or remove it.") from None


def is_image(value: Any) -> bool:
    """Whether image steps apply. A bare array counts if it has an image's axes, channels last."""
    if type(value) is np.ndarray:
        context = current()
        axes = value.ndim - bool(context and context.is_batch)
        return axes == 3 or (axes == 2 and value.dtype == np.uint8)
    return isinstance(value, (_Pixels, Image.Image))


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


MASK_KEYS = ("label", "mask")


def with_masks(sample: dict[str, Any], is_batch: bool = False) -> dict[str, Any]:
    """A new dict in which a picture of whole numbers under `label` or `mask` is a mask."""
    typed = dict(sample)
    for key in sample.keys() & MASK_KEYS:
        value = sample[key]
        if isinstance(value, Image.Image):
            typed[key] = PILMask.create(value)
        elif type(value) is np.ndarray and value.ndim - is_batch == 2 and value.dtype.kind in "iu":
            typed[key] = value.view(TensorMask)
    return typed


def is_mask(value: Any) -> bool:
    return isinstance(value, (PILMask, TensorMask))


def channels_last(image: Any) -> Any:
    """A bare array view with the channels, if it has any, last."""
    return np.moveaxis(np.asarray(image), -3, -1) if isinstance(image, TensorImage) else np.asarray(image)


def to_pillow(pixels: Any) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.ndim == 3 and pixels.shape[-1] == 1 else pixels)


def like(original: Any, result: Any) -> Any:
    """`result` with the special type of `original`, if it lost that on the way."""
    if isinstance(original, _Picture) and isinstance(result, Image.Image) and not isinstance(result, _Picture):
        return type(original).cast(result)
    if isinstance(original, np.ndarray) and type(result) is np.ndarray and result.ndim == original.ndim:
        return result.view(type(original))
    return result
