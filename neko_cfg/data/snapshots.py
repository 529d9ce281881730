"""Noticing that a step or a source has changed, between two batches and in far less time than copying it takes."""

from __future__ import annotations

import dataclasses
import zlib
from pathlib import PurePath
from typing import Any

import numpy as np

from .copies import ShallowCopies
from .parcels import LARGE_ARRAY, Packer

_LONG = 2000  # items, from which a collection is compared with a copy, and not pickled
_READ_WHOLE = 2**21  # bytes; of a larger array, a look reads only `_SPOT_CHECKS` values
_SPOT_CHECKS = 1024
_COLLECTIONS = (list, tuple, dict, set)
_IMMUTABLE = (str, bytes, int, float, type(None), np.number, np.bool_, PurePath)


class _Outline(Packer):
    """A pickle without the long collections and the large arrays, which it lists instead."""

    def __init__(self, value: Any) -> None:
        self.collections: list[Any] = []
        self.arrays: list[Any] = []
        super().__init__(value)

    def persistent_id(self, value: Any) -> Any:
        if type(value) in _COLLECTIONS and len(value) >= _LONG:
            self.collections.append(value)
            return len(value)
        if _is_array(value) and value.nbytes >= LARGE_ARRAY:
            self.arrays.append(value)
            return value.ctypes.data, value.shape, _checksum(value) if value.flags.writeable else None
        return None


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and not value.dtype.hasobject


def _checksum(array: Any) -> int:
    plain = np.asarray(array)
    read = plain if plain.nbytes <= _READ_WHOLE else plain.flat[:: max(1, plain.size // _SPOT_CHECKS) | 1]
    return zlib.crc32(read.tobytes())


class Snapshot:
    """How a value is now.

    Its large arrays, and those inside long collections, are too much to compare. With `locks_arrays`, as in a worker,
    they are made read-only instead.
    """

    def __init__(self, value: Any, locks_arrays: bool = False) -> None:
        first = _Outline(value)  # pickling leaves notes on the classes that it meets, so the second one counts
        inner, arrays, self._objects = _contents(first.collections)
        Packer(self._objects)
        for array in [*first.arrays, *arrays] if locks_arrays else ():
            array.flags.writeable = False
        self._value, outline = value, _Outline(value)
        self._long, self._inner = ShallowCopies(outline.collections), ShallowCopies(inner)
        self._pickles = self._pickled(outline)

    def _pickled(self, outline: _Outline) -> list[bytes]:
        return [outline.content.getvalue(), Packer(self._objects).content.getvalue() if self._objects else b""]

    def is_outdated(self) -> bool:
        outline = _Outline(self._value)
        has_other_items = self._long.differ_from(outline.collections) or self._inner.are_outdated()
        return has_other_items or self._pickled(outline) != self._pickles


def _contents(collections: list[Any]) -> tuple[list[Any], list[Any], list[Any]]:
    """All that can change inside these collections, at any depth: further collections, arrays, and other objects."""
    inner, arrays, objects = [], [], []
    pending, seen = list(collections), set(map(id, collections))
    while pending:
        holder = pending.pop()
        for item in holder.values() if isinstance(holder, dict) else holder:
            if isinstance(item, _IMMUTABLE) or id(item) in seen:
                continue
            seen.add(id(item))
            if dataclasses.is_dataclass(type(item)) and hasattr(item, "__dict__"):
                item = vars(item)
            if isinstance(item, tuple):
                pending.append(item)
            elif type(item) in _COLLECTIONS:
                pending.append(item)
                inner.append(item)
            elif _is_array(item):
                arrays.append(item)
            else:
                objects.append(item)
    return inner, arrays, objects
