"""Where a geometric step sends pixels. Each motion is drawn once, and then moves an image and all that goes with it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from ..errors import DataError
from ..types import MASK_KEYS, Boxes, Keypoints, Mask, TensorImage, channels_last, is_mask, like, to_pillow
from .scene import Place, Scene, key_of


class Motion:
    """Arrays are (samples, height, width, channels). Points are x + iy, from the top left corner of one sample."""

    size: tuple[int, int]  # afterwards
    resamples = False  # whether pixels come from between the old ones
    pads = False
    is_relative = True  # whether it moves a smaller or larger copy of a picture in the same way

    def pixels(self, images: Any) -> Any:
        raise NotImplementedError

    def picture(self, image: Image.Image) -> Image.Image:
        return on_pixels(self.pixels, image, is_batch=False)

    def classes(self, masks: Any, fill: Any) -> Any:
        return self.pixels(masks)

    def points(self, points: Any) -> Any:
        raise DataError("this step cannot move boxes or points. Use a step of neko_cfg.data, or of Albumentations.")

    def enlarged(self, scale: int) -> Motion | None:
        """The same motion for a picture that is `scale` times as large, and is to stay so."""
        return None


class Scaling(Motion):
    """For each sample, a window of (left, top, right, bottom) is scaled to `size`."""

    resamples = True

    def __init__(self, windows: Any, size: tuple[int, int]) -> None:
        self.windows, self.size = windows, size

    def picture(self, image: Image.Image, index: int = 0) -> Image.Image:
        return image.resize(self.size[::-1], Image.Resampling.BILINEAR, tuple(self.windows[index]))

    def pixels(self, images: Any) -> Any:
        scaled = np.empty((len(images), *self.size, images.shape[3]), images.dtype)
        step = 3 if images.dtype == np.uint8 and images.shape[3] == 3 else 1  # Pillow has no other colour type
        for index, image in enumerate(images):
            for channel in range(0, images.shape[3], step):
                plane = image[..., channel : channel + step]
                picture = self.picture(to_pillow(plane if plane.dtype == np.uint8 else plane.astype(np.float32)), index)
                scaled[index, ..., channel : channel + step] = np.asarray(picture).reshape(*self.size, -1)
        return scaled

    def classes(self, masks: Any, fill: Any) -> Any:
        left, top, right, bottom = self.windows.T[..., None]
        rows = top + (bottom - top) * (np.arange(self.size[0]) + 0.5) / self.size[0]
        columns = left + (right - left) * (np.arange(self.size[1]) + 0.5) / self.size[1]
        return masks[np.arange(len(masks))[:, None, None], rows.astype(int)[:, :, None], columns.astype(int)[:, None]]

    def points(self, points: Any) -> Any:
        left, top, right, bottom = self.windows[0]
        x, y = (points.real - left) / (right - left), (points.imag - top) / (bottom - top)
        return x * self.size[1] + 1j * y * self.size[0]

    def enlarged(self, scale: int) -> Motion:
        return Scaling(self.windows * scale, (self.size[0] * scale, self.size[1] * scale))


class Crop(Motion):
    """For each sample, `size` pixels from (row, column), after `margins` have been added on each side."""

    is_relative = False

    def __init__(self, corners: Any, margins: Any, size: tuple[int, int], pads: bool) -> None:
        self.corners, self.margins, self.size, self.pads = corners, margins, size, pads

    def pixels(self, images: Any) -> Any:
        return self.classes(images, 0)

    def classes(self, masks: Any, fill: Any) -> Any:
        (count, height, width, channels), (top, left) = masks.shape, self.margins
        # Channels first in memory, so that rows are long runs for this copy and for the steps that follow.
        padded = np.full((count, channels, height + 2 * top, width + 2 * left), fill or 0, masks.dtype)
        padded[:, :, top : top + height, left : left + width] = np.moveaxis(masks, 3, 1)
        windows = sliding_window_view(padded, self.size, axis=(2, 3))  # type: ignore[call-overload]
        return np.moveaxis(windows[np.arange(count), :, self.corners[0], self.corners[1]], 1, 3)

    def points(self, points: Any) -> Any:
        down, across = self.margins - self.corners[:, 0]
        return points + complex(across, down)

    def enlarged(self, scale: int) -> Motion:
        size = (self.size[0] * scale, self.size[1] * scale)
        return Crop(self.corners * scale, self.margins * scale, size, self.pads)


class Mirror(Motion):
    def __init__(self, is_chosen: Any, axis: int, size: tuple[int, int]) -> None:
        self.is_chosen, self.axis, self.size = is_chosen, axis, size

    def pixels(self, images: Any) -> Any:
        flipped = images.copy(order="K")
        flipped[self.is_chosen] = np.flip(images[self.is_chosen], self.axis)
        return flipped

    def points(self, points: Any) -> Any:
        if not self.is_chosen[0]:
            return points
        return self.size[1] - points.conj() if self.axis == 2 else points.conj() + 1j * self.size[0]


class Turn(Motion):
    """About the centre, to the nearest pixel. A new pixel's offset times its sample's factor is the old one's."""

    resamples = True

    def __init__(self, factors: Any, size: tuple[int, int]) -> None:
        self.factors, self.size = factors, size

    def pixels(self, images: Any) -> Any:
        count, height, width = images.shape[:3]
        centre = complex(width - 1, height - 1) / 2
        source = (np.arange(width) + 1j * np.arange(height)[:, None] - centre) * self.factors[:, None, None] + centre
        rows, columns = np.rint(source.imag).clip(0, height - 1), np.rint(source.real).clip(0, width - 1)
        return images[np.arange(count)[:, None, None], rows.astype(int), columns.astype(int)]

    def points(self, points: Any) -> Any:
        centre = complex(*self.size[::-1]) / 2
        return (points - centre) / self.factors[0] + centre


class Still(Motion):
    def __init__(self, size: tuple[int, int]) -> None:
        self.size = size

    def pixels(self, images: Any) -> Any:
        return images

    def points(self, points: Any) -> Any:
        return points


def on_pixels(function: Callable[[Any], Any], image: Any, is_batch: bool) -> Any:
    """Call a function of (samples, height, width, channels) on an image of any type, and give that type back."""
    array = channels_last(image) if is_batch else channels_last(image)[None]
    array = function(array[..., None])[..., 0] if array.ndim == 3 else function(array)
    array = array if is_batch else array[0]
    if isinstance(image, Image.Image):
        return like(image, to_pillow(array))
    return like(image, np.moveaxis(array, -1, -3) if isinstance(image, TensorImage) else array)


def move_image(scene: Scene, place: Place, motion: Motion) -> None:
    image = scene.entries[place]
    if isinstance(image, Image.Image):
        scene.entries[place] = like(image, motion.picture(image))
    else:
        is_flat = image.ndim - scene.is_batch == 2
        scene.entries[place] = on_pixels(motion.pixels, image if is_flat else scene.image(place), scene.is_batch)


def move_mask(scene: Scene, place: Place, motion: Motion, size: tuple[int, int]) -> None:
    """A `Mask`, or a bare array of the image's `size`."""
    value, key = scene.entries[place], key_of(place)
    array, fill = np.asarray(value), value.padding if isinstance(value, Mask) else None
    if motion.pads and fill is None:
        problem = "this step pads the image, and padding its mask would invent a class."
        raise DataError(f"{problem} Write Mask(..., ignore=255) with the loss's ignore_index, or Mask(..., fill=0).")
    if motion.resamples and not is_mask(value) and (array.dtype.kind == "f" or array.ndim - scene.is_batch > 2):
        problem = f"this step resamples, and {key!r} does not say whether its values may be blended."
        raise DataError(f"{problem} Write Mask(...) if they may not, or array.view(ImageArray) if they may.")
    axes = scene.spatial_axes(value, size) or (-2, -1)
    planes = np.moveaxis(array if scene.is_batch else array[None], axes, (1, 2))
    moved = motion.classes(planes.reshape(*planes.shape[:3], int(np.prod(planes.shape[3:]))), fill)
    moved = np.moveaxis(moved.reshape(*moved.shape[:3], *planes.shape[3:]), (1, 2), axes)
    moved = moved if scene.is_batch else moved[0]
    scene.entries[place] = like(value, to_pillow(moved) if isinstance(value, Image.Image) else moved)


def moved_boxes(boxes: Boxes, motion: Motion) -> Any:
    """The upright boxes around the moved ones."""
    rows = np.asarray(boxes, np.float64)
    corners = motion.points(rows[:, [0, 2, 0, 2]] + 1j * rows[:, [1, 1, 3, 3]])
    return np.stack([corners.real.min(1), corners.imag.min(1), corners.real.max(1), corners.imag.max(1)], 1)


def set_boxes(scene: Scene, place: Place, rows: Any, size: tuple[int, int]) -> Any:
    """Cut the boxes at the edges of the image. Gives which of them have anything left."""
    rows = np.clip(rows, 0, size[::-1] * 2).astype(np.float32)
    scene.entries[place] = like(scene.entries[place], rows)
    return (rows[:, 2:] > rows[:, :2]).all(1)


def set_points(scene: Scene, place: Place, points: Any, size: tuple[int, int], is_mirrored: bool) -> None:
    """`points` are measured from the corner, as a motion gives them."""
    moved: Keypoints = scene.entries[place].copy()
    moved[..., 0], moved[..., 1] = points.real - 0.5, points.imag - 0.5
    is_inside = (points.real >= 0) & (points.real < size[1]) & (points.imag >= 0) & (points.imag < size[0])
    moved[..., 2:] *= is_inside[..., None]
    for pair in moved.pairs if is_mirrored else ():
        moved[..., list(pair), :] = moved[..., list(pair)[::-1], :]
    scene.entries[place] = moved


def from_corner(points: Keypoints) -> Any:
    rows = np.asarray(points, np.float64)
    return rows[..., 0] + 0.5 + 1j * (rows[..., 1] + 0.5)


def is_mirror_image(triangle: Any) -> bool:
    """Given where the points 0, 1 and i have gone."""
    return bool(((triangle[1] - triangle[0]).conjugate() * (triangle[2] - triangle[0])).imag < 0)


def move(scene: Scene, motion_for: Callable[[tuple[int, int]], Motion]) -> None:
    """Move the images of a scene, and all that goes with the main one. `motion_for` takes a (height, width)."""
    companions, main = scene.companions(), scene.main
    if main is None:
        return
    size, kept = scene.size(main), {}
    motion = motion_for(size)
    for place in scene.images:
        own = scene.size(place)
        if own != size and key_of(place) in MASK_KEYS:  # a target, which must stay on its input
            scale = own[0] // size[0]
            larger = motion.enlarged(scale) if own == (size[0] * scale, size[1] * scale) else None
            move_image(scene, place, larger or _for_other_size(place, own, size, motion_for))
        else:
            move_image(scene, place, motion if own == size else motion_for(own))
    for place in companions:
        value = scene.entries[place]
        if isinstance(value, Boxes):
            kept[place] = set_boxes(scene, place, moved_boxes(value, motion), motion.size)
        elif isinstance(value, Keypoints):
            is_mirrored = is_mirror_image(motion.points(np.array([0, 1, 1j])))
            set_points(scene, place, motion.points(from_corner(value)), motion.size, is_mirrored)
        else:
            own = scene.size(place) if is_mask(value) else size
            move_mask(scene, place, motion if own == size else _for_other_size(place, own, size, motion_for), size)
    for place, is_kept in kept.items():
        scene.keep_boxes(place, is_kept)


def _for_other_size(
    place: Place, own: tuple[int, int], size: tuple[int, int], motion_for: Callable[[tuple[int, int]], Motion]
) -> Motion:
    motion = motion_for(own)
    # Either may have been rounded by a pixel when it was scaled.
    if not motion.is_relative or abs(own[0] * size[1] - own[1] * size[0]) > max(*own, *size):
        problem = (
            f"{key_of(place)!r} is {own[0]}x{own[1]} and its image {size[0]}x{size[1]}, so they cannot move together."
        )
        raise DataError(f"{problem} Give them one size and one EXIF orientation.")
    return motion
