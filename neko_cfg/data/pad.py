"""Padding the samples of a batch to one shape."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .collate import Ragged, unstacked
from .context import active
from .errors import DataError
from .transform import ItemTransform
from .types import MASK_KEYS, Boxes, ImageArray, Mask, TensorImage, Unmoved, able_to_hold, typed_as

IGNORED = -100  # what the losses leave out by default


class Pad(ItemTransform):
    """Pads entries at their ends, and adds `<entry>_valid`, which is True for what is real. It is a `batch_handler`.

    Each keyword is an entry and the value to pad it with: `Pad(input=0, label=-100)`. Without any, it pads every array
    with 0, a `Mask` with its own value, and the labels of `Boxes` with -100. Images and masks grow in height and
    width, and anything else along its first axis: to `size`, else to the bucket's length, else to the largest in the
    batch, rounded up to a `multiple`.
    """

    batched = True

    def __init__(self, size: int | Sequence[int] | None = None, multiple: int = 1, **fills: Any) -> None:
        self.size, self.multiple, self.fills = size, multiple, fills

    def encodes(self, batch: Any) -> Any:
        context = active()
        if not context.is_whole_batch or not isinstance(batch, dict):
            raise DataError("Pad works on a batch of dict samples. Move it from `handler` to `batch_handler`.")
        padded = dict(batch)
        # A named entry may be missing, as the label is in prediction.
        for key in [key for key in self.fills if key in batch] if self.fills else _paddable(batch):
            samples = unstacked(batch[key])
            if not all(isinstance(sample, np.ndarray) and sample.ndim for sample in samples):
                raise DataError(f"Pad cannot pad {key!r}, which is not an array in each sample.")
            size = self._size(key, samples, context.size)
            padded[key], padded[f"{key}_valid"] = _padded(key, samples, size, self.fills.get(key))
            for name in samples[0].labels if isinstance(samples[0], Boxes) else ():
                padded[name] = _box_labels(name, self._of_one_size(name, batch[name]), size, self.fills.get(name))
        return padded

    def _of_one_size(self, key: str, entry: Any) -> list[Any]:
        """Where boxes have a mask each, those grow with the images."""
        samples = unstacked(entry)
        if not isinstance(samples[0], Mask) or (self.fills and "image" not in self.fills):
            return samples
        size = self._size(key, samples, None)
        return [_padded(key, [masks], size, self.fills.get(key))[0][0] for masks in samples]

    def _size(self, key: str, samples: list[Any], of_bucket: tuple[int, ...] | None) -> tuple[int, ...]:
        largest = np.max([np.take(sample.shape, _axes(sample)) for sample in samples], 0)
        wanted = self.size or (of_bucket if of_bucket and len(of_bucket) == len(largest) == 1 else None)
        size = np.broadcast_to(wanted or -(-np.maximum(largest, 1) // self.multiple) * self.multiple, largest.shape)
        if (largest > size).any():
            raise DataError(
                f"{key!r} has a size of {largest.tolist()}, over Pad's {size.tolist()}. Cut it, or raise that."
            )
        return tuple(size.tolist())


def _paddable(batch: dict[str, Any]) -> list[str]:
    """All arrays but an untyped label of one shape, which may be a set of flags, and the labels that follow boxes."""
    firsts = {key: part[0] for key, part in batch.items() if isinstance(part, (np.ndarray, Ragged))}
    following = {name for first in firsts.values() if isinstance(first, Boxes) for name in first.labels}
    return [
        key
        for key, first in firsts.items()
        if np.ndim(first) and key not in following and not key.endswith("_valid") and f"{key}_valid" not in batch
        if isinstance(batch[key], Ragged)
        or not (type(first) is Unmoved or (key == "label" and type(first) is np.ndarray))
    ]


def _axes(sample: Any) -> tuple[int, ...]:
    return (-2, -1) if isinstance(sample, (Mask, TensorImage)) else (0, 1) if isinstance(sample, ImageArray) else (0,)


def _common_type(samples: list[Any]) -> Any:
    """An empty list has no type of its own."""
    return np.result_type(*{sample.dtype for sample in samples if sample.size} or {samples[0].dtype})


def _box_labels(key: str, samples: list[Any], size: tuple[int, ...], fill: Any) -> Any:
    first, dtype = max(samples, key=len), _common_type(samples)
    if fill is None:
        fill = IGNORED if dtype.kind in "iu" and first.ndim == 1 else 0
    return typed_as(first, _padded(key, [np.asarray(sample, dtype) for sample in samples], size, fill)[0])


def _padded(key: str, samples: list[Any], size: tuple[int, ...], fill: Any) -> tuple[Any, Any]:
    first = max(samples, key=np.size)
    axes, shape = _axes(first), np.array(first.shape)
    shape[list(axes)] = size
    fill = first.padding if fill is None and isinstance(first, Mask) else fill
    if fill is None and (isinstance(first, Mask) or key in MASK_KEYS) and any(s.shape != tuple(shape) for s in samples):
        raise DataError(f"padding {key!r} with 0 would invent a class. Give its fill value, as in Pad({key}=-100).")
    dtype = able_to_hold(np.empty(0, _common_type(samples)), fill or 0).dtype
    padded, valid = np.full((len(samples), *shape), fill or 0, dtype), np.zeros((len(samples), *size), bool)
    for row, is_real, sample in zip(padded, valid, samples, strict=True):
        if not sample.size:
            continue
        if sample.ndim != first.ndim or (np.delete(sample.shape, axes) != np.delete(shape, axes)).any():
            raise DataError(f"{key!r} has the shapes {first.shape} and {sample.shape}. Put the axis that varies first.")
        row[tuple(map(slice, sample.shape))] = sample
        is_real[tuple(slice(sample.shape[axis]) for axis in axes)] = True
    return typed_as(first, padded), valid
