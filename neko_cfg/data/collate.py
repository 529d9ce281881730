"""Samples into a batch, and back."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Number
from typing import Any

import numpy as np
from PIL import Image

from .errors import DataError
from .types import ImageArray, TensorImage, TensorMask, as_image, is_mask

_NARROW = {np.dtype(np.float64): np.float32, np.dtype(np.int64): np.int32}


def stack(samples: Sequence[Any]) -> Any:
    """One batch with the structure of a sample. What is not numeric, such as a path, stays a list."""
    first = samples[0]
    if isinstance(first, dict):
        if any(sample.keys() != first.keys() for sample in samples):
            raise DataError("the samples of one batch have different keys. Give every source the same ones.")
        return {key: stack([sample[key] for sample in samples]) for key in first}
    if isinstance(first, tuple) or (isinstance(first, list) and not all(isinstance(part, Number) for part in first)):
        return tuple(stack(parts) for parts in zip(*samples, strict=True))
    if not isinstance(first, (np.ndarray, np.generic, Number, Image.Image, list)):
        return list(samples)
    arrays = [np.asarray(sample) for sample in samples]
    if other := next((array.shape for array in arrays if array.shape != arrays[0].shape), None):
        problem = f"one batch has samples of shapes {arrays[0].shape} and {other}."
        raise DataError(f"{problem} Add a Resize, or a bucket with its handler (bucket=FixedBucket.handler).")
    if isinstance(first, Image.Image) and is_mask(first):
        return np.stack(arrays).view(TensorMask)
    if isinstance(first, Image.Image):  # channels first in memory, where the steps that follow are quickest
        planes = np.array([np.atleast_3d(array).transpose(2, 0, 1) for array in arrays], order="C")
        return np.moveaxis(planes, 1, 3).view(ImageArray)
    return np.stack(arrays).view(type(first) if isinstance(first, np.ndarray) else np.ndarray)


def select(batch: Any, index: Any) -> Any:
    """One sample of a batch or, with a slice, a smaller batch."""
    if isinstance(batch, dict):
        return {key: select(part, index) for key, part in batch.items()}
    if isinstance(batch, tuple):
        return tuple(select(part, index) for part in batch)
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
        if key == "image" and part.dtype == np.uint8 and part.ndim in (3, 4):
            part = as_image(part, is_batch=True)
        if isinstance(part, ImageArray):
            part = np.moveaxis(part, -1, -3).view(TensorImage)
        if isinstance(part, TensorImage) and part.dtype == np.uint8:
            part = np.multiply(part, np.float32(1 / 255), order="C")
        is_label = part.dtype.kind in "iu" and (key == "label" or isinstance(part, TensorMask))
        arrays[key] = np.ascontiguousarray(part, np.int32 if is_label else _NARROW.get(part.dtype))
    return arrays
