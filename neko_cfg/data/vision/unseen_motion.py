"""Finding out whether a user's function moves pixels, which would leave masks and boxes behind."""

from __future__ import annotations

from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from ..context import active, entered
from ..errors import DataError
from ..transform import Transform
from ..types import as_image, channels_last, is_image, size_of, white
from .motions import on_pixels

_FIRST_TRIALS = 20  # for each step, whatever it has done to the image; a trial is three more calls of the step
_TRIALS = 100  # after which only an image that looks shifted brings on another
_LEAST_SIDE = 32  # of a test picture
_SPOTS = np.array([(0.2, 0.3), (0.35, 0.75), (0.6, 0.15), (0.8, 0.6)])  # no turn or mirroring takes one to another
_SPOT_SIDE = 3  # pixels, and so the least movement that spots show
_BELL_WIDTH, _BELL_REACH = 1.5, 7  # pixels: a bell's standard deviation, and how far from its place it is looked for
_LEAST_SHIFT = 0.75  # pixels. Scaling down and up again may move a picture by half of one.
_tried: WeakKeyDictionary[Transform, int] = WeakKeyDictionary()  # in the step, it would count as a change of its state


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
    if not _deserves_trial(old, new, _tried.get(step, 0)):
        return False
    _tried[step] = _tried.get(step, 0) + 1

    def redone(picture: Any) -> Any:
        with entered(replace(context, uses=dict(uses), on_step=None)):  # with the draws that the image had
            return _grey(channels_last(_typed(step(_as(given, picture)))))

    return _moves_marks(redone, (max(old.shape[0], _LEAST_SIDE), max(old.shape[1], _LEAST_SIDE)))


def _typed(value: Any) -> Any:
    return as_image(value, False) if type(value) is np.ndarray and value.ndim in (2, 3) else value


def _grey(pixels: Any) -> Any:
    channels = np.atleast_3d(pixels).astype(np.float32)
    return channels @ np.full(channels.shape[2], 1 / channels.shape[2], np.float32)  # far quicker than a mean


def _deserves_trial(old: Any, new: Any, tried: int) -> bool:
    """Most changes of colour leave the edges in place, and so do not use up the trials."""
    if tried < _FIRST_TRIALS or min(old.shape[:2]) < 8:
        return tried < _TRIALS
    misfits = _edge_misfits(old, new)
    looks_shifted = misfits.min() < misfits[2, 2] / 4 - 1e-4
    return bool(looks_shifted or (tried < _TRIALS and misfits[2, 2] > 0.05))


def _edge_misfits(old: Any, new: Any) -> Any:
    """For each shift by -2 to 2 rows and columns, from 0 where the edges of some rows agree to 1 where none do."""
    rows = np.arange(2, len(old) - 2, max(1, len(old) // 12))
    after = np.diff(_grey(new[rows]))[:, 2:-2]
    before = np.diff([_grey(old[rows + shift]) for shift in range(-2, 3)])
    shifted = sliding_window_view(before, after.shape[1], axis=2)
    lengths = np.sqrt(np.einsum("yrxc,yrxc->yx", shifted, shifted)) * np.linalg.norm(after)
    return 1 - np.abs(np.einsum("yrxc,rc->yx", shifted, after)) / np.maximum(lengths, 1e-12)


def _as(image: Any, picture: Any) -> Any:
    """A plane of 0 to 1, with the type and the channels of `image`."""

    def filled(pixels: Any) -> Any:
        shape = (1, *picture.shape, pixels.shape[3])
        return np.broadcast_to(picture[..., None] * white(pixels), shape).astype(pixels.dtype)

    made = on_pixels(filled, _typed(image), is_batch=False)
    if type(image) is np.ndarray:
        return np.asarray(made)[..., 0] if image.ndim == 2 else np.asarray(made)
    return made.convert(image.mode) if isinstance(made, Image.Image) and made.mode != image.mode else made


def _moves_marks(function: Any, size: tuple[int, int]) -> bool:
    """Whether it moves marks on a smooth picture: sharp spots show a long way, and soft bells a pixel or two."""
    smooth = np.broadcast_to(np.linspace(0.125, 0.375, size[1]), size)
    is_spot, bells = np.zeros(size, bool), np.zeros(size)
    for row, column in (_SPOTS * (np.array(size) - _SPOT_SIDE)).astype(int):
        is_spot[row : row + _SPOT_SIDE, column : column + _SPOT_SIDE] = True
    # A pixel or two out of line, so that no grid of blocks treats them all alike.
    centres = np.array([(1, 1), (1, 3), (3, 1), (3, 3)]) * size // 4 + [(0, 0), (1, -1), (-1, 0), (-2, -2)]
    places = [tuple(slice(at - _BELL_REACH, at + _BELL_REACH + 1) for at in centre) for centre in centres]
    for place in places:
        bells[place] = 0.6 * _bell(np.zeros(2), _BELL_WIDTH**2 * np.eye(2))
    try:
        plain, spotted, belled = map(function, (smooth, np.where(is_spot, 1, smooth), smooth + bells))
    except DataError:  # it needs a real picture, as a detector does
        return False
    if not plain.shape == spotted.shape == belled.shape == size:
        return False
    changes = [np.abs(belled[place] - plain[place]) for place in places]
    return _are_bells_shifted(changes) or _are_spots_elsewhere(np.abs(spotted - plain), is_spot, plain)


def _are_spots_elsewhere(change: Any, is_spot: Any, plain: Any) -> bool:
    """Blur, noise and colour leave the largest change where a spot is. What hides a spot leaves none."""
    is_large, (low, high) = change > change.max() / 2, np.percentile(plain, (25, 75))
    is_like_spots = change.max() > (high - low) / 2 and 0 < is_large.sum() <= min(9 * is_spot.sum(), change.size / 3)
    return bool(is_like_spots and not is_large[is_spot].any())


_OFFSETS = np.indices((2 * _BELL_REACH + 1,) * 2).reshape(2, -1).T - _BELL_REACH


def _bell(centre: Any, covariance: Any) -> Any:
    offsets = _OFFSETS - centre
    return np.exp(-(offsets @ np.linalg.inv(covariance) * offsets).sum(1) / 2).reshape(2 * _BELL_REACH + 1, -1)


def _are_bells_shifted(changes: list[Any]) -> bool:
    """What is partly hidden or coarsely sampled is off its centre too. But then the bells are not whole and alike."""
    centres, masses = list(map(_centre_of_bell, changes)), [change.sum() for change in changes]
    if any(centre is None for centre in centres) or max(masses) > 1.25 * min(masses):
        return False
    return bool(np.abs(centres).max() > _LEAST_SHIFT)


def _centre_of_bell(change: Any) -> Any:
    """None if it is not shaped like one, or is much narrower than the one that was drawn."""
    weights = np.where(change > change.max() / 50, change, 0).ravel()
    if np.count_nonzero(weights) < 9:
        return None
    centre, covariance = weights @ _OFFSETS / weights.sum(), np.cov(_OFFSETS.T, aweights=weights, bias=True)
    if np.linalg.eigvalsh(covariance)[0] < 0.6 * _BELL_WIDTH**2:
        return None
    fitted = _bell(centre, covariance).ravel()
    return centre if fitted @ weights > 0.97 * np.linalg.norm(fitted) * np.linalg.norm(weights) else None
