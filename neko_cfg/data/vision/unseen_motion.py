"""Finding out whether a user's function moves pixels, which would leave masks and boxes behind."""

from __future__ import annotations

from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from PIL import Image

from ..context import active, entered
from ..errors import DataError
from ..transform import Transform
from ..types import as_image, channels_last, is_image, size_of, white
from .motions import on_pixels

_TRIALS = 100  # for each step; a trial is two more calls of it
_SPOTS = np.array([(0.2, 0.3), (0.35, 0.75), (0.6, 0.15), (0.8, 0.6)])  # no turn or mirroring takes one to another
_SIDE = 3  # of a spot, in pixels, and so the least movement that is seen
_tried: WeakKeyDictionary[Transform, int] = WeakKeyDictionary()


def has_moved(step: Transform, image: Any, result: Any, uses: dict[str, int]) -> bool:
    """`step` made `result` of `image`, when the context had these `uses`."""
    context, given, image, result = active(), image, _typed(image), _typed(result)
    if context.is_batch or not (is_image(image) and is_image(result)):
        return False
    if size_of(image, False) != size_of(result, False):
        return True
    old, new = (np.atleast_3d(channels_last(picture)) for picture in (image, result))
    if np.array_equal(old, new):
        return False
    if any(np.array_equal(np.flip(old, axis), new) for axis in (0, 1)):
        return True
    if _tried.get(step, 0) >= _TRIALS or min(old.shape[:2]) < 4 * _SIDE or _keeps_edges(old, new):
        return False
    _tried[step] = _tried.get(step, 0) + 1

    def redone(picture: Any) -> Any:
        with entered(replace(context, uses=dict(uses), on_step=None)):  # with the draws that the image had
            return _grey(channels_last(_typed(step(_as(given, picture)))))

    return _moves_spots(redone, old.shape[:2])


def _typed(value: Any) -> Any:
    return as_image(value, False) if type(value) is np.ndarray and value.ndim in (2, 3) else value


def _grey(pixels: Any) -> Any:
    return np.atleast_3d(pixels).mean(2, dtype=np.float32)


def _keeps_edges(old: Any, new: Any) -> bool:
    """True of most changes of colour, which so need no trial."""
    rows = slice(None, None, max(1, len(old) // 16))
    before, after = (np.diff(_grey(pixels[rows])).ravel() for pixels in (old, new))
    return bool(abs(before @ after) > 0.95 * np.linalg.norm(before) * np.linalg.norm(after))


def _as(image: Any, picture: Any) -> Any:
    """A plane of 0 to 1, with the type and the channels of `image`."""

    def filled(pixels: Any) -> Any:
        return np.broadcast_to(picture[..., None] * white(pixels), pixels.shape).astype(pixels.dtype)

    made = on_pixels(filled, _typed(image), is_batch=False)
    if type(image) is np.ndarray:
        return np.asarray(made).reshape(image.shape)
    return made.convert(image.mode) if isinstance(made, Image.Image) and made.mode != image.mode else made


def _moves_spots(function: Any, size: tuple[int, int]) -> bool:
    """Whether spots on a smooth picture come out as spots, and all in other places.

    Blur, noise and colour leave the largest change where a spot is. What hides a spot leaves none.
    """
    smooth, is_spot = np.broadcast_to(np.linspace(0.125, 0.375, size[1]), size), np.zeros(size, bool)
    for row, column in (_SPOTS * (np.array(size) - _SIDE)).astype(int):
        is_spot[row : row + _SIDE, column : column + _SIDE] = True
    try:
        plain, spotted = function(smooth), function(np.where(is_spot, 1, smooth))
    except DataError:  # it needs a real picture, as a detector does
        return False
    if not plain.shape == spotted.shape == size:
        return False
    change = np.abs(spotted - plain)
    is_large, (low, high) = change > change.max() / 2, np.percentile(plain, (25, 75))
    is_like_spots = change.max() > (high - low) / 2 and 0 < is_large.sum() <= min(9 * is_spot.sum(), change.size / 3)
    return bool(is_like_spots and not is_large[is_spot].any())
