"""Safetensors files, written and read one array at a time, so that neither needs a second copy of the weights."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from .storage import DamagedError, RunError

Arrays = Mapping[str, Any]

_KINDS = {"f": "F", "i": "I", "u": "U"}
_OTHER_TYPES = {"bool": "BOOL", "bfloat16": "BF16", "complex64": "C64"}


def as_safetensors(arrays: Arrays) -> Iterator[Any]:
    """The pieces of the file. The library's own writer would first join them in memory."""
    ordered = sorted(arrays.items(), key=lambda entry: (-entry[1].itemsize, entry[0]))  # keeps each one aligned
    header, end = {}, 0
    for key, array in ordered:
        header[key] = dict(dtype=_type_name(key, array), shape=array.shape, data_offsets=(end, end + array.nbytes))
        end += array.nbytes
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    yield len(text).to_bytes(8, "little") + text
    for _, array in ordered:
        yield as_bytes(array)


def as_bytes(array: Any) -> Any:
    """An array's memory, uncopied if it is contiguous."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def _type_name(key: str, array: Any) -> str:
    if array.dtype.name in _OTHER_TYPES:
        return _OTHER_TYPES[array.dtype.name]
    if array.dtype.kind not in _KINDS:
        raise RunError(f"the array {key} holds {array.dtype}, which cannot be stored. Use numbers, or a list.")
    return f"{_KINDS[array.dtype.kind]}{array.itemsize * 8}"


class ArrayFile(Mapping[str, Any]):
    """A safetensors file. Each array is read when it is asked for."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._file = safetensors.safe_open(path, "numpy")
        except (OSError, safetensors.SafetensorError) as error:
            raise DamagedError(f"cannot read {path}: {error}") from None
        self._keys = dict.fromkeys(self._file.keys())

    def __getitem__(self, key: str) -> Any:
        if key not in self._keys:
            raise KeyError(key)
        return self._file.get_tensor(key)

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)
