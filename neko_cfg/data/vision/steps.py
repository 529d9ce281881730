"""Image steps. Each is written once, for a batch; a single image is a batch of one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from ..context import TRAINING, active
from ..errors import DataError
from ..transform import Transform
from ..types import ImageArray, TensorImage, TensorMask, as_image, channels_last, is_image, is_mask, like, to_pillow

Size = int | Sequence[int]

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def height_and_width(size: Size) -> tuple[int, int]:
    height, width = (size, size) if isinstance(size, int) else size
    if min(height, width) < 1:
        raise DataError(f"a size must be positive, not {size}.")
    return height, width


class ImageTransform(Transform):
    """Subclass it with `pixels`. It then takes any image or mask, single or in a batch, and keeps its type."""

    batched = True
    moves_pixels = True  # and so must move a mask's too

    def pixels(self, images: Any, is_mask: bool) -> Any:
        """From one array of (samples, height, width, channels) to another."""
        raise NotImplementedError

    def encodes(self, image: np.ndarray | Image.Image) -> Any:  # type: ignore[type-arg]
        if not is_image(image) or (is_mask(image) and not self.moves_pixels):
            return image
        is_batch = active().is_batch
        if type(image) is np.ndarray and image.ndim - is_batch == 3:
            image = as_image(image, is_batch)
        array = channels_last(image)
        array = array if is_batch else array[None]
        is_flat = array.ndim == 3
        array = self.pixels(array[..., None] if is_flat else array, is_mask(image))
        array = array[..., 0] if is_flat else array
        array = array if is_batch else array[0]
        if isinstance(image, Image.Image):
            return to_pillow(array)
        return np.moveaxis(array, -1, -3) if isinstance(image, TensorImage) else array


class Resize(ImageTransform):
    """To `size`, as (height, width). `crop` keeps proportions, cutting at random in training; `squish` does not."""

    order = 1
    is_random = True

    def __init__(self, size: Size, method: str = "crop") -> None:
        if method not in ("crop", "squish"):
            raise DataError(f"Resize has no method {method!r}. Use 'crop' or 'squish'.")
        self.size, self.method = height_and_width(size), method

    def boxes(self, height: int, width: int) -> Any:
        """For each sample, the (left, top, right, bottom) that is scaled to the new size."""
        context = active()
        scale = min(height / self.size[0], width / self.size[1])
        kept = (self.size[0] * scale, self.size[1] * scale) if self.method == "crop" else (height, width)
        shifts = context.uniform(2) if context.split == TRAINING else np.full((2, len(context.keys)), 0.5)
        return _boxes(height, width, kept[0], kept[1], shifts)

    def encodes(self, image: Image.Image) -> Any:  # type: ignore[override]
        return self._scaled(image, self.boxes(image.height, image.width)[0], is_mask(image))

    def pixels(self, images: Any, is_mask: bool) -> Any:
        if images.shape[1:3] == self.size and type(self) is Resize:
            return images
        scaled = np.empty((len(images), *self.size, images.shape[3]), images.dtype)
        step = 3 if images.dtype == np.uint8 and images.shape[3] == 3 else 1  # Pillow has no other colour type
        for index, box in enumerate(self.boxes(*images.shape[1:3])):
            for channel in range(0, images.shape[3], step):
                plane = images[index, ..., channel : channel + step]
                picture = self._scaled(
                    to_pillow(plane if plane.dtype == np.uint8 else plane.astype(np.float32)), box, is_mask
                )
                scaled[index, ..., channel : channel + step] = np.asarray(picture).reshape(*self.size, -1)
        return scaled

    def _scaled(self, image: Image.Image, box: Any, is_mask: bool) -> Image.Image:
        resample = Image.Resampling.NEAREST if is_mask else Image.Resampling.BILINEAR
        return image.resize(self.size[::-1], resample, tuple(box))


class RandomResizedCrop(Resize):
    """A random part of the image, scaled to `size`. Outside training it is `Resize`."""

    def __init__(
        self, size: Size, scale: Sequence[float] = (0.08, 1.0), ratio: Sequence[float] = (3 / 4, 4 / 3)
    ) -> None:
        super().__init__(size)
        self.scale, self.ratio = scale, ratio

    def boxes(self, height: int, width: int) -> Any:
        if active().split != TRAINING:
            return super().boxes(height, width)
        draws = active().uniform(4)
        area = height * width * np.interp(draws[2], (0, 1), self.scale)
        stretch = np.exp(np.interp(draws[3], (0, 1), np.log(self.ratio)))
        return _boxes(height, width, np.sqrt(area / stretch), np.sqrt(area * stretch), draws[:2])


def _boxes(height: int, width: int, kept_height: Any, kept_width: Any, shifts: Any) -> Any:
    kept_height, kept_width = np.minimum(kept_height, height), np.minimum(kept_width, width)
    top, left = shifts[0] * (height - kept_height), shifts[1] * (width - kept_width)
    return np.minimum((left, top, left + kept_width, top + kept_height), [[width], [height]] * 2).T


class CenterCrop(ImageTransform):
    """The middle `size` pixels. A smaller image is padded with zeros."""

    order = 1
    padding = 0

    def __init__(self, size: Size) -> None:
        self.size = height_and_width(size)

    def pixels(self, images: Any, is_mask: bool) -> Any:
        context, (count, height, width, channels) = active(), images.shape
        top, left = (
            max(self.padding, math.ceil((new - old) / 2)) for new, old in zip(self.size, (height, width), strict=True)
        )
        # Channels first in memory, so that rows are long runs for this copy and for the steps that follow.
        padded = np.zeros((count, channels, height + 2 * top, width + 2 * left), images.dtype)
        padded[:, :, top : top + height, left : left + width] = np.moveaxis(images, 3, 1)
        windows = sliding_window_view(padded, self.size, axis=(2, 3))  # type: ignore[call-overload]
        is_shifted = self.is_random and context.split == TRAINING
        shifts = context.uniform(2) if is_shifted else np.full((2, count), 0.4999)
        rows, columns = (shifts * np.array(windows.shape[2:4])[:, None]).astype(int)
        return np.moveaxis(windows[np.arange(count), :, rows, columns], 1, 3)


class RandomCrop(CenterCrop):
    """`size` pixels from a random place, after zero `padding` on each side. Outside training, the middle."""

    is_random = True

    def __init__(self, size: Size, padding: int = 0) -> None:
        super().__init__(size)
        self.padding = padding


class RandomHorizontalFlip(ImageTransform):
    split_idx = TRAINING
    is_random = True
    keeps_size = True
    axis = 2

    def __init__(self, p: float = 0.5) -> None:
        self.p = p

    def pixels(self, images: Any, is_mask: bool) -> Any:
        chosen = active().uniform(1)[0] < self.p
        flipped = images.copy(order="K")
        flipped[chosen] = np.flip(images[chosen], self.axis)
        return flipped


class RandomVerticalFlip(RandomHorizontalFlip):
    axis = 1


FlipItem = RandomHorizontalFlip


class ColorJitter(ImageTransform):
    """Scales each property by a random factor within 1 ± its value. Floats are taken to lie in [0, 1]."""

    split_idx = TRAINING
    is_random = True
    keeps_size = True
    moves_pixels = False

    def __init__(self, brightness: float = 0.0, contrast: float = 0.0, saturation: float = 0.0) -> None:
        self.spreads = np.array([brightness, contrast, saturation])

    def pixels(self, images: Any, is_mask: bool) -> Any:
        factors = np.maximum(1 + self.spreads[:, None] * (2 * active().uniform(3) - 1), 0).astype(np.float32)
        brightness, contrast, saturation = factors[..., None, None, None]
        colours = np.ascontiguousarray(images, np.float32) * brightness
        grey = (colours * _LUMA).sum(3, keepdims=True) if images.shape[3] == 3 else colours
        level = grey.mean((1, 2, 3), keepdims=True)
        colours = level + contrast * (grey + saturation * (colours - grey) - level)
        return np.rint(colours.clip(0, 255)).astype(np.uint8) if images.dtype == np.uint8 else colours.clip(0, 1)


class RandomAffine(ImageTransform):
    """Turns by up to `degrees` and zooms in by up to `max_zoom`, to the nearest pixel. Edges repeat."""

    split_idx = TRAINING
    is_random = True
    keeps_size = True

    def __init__(self, degrees: float = 10.0, max_zoom: float = 1.0) -> None:
        self.degrees, self.max_zoom = degrees, max_zoom

    def pixels(self, images: Any, is_mask: bool) -> Any:
        count, height, width = images.shape[:3]
        turns, zooms = active().uniform(2)[..., None, None]
        motion = np.exp(1j * np.radians(self.degrees) * (2 * turns - 1)) / (1 + (self.max_zoom - 1) * zooms)
        centre = complex(width - 1, height - 1) / 2
        source = (np.arange(width) + 1j * np.arange(height)[:, None] - centre) * motion + centre
        rows, columns = np.rint(source.imag).clip(0, height - 1), np.rint(source.real).clip(0, width - 1)
        return images[np.arange(count)[:, None, None], rows.astype(int), columns.astype(int)]


def aug_transforms(
    do_flip: bool = True,
    flip_vert: bool = False,
    max_rotate: float = 10.0,
    max_zoom: float = 1.1,
    max_lighting: float = 0.2,
) -> list[Transform]:
    """A usual set of augmentations for photographs."""
    flips = [RandomHorizontalFlip()] * do_flip + [RandomVerticalFlip()] * flip_vert
    return [*flips, RandomAffine(max_rotate, max_zoom), ColorJitter(max_lighting, max_lighting)]


class ToTensor(Transform):
    """Puts channels first. Values stay 0 to 255 until `IntToFloatTensor`, `Normalize` or the trainer scales them."""

    order = 5
    keeps_size = True
    batched = True

    def encodes(self, image: np.ndarray | Image.Image) -> Any:  # type: ignore[type-arg]
        if is_mask(image):
            return np.asarray(image).view(TensorMask)
        return _channels_first(image) if is_image(image) else image


def _channels_first(image: Any) -> Any:
    array = channels_last(as_image(image, active().is_batch))
    array = array[..., None] if array.ndim - active().is_batch == 2 else array
    return np.moveaxis(array, -1, -3).view(TensorImage)


class IntToFloatTensor(Transform):
    order = 10
    keeps_size = True
    batched = True

    def __init__(self, div: float = 255.0) -> None:
        self.div = div

    def encodes(self, image: TensorImage | ImageArray) -> Any:
        return np.divide(image, self.div, dtype=np.float32) if image.dtype.kind in "iu" else image

    def decodes(self, image: TensorImage | ImageArray) -> Any:
        return np.rint(image * self.div).clip(0, 255).astype(np.uint8) if image.dtype.kind == "f" else image


class Normalize(Transform):
    """(x - mean) / std for each channel, on a scale of 0 to 1. The result has its channels first."""

    order = 99
    keeps_size = True
    batched = True

    def __init__(self, mean: float | Sequence[float], std: float | Sequence[float]) -> None:
        self.mean, self.std = (np.array(values, np.float32).reshape(-1, 1, 1) for values in (mean, std))
        if not self.std.all():
            raise DataError("Normalize cannot divide by a std of 0.")

    @classmethod
    def from_stats(cls, mean: Sequence[float], std: Sequence[float]) -> Normalize:
        return cls(mean, std)

    def encodes(self, image: np.ndarray | Image.Image) -> Any:  # type: ignore[type-arg]
        if is_mask(image) or not is_image(image):
            return image
        image = _channels_first(image)
        if len(self.mean) not in (1, image.shape[-3]):
            raise DataError(f"Normalize has {len(self.mean)} means, but the image has {image.shape[-3]} channels.")
        if image.dtype == np.uint8 and self.mean.max() > 1:
            raise DataError("Normalize works on a scale of 0 to 1. Divide its mean and std by 255.")
        result = image.astype(np.float32, order="C")
        result *= (np.float32(1 / 255) if image.dtype == np.uint8 else 1) / self.std
        result -= self.mean / self.std
        return result

    def decodes(self, image: TensorImage) -> Any:
        return like(image, image * self.std + self.mean)
