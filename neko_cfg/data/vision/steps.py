"""Image steps. Each is written once, for a batch; a single image is a batch of one."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from PIL import Image

from ..collate import count, select, stack
from ..context import TRAINING, Context, active, entered
from ..errors import DataError
from ..transform import Transform
from ..types import ImageArray, Mask, PILMask, TensorImage, channels_first, channels_last, like, white
from .motions import Crop, Mirror, Motion, Scaling, Still, Turn, move, move_image, on_pixels
from .scene import Scene

Size = int | Sequence[int]

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def height_and_width(size: Size) -> tuple[int, int]:
    height, width = (size, size) if isinstance(size, int) else size
    if min(height, width) < 1:
        raise DataError(f"a size must be positive, not {size}.")
    return height, width


class SceneStep(Transform):
    """A step that sees the whole sample, in order to tell its images from its other arrays."""

    batched = True
    moves_pixels = False  # if so, it must be given all that moves with the image

    def change(self, scene: Scene, context: Context) -> None:
        raise NotImplementedError

    def _apply(self, name: str, value: Any) -> Any:
        if name != "encodes":
            return super()._apply(name, value)
        context = active()
        scene = Scene(value, context.is_batch)
        if scene.needs_single:
            samples = []
            for index in range(count(value)):
                with entered(context.of_sample(index)):
                    samples.append(self._apply(name, select(value, index)))
            return stack(samples)
        # A subclass may have an `encodes` of its own for some types.
        own = {place: part for place, part in scene.entries.items() if self.has_method_for(part)}
        self.change(scene, context)
        scene.entries |= {place: self._apply_whole(name, part) for place, part in own.items()}
        return scene.sample()


class ImageTransform(SceneStep):
    """Subclass it with `pixels`. It then takes any image or mask, single or in a batch, and keeps its type.

    Set `moves_pixels = False` for a step that only changes colours, and it gets no masks.
    """

    moves_pixels = True

    def pixels(self, images: Any, is_mask: bool) -> Any:
        """From one array of (samples, height, width, channels) to another."""
        raise NotImplementedError

    def motion(self, context: Context, size: tuple[int, int]) -> Motion:
        """Where the pixels of images of this (height, width) go."""
        return _OwnMotion(functools.partial(self._called, "encodes"), self.pixels, size)

    def change(self, scene: Scene, context: Context) -> None:
        if self.moves_pixels:
            move(scene, functools.partial(self.motion, context))
            return
        for place in scene.images:
            move_image(scene, place, self.motion(context, scene.size(place)))


class _OwnMotion(Motion):
    """What a subclass's `pixels` does. `call` seeds the user's code alike for an image and its mask."""

    def __init__(self, call: Callable[..., Any], pixels: Callable[[Any, bool], Any], size: tuple[int, int]) -> None:
        self._call, self._pixels, self.size = call, pixels, size

    def pixels(self, images: Any) -> Any:
        return self._call(lambda array: self._pixels(array, False), images)

    def classes(self, masks: Any, fill: Any) -> Any:
        moved = self._call(lambda array: self._pixels(array, True), masks)
        if not np.isin(moved, [*np.unique(masks), *([] if fill is None else [fill])]).all():
            raise DataError("this step gave a mask new values. If it only changes colours, set moves_pixels = False.")
        return moved


class Resize(ImageTransform):
    """To `size`, as (height, width). `crop` keeps proportions, cutting at random in training; `squish` does not."""

    order = 1
    is_random = True

    def __init__(self, size: Size, method: str = "crop") -> None:
        if method not in ("crop", "squish"):
            raise DataError(f"Resize has no method {method!r}. Use 'crop' or 'squish'.")
        self.size, self.method = height_and_width(size), method

    def motion(self, context: Context, size: tuple[int, int]) -> Motion:
        if size == self.size:
            return Still(size)
        shifts = context.uniform(2) if context.split == TRAINING else np.full((2, len(context.keys)), 0.5)
        return Scaling(_windows(*size, *self._kept(size), shifts), self.size)

    def _kept(self, size: tuple[int, int]) -> tuple[float, float]:
        scale = min(size[0] / self.size[0], size[1] / self.size[1])
        return (self.size[0] * scale, self.size[1] * scale) if self.method == "crop" else size

    def is_fixed(self, context: Context, size: tuple[int, int]) -> bool:
        """Whether the draws make no difference to an image of this size."""
        height, width = self._kept(size)
        return context.split != TRAINING or (type(self) is Resize and height >= size[0] and width >= size[1])


class RandomResizedCrop(Resize):
    """A random part of the image, scaled to `size`. Outside training it is `Resize`."""

    def __init__(
        self, size: Size, scale: Sequence[float] = (0.08, 1.0), ratio: Sequence[float] = (3 / 4, 4 / 3)
    ) -> None:
        super().__init__(size)
        self.scale, self.ratio = scale, ratio

    def motion(self, context: Context, size: tuple[int, int]) -> Motion:
        if context.split != TRAINING:
            return super().motion(context, size)
        draws = context.uniform(4)
        area = size[0] * size[1] * np.interp(draws[2], (0, 1), self.scale)
        stretch = np.exp(np.interp(draws[3], (0, 1), np.log(self.ratio)))
        return Scaling(_windows(*size, np.sqrt(area / stretch), np.sqrt(area * stretch), draws[:2]), self.size)


def _windows(height: int, width: int, kept_height: Any, kept_width: Any, shifts: Any) -> Any:
    kept_height, kept_width = np.minimum(kept_height, height), np.minimum(kept_width, width)
    top, left = shifts[0] * (height - kept_height), shifts[1] * (width - kept_width)
    return np.minimum((left, top, left + kept_width, top + kept_height), [[width], [height]] * 2).T


class CenterCrop(ImageTransform):
    """The middle `size` pixels. A smaller image is padded with zeros."""

    order = 1
    padding = 0

    def __init__(self, size: Size) -> None:
        self.size = height_and_width(size)

    def motion(self, context: Context, size: tuple[int, int]) -> Motion:
        lacking = [new - old for new, old in zip(self.size, size, strict=True)]
        margins = [max(self.padding, -(-length // 2)) for length in lacking]
        choices = [[2 * margin - length + 1] for margin, length in zip(margins, lacking, strict=True)]
        is_shifted = self.is_random and context.split == TRAINING
        shifts = context.uniform(2) if is_shifted else np.full((2, len(context.keys)), 0.4999)
        pads = bool(max(lacking) > 0 or (is_shifted and self.padding))
        return Crop((shifts * choices).astype(int), np.array(margins), self.size, pads)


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

    def motion(self, context: Context, size: tuple[int, int]) -> Motion:
        return Mirror(context.uniform(1)[0] < self.p, self.axis, size)


class RandomVerticalFlip(RandomHorizontalFlip):
    axis = 1


FlipItem = RandomHorizontalFlip


class ColorJitter(SceneStep):
    """Scales each property by a random factor within 1 ± its value. Floats are taken to lie in [0, 1]."""

    split_idx = TRAINING
    is_random = True
    keeps_size = True

    def __init__(self, brightness: float = 0.0, contrast: float = 0.0, saturation: float = 0.0) -> None:
        self.spreads = np.array([brightness, contrast, saturation])

    def change(self, scene: Scene, context: Context) -> None:
        factors = np.maximum(1 + self.spreads[:, None] * (2 * context.uniform(3) - 1), 0).astype(np.float32)
        for place in scene.images:
            scene.entries[place] = on_pixels(functools.partial(_jittered, factors), scene.image(place), scene.is_batch)


def _jittered(factors: Any, images: Any) -> Any:
    brightness, contrast, saturation = factors[..., None, None, None]
    colours = np.ascontiguousarray(images, np.float32) * brightness
    grey = (colours * _LUMA).sum(3, keepdims=True) if images.shape[3] == 3 else colours
    level = grey.mean((1, 2, 3), keepdims=True)
    colours = (level + contrast * (grey + saturation * (colours - grey) - level)).clip(0, white(images))
    return np.rint(colours).astype(images.dtype) if white(images) > 1 else colours


class RandomAffine(ImageTransform):
    """Turns by up to `degrees` and zooms in by up to `max_zoom`, to the nearest pixel. Edges repeat."""

    split_idx = TRAINING
    is_random = True
    keeps_size = True

    def __init__(self, degrees: float = 10.0, max_zoom: float = 1.0) -> None:
        self.degrees, self.max_zoom = degrees, max_zoom

    def motion(self, context: Context, size: tuple[int, int]) -> Motion:
        turns, zooms = context.uniform(2)
        return Turn(np.exp(1j * np.radians(self.degrees) * (2 * turns - 1)) / (1 + (self.max_zoom - 1) * zooms), size)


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


class ToTensor(SceneStep):
    """Puts channels first. Values stay 0 to 255 until `IntToFloatTensor`, `Normalize` or the trainer scales them."""

    order = 5
    keeps_size = True

    def change(self, scene: Scene, context: Context) -> None:
        scene.entries |= {place: Mask(mask) for place, mask in scene.entries.items() if isinstance(mask, PILMask)}
        scene.entries |= {place: _channels_first(scene.image(place)) for place in scene.images}


def _channels_first(image: Any) -> Any:
    array = np.atleast_3d(np.asarray(image)) if isinstance(image, Image.Image) else channels_last(image)
    return channels_first(array)


class IntToFloatTensor(SceneStep):
    """Divides an image of whole numbers by `div`: by default 255, or 65535 if it has 16 bits."""

    order = 10
    keeps_size = True

    def __init__(self, div: float | None = None) -> None:
        self.div = div

    def change(self, scene: Scene, context: Context) -> None:
        for place, image in scene.entries.items():
            if isinstance(image, (TensorImage, ImageArray)) and image.dtype.kind in "iu":
                scene.entries[place] = np.divide(image, self.div or max(white(image), 255.0), dtype=np.float32)

    def decodes(self, image: TensorImage | ImageArray) -> Any:
        return np.rint(image * (self.div or 255)).clip(0, 255).astype(np.uint8) if image.dtype.kind == "f" else image


class Normalize(SceneStep):
    """(x - mean) / std for each channel, on a scale of 0 to 1. The result has its channels first."""

    order = 99
    keeps_size = True

    def __init__(self, mean: float | Sequence[float], std: float | Sequence[float]) -> None:
        self.mean, self.std = (np.array(values, np.float32).reshape(-1, 1, 1) for values in (mean, std))
        if not self.std.all():
            raise DataError("Normalize cannot divide by a std of 0.")

    @classmethod
    def from_stats(cls, mean: Sequence[float], std: Sequence[float]) -> Normalize:
        return cls(mean, std)

    def change(self, scene: Scene, context: Context) -> None:
        scene.entries |= {place: self._normalized(_channels_first(scene.image(place))) for place in scene.images}

    def _normalized(self, image: Any) -> Any:
        if len(self.mean) not in (1, image.shape[-3]):
            raise DataError(f"Normalize has {len(self.mean)} means, but the image has {image.shape[-3]} channels.")
        if white(image) > 1 and self.mean.max() > 1:
            raise DataError("Normalize works on a scale of 0 to 1. Divide its mean and std by 255.")
        result = np.array(image, np.float32, order="C")
        result *= np.float32(1 / white(image)) / self.std
        result -= self.mean / self.std
        return result.view(TensorImage)

    def decodes(self, image: TensorImage) -> Any:
        return like(image, image * self.std + self.mean)
