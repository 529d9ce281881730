"""What each entry of a sample is to an image step: an image, something that moves with it, or neither."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..collate import Ragged, as_dict
from ..errors import DataError
from ..files import IMAGE_SUFFIXES
from ..transform import rebuilt
from ..types import MASK_KEYS, Boxes, Keypoints, as_image, is_image, is_mask, size_of

Place = tuple[Any, ...]  # the keys that lead to an entry of a nested sample

_IMAGE_KEY = re.compile(r"image(_\d+)?")
_SPATIAL_WORD = re.compile("box|point|landmark|mask")


class Scene:
    """A sample's entries by their places. The items of a tuple are called image, image_2, ..., label."""

    def __init__(self, sample: Any, is_batch: bool) -> None:
        self._sample, self.is_batch = sample, is_batch
        self.entries = dict(_leaves(sample, ()))
        self.images = [place for place, value in self.entries.items() if self._is_image(place, value)]

    def _is_image(self, place: Place, value: Any) -> bool:
        if type(value) is not np.ndarray:
            return is_image(value)
        key, axes = key_of(place), value.ndim - self.is_batch
        if _IMAGE_KEY.fullmatch(key) and place:
            return axes in (2, 3)
        is_main = not place or (key == "input" and ("image",) not in self.entries)
        return is_main and (axes == 3 or (axes == 2 and value.dtype == np.uint8))

    @property
    def needs_single(self) -> bool:
        """Whether this is a batch whose samples differ in shape, or may come to."""
        return self.is_batch and any(isinstance(value, (Ragged, Boxes, Keypoints)) for value in self.entries.values())

    @property
    def main(self) -> Place | None:
        """The picture in whose pixels boxes and points are measured."""
        masks = (place for place, value in self.entries.items() if is_mask(value))
        return ("image",) if ("image",) in self.images else next(iter(self.images), next(masks, None))

    def size(self, place: Place) -> tuple[int, int]:
        return size_of(self.entries[place], self.is_batch)

    def companions(self) -> list[Place]:
        """What moves with the main image. An entry that may or may not belong with it is refused."""
        main, found = self.main, []
        if main is not None and _is_unread(self.entries.get(("image",))):
            raise DataError("the image has not been read yet. Put a LoadImageHandler() before this step.")
        size = None if main is None else self.size(main)
        described = {name for value in self.entries.values() if isinstance(value, Boxes) for name in value.labels}
        for place, value in self.entries.items():
            if place in self.images:
                continue
            if is_mask(value) or isinstance(value, (Boxes, Keypoints)):
                if size is None:
                    raise DataError(
                        f"{key_of(place)!r} cannot move without its image. Load it first, in the same sample."
                    )
                found.append(place)
            elif key_of(place) in MASK_KEYS and self.spatial_axes(value, size):
                found.append(place)
            elif key_of(place) not in described and (kind := self._suspected_type(key_of(place), value, size)):
                shape = np.shape(value)[self.is_batch :]
                problem = f"{key_of(place)!r}, of shape {shape}, looks as if it should move with the image."
                raise DataError(f"{problem} Write {kind} if it should, or Unmoved(...) if it should not.")
        return found

    def spatial_axes(self, value: Any, size: tuple[int, int] | None) -> tuple[int, int] | None:
        """Where a bare array has the image's height and width."""
        if type(value) is not np.ndarray or value.ndim - self.is_batch not in (2, 3):
            return None
        shape = value.shape[self.is_batch :]
        return (-2, -1) if shape[-2:] == size else (-3, -2) if shape[:2] == size else None

    def _suspected_type(self, key: str, value: Any, size: tuple[int, int] | None) -> str:
        if key in MASK_KEYS and _is_unread(value):
            raise DataError(f"{key!r} is a file that has not been read, so it cannot move. Write Mask(path).")
        if type(value) not in (np.ndarray, list) or (type(value) is list and not _is_numeric(value)):
            return ""
        shape, word = np.shape(value)[self.is_batch :], _SPATIAL_WORD.search(key)
        if size is None:
            return "the key 'image'" if len(shape) == 3 and shape[-1] in (1, 3, 4) and min(shape[:2]) > 4 else ""
        if self.spatial_axes(np.asarray(value), size):
            return "Mask(...) or PILImage.create(...)"
        if shape[-1:] == (4,) and (len(shape) == 2 or word):
            return "Boxes(...)"
        is_named_or_label = word or key == "label"
        if shape[-1:] in ((2,), (3,)) and (word or len(shape) == 2) and (is_named_or_label or shape[-1] == 2):
            return "Keypoints(...)"
        is_classes = key == "label" and np.asarray(value).dtype.kind in "biu"
        return "Mask(...)" if len(shape) > 1 and min(shape[-2:]) > 1 and (is_classes or word) else ""

    def image(self, place: Place) -> Any:
        return as_image(self.entries[place], self.is_batch)

    def keep_boxes(self, place: Place, is_kept: Any) -> None:
        """Drop the other boxes, and their rows of the entries that describe them."""
        for name in self.labels_of(place):
            rows = self.entries[name]
            self.entries[name] = np.asanyarray(rows)[is_kept]
        self.entries[place] = self.entries[place][is_kept]

    def labels_of(self, place: Place) -> list[Place]:
        boxes = self.entries[place]
        named = [(*place[:-1], name) for name in boxes.labels]
        for name in named:
            if np.shape(self.entries.get(name, 0))[:1] != boxes.shape[:1]:
                raise DataError(f"the sample needs an entry {name[-1]!r} with a row for each of {len(boxes)} boxes.")
        for key in () if named else ("label", "labels"):
            rows = self.entries.get((*place[:-1], key), 0)
            if type(rows) in (np.ndarray, list) and np.shape(rows) == boxes.shape[:1]:
                problem = f"{key!r} looks as if it should lose its rows with the boxes that are cut off."
                raise DataError(f"{problem} Write Boxes(..., labels={key!r}) if it should, or Unmoved(...) if not.")
        return named

    def sample(self) -> Any:
        """The sample in its own form, with the entries as they are now."""
        return _assembled(self._sample, (), self.entries)


def key_of(place: Place) -> str:
    return str(place[-1]) if place else "image"


def _is_unread(value: Any) -> bool:
    value = value[0] if isinstance(value, list) and value else value  # as in a batch
    return isinstance(value, (str, os.PathLike)) and str(value).lower().endswith(IMAGE_SUFFIXES)


def _is_numeric(rows: list[Any]) -> bool:
    try:
        return np.asarray(rows).dtype.kind in "biuf"
    except ValueError:
        return False


def _is_nested(value: Any) -> bool:
    return isinstance(value, (dict, tuple)) and len(value) > 0


def _leaves(value: Any, place: Place) -> Iterator[tuple[Place, Any]]:
    if not _is_nested(value):
        yield place, value
        return
    for key, part in as_dict(value).items():
        yield from _leaves(part, (*place, key))


def _assembled(value: Any, place: Place, entries: dict[Place, Any]) -> Any:
    if not _is_nested(value):
        return entries[place]
    parts = {key: _assembled(part, (*place, key), entries) for key, part in as_dict(value).items()}
    return parts if isinstance(value, dict) else rebuilt(value, list(parts.values()))
