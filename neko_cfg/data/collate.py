"""Samples into a batch, and back."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from numbers import Number
from typing import Any

import numpy as np
from PIL import Image

from .errors import DataError
from .types import MASK_KEYS, ImageArray, Mask, TensorImage, as_image, channels_first, is_mask, typed_as, white


class Ragged(list[Any]):
    """An entry of a batch whose samples differ in shape. `Pad` makes it an array."""


def stack(samples: Sequence[Any]) -> Any:
    """One batch with the structure of a sample. What is not numeric, such as a path, stays a list."""
    first = samples[0]
    if isinstance(first, dict):
        if any(sample.keys() != first.keys() for sample in samples):
            raise DataError("the samples of one batch have different keys. Give every source the same ones.")
        return {key: stack([sample[key] for sample in samples]) for key in first}
    if isinstance(first, list) and any(isinstance(part, str) for sample in samples for part in sample):
        return list(samples)
    if isinstance(first, tuple) or (isinstance(first, list) and not all(isinstance(part, Number) for part in first)):
        return tuple(stack(parts) for parts in zip(*samples, strict=True))
    if not isinstance(first, (np.ndarray, np.generic, Number, Image.Image, list)):
        return list(samples)
    if isinstance(first, np.number) and all(type(sample) is type(first) for sample in samples):
        return np.array(samples)
    arrays = [np.asarray(sample) for sample in samples]
    if any(array.shape != arrays[0].shape for array in arrays):
        return Ragged(stack([sample])[0] for sample in samples)
    if isinstance(first, Image.Image) and is_mask(first):
        return np.stack(arrays).view(Mask)
    return as_planes(arrays) if isinstance(first, Image.Image) else typed_as(first, np.stack(arrays))


def as_planes(images: list[Any]) -> Any:
    """A batch of images with their channels first in memory, where the steps that follow are quickest."""
    planes = np.array([np.atleast_3d(image).transpose(2, 0, 1) for image in images], order="C")
    return np.moveaxis(planes, 1, 3).view(ImageArray)


def unstacked(entry: Any) -> list[Any]:
    return [select(entry, index) for index in range(count(entry))]


def split(batch: Any, sizes: list[int]) -> list[Any]:
    """A batch as smaller ones of these sizes."""
    places = [slice(*ends) for ends in itertools.pairwise(itertools.accumulate(sizes, initial=0))]
    if type(batch) is dict and batch and all(isinstance(part, np.ndarray) for part in batch.values()):
        return [{key: part[place] for key, part in batch.items()} for place in places]
    return [select(batch, place) for place in places]


def require_even(batch: Any, key: Any = "") -> None:
    if isinstance(batch, (dict, tuple)):
        for name, part in as_dict(batch).items() if batch else ():
            if not isinstance(part, np.ndarray):
                require_even(part, name)
    elif isinstance(batch, Ragged):
        first, other, *_ = dict.fromkeys(sample.shape for sample in batch)
        problem = f"one batch has samples of shapes {first} and {other}{key and f' in {key!r}'}."
        fix = "Add a Resize, a bucket with its handler (bucket=FixedBucket.handler), or batch_handler=Pad()."
        raise DataError(f"{problem} {fix}")


def select(batch: Any, index: Any) -> Any:
    """One sample of a batch or, with a slice, a smaller batch."""
    if isinstance(batch, dict):
        return {key: select(part, index) for key, part in batch.items()}
    if isinstance(batch, tuple):
        return tuple(select(part, index) for part in batch)
    if isinstance(batch, Ragged) and isinstance(index, slice):
        return stack(batch[index])
    return batch[index, ...] if isinstance(batch, np.ndarray) and type(batch) is not np.ndarray else batch[index]


def count(batch: Any) -> int:
    if isinstance(batch, (dict, tuple)):
        return count(next(iter(batch.values() if isinstance(batch, dict) else batch)))
    return len(batch)


def as_dict(sample: Any) -> dict[str, Any]:
    """A tuple is (image, label) or (image, image_2, ..., label), and any other value an image alone."""
    if isinstance(sample, dict):
        return sample
    first, *rest = sample if isinstance(sample, (tuple, list)) else (sample,)
    names = [*(f"image_{number}" for number in range(2, len(rest) + 1)), "label"]
    return {"image": first, **dict(zip(names, rest, strict=False))}


def for_network(batch: Any) -> dict[str, Any]:
    """A batch's arrays, contiguous and of the types that MindSpore's layers and losses take."""
    arrays = {}
    for key, part in as_dict(batch).items():
        if not isinstance(part, np.ndarray) or part.dtype.kind not in "biuf":
            continue
        if key == "image" and type(part) is np.ndarray and white(part) > 1 and part.ndim in (3, 4):
            part = as_image(part, is_batch=True)
        if isinstance(part, ImageArray):
            part = channels_first(part)
        if isinstance(part, TensorImage) and white(part) > 1:
            part = np.multiply(part, np.float32(1 / white(part)), order="C")
        if part.dtype.char in "fi" and part.dtype.isnative:  # as most are, and it is asked at every step
            arrays[key] = np.ascontiguousarray(part)
            continue
        is_label = isinstance(part, Mask) or key == "label" or (key in MASK_KEYS and part.ndim == 3)
        arrays[key] = np.ascontiguousarray(part, _narrow_type(part, is_label))
    return arrays


def _narrow_type(array: Any, is_label: bool) -> Any:
    """Whole numbers become int32 only if every one of them fits."""
    if array.dtype.kind not in "iu" or not (is_label or array.dtype == np.int64):
        return np.float32 if array.dtype == np.float64 else None
    return np.int32 if array.itemsize < 4 or not np.count_nonzero(array.astype(np.int32) != array) else None
