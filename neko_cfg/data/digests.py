"""A number for each sample's content, by which it is known after it has moved. Runs store these: keep them stable."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable, Sequence
from numbers import Number
from typing import Any

import numpy as np
from PIL import Image

from .context import scrambled

_PIECE = 8192  # a larger file than three of these is known by its size, start, middle and end
_BLOCK = 2**18  # bytes of rows at a time, which stay in the CPU's cache


def _numbers(contents: Iterable[bytes]) -> Any:
    return np.frombuffer(b"".join(hashlib.blake2b(content, digest_size=8).digest() for content in contents), "<u8")


def file_digests(paths: Iterable[Any]) -> Any:
    return _numbers(map(_file_content, paths))


def _file_content(path: Any) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            size = os.fstat(file.fileno()).st_size
            if size <= 3 * _PIECE:
                return file.read()
            pieces = [str(size).encode()]
            for start in (0, size // 2, size - _PIECE):
                file.seek(start)
                pieces.append(file.read(_PIECE))
            return b"".join(pieces)
    except OSError:  # reading the sample reports it
        return os.fsencode(path)


def value_digests(values: Iterable[Any]) -> Any:
    """Of texts, bytes, numbers, arrays, images and paths, and of dicts and lists of them."""
    return _numbers(map(_content, values))


def _content(value: Any) -> bytes:
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value, key=str)]
    if isinstance(value, (list, tuple)):
        return b"\0".join(map(_content, value))
    if isinstance(value, Image.Image):
        return _file_content(name) if (name := getattr(value, "filename", "")) else value.tobytes()
    if isinstance(value, os.PathLike) or (isinstance(value, str) and _is_file_name(value)):
        return _file_content(value)
    if isinstance(value, np.ndarray):
        return _content(value.tolist()) if value.dtype.hasobject else value.tobytes()
    if isinstance(value, (str, Number, np.generic)):
        return str(value).encode(errors="surrogatepass")
    return value if isinstance(value, bytes) else b""  # any other object's text may hold its address


def _is_file_name(text: str) -> bool:
    return "." in text[-6:-1] and os.path.isfile(text)


def row_digests(arrays: Sequence[Any]) -> Any:
    """One for each row of these arrays together."""
    digests = np.zeros(len(arrays[0]), np.uint64)
    for array in map(np.asarray, arrays):
        is_text = array.dtype.kind in "OSU"  # whose width in memory depends on the other rows
        digests = scrambled(digests ^ (value_digests(array.tolist()) if is_text else _weighted_sums(array)))
    return digests


def _weighted_sums(array: Any) -> Any:
    """Each row's 32-bit words times fixed 64-bit factors, summed with wrap-around."""
    width = array[:1].nbytes
    factors = scrambled(np.arange(1, -(-width // 4) + 1, dtype=np.uint64))
    sums, rows = np.zeros(len(array), np.uint64), max(1, _BLOCK // max(width, 1))
    words = np.zeros((rows, len(factors)), "<u4")
    for start in range(0, len(array) if width else 0, rows):
        block = np.ascontiguousarray(array[start : start + rows])
        words.view(np.uint8)[: len(block), :width] = block.reshape(len(block), -1).view(np.uint8)
        sums[start : start + rows] = words[: len(block)].astype(np.uint64) @ factors
    return sums
