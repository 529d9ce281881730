"""Decoded images, kept in memory for later epochs. A process and its workers have one store for all their datasets."""

from __future__ import annotations

import hashlib
import os
import pickle
import struct
import threading
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

from PIL import Image

from .context import current
from .memory import SharedFile, free_memory

MODES = ("L", "RGB", "RGBA")  # those that their bytes describe in full

_LARGEST = 2**20  # bytes of one image
_LOOK_EVERY = 2**24  # bytes stored between two looks at the free memory
_ENTRY = struct.Struct("16sQQ")  # a key, and its record's start and length. It divides a page, so it is written whole.


class CachedImage(NamedTuple):
    """An image that no step can write into."""

    mode: str
    size: tuple[int, int]  # width, height
    info: dict[Any, Any]
    pixels: bytes

    @classmethod
    def of(cls, image: Image.Image) -> CachedImage:
        return cls(image.mode, image.size, image.info, image.tobytes())

    def image(self) -> Image.Image:
        image = Image.frombytes(self.mode, self.size, self.pixels)
        image.info = self.info
        return image


class _Store:
    """Records, and a list of where they are. Both only grow, so no process ever waits for another.

    Nothing is evicted: an epoch reads each image once, so a newcomer would only displace one that is needed sooner.
    """

    def __init__(self, records: SharedFile, entries: SharedFile) -> None:
        self.records, self._entries = records, entries
        self._places: dict[bytes, tuple[int, int]] = {}
        self._known = 0  # bytes of the entries
        self._lock = threading.Lock()

    def __reduce__(self) -> Any:
        return _Store, (self.records, self._entries)

    def get(self, key: bytes) -> CachedImage | None:
        if key not in self._places:
            with self._lock:
                news = self._entries.read(self._known, self._entries.size - self._known)
                self._places.update((found, (start, length)) for found, start, length in _ENTRY.iter_unpack(news))
                self._known += len(news)
        place = self._places.get(key)
        return place and CachedImage(*pickle.loads(self.records.read(*place)))

    def put(self, key: bytes, image: CachedImage) -> int:
        """Gives the size of the store."""
        record = pickle.dumps(tuple(image))
        with self._lock:
            start = self.records.append(record)
            self._entries.append(_ENTRY.pack(key, start, len(record)))
        return start + len(record)


_stores: weakref.WeakValueDictionary[int, _Store] = weakref.WeakValueDictionary()  # by process, in case of a fork


class ImageCache:
    """One loader's use of the store, which it fills up to `share` of the memory that would be free without it."""

    def __init__(self, share: float, ranks: int, samples: int) -> None:
        self._share, self._ranks, self._samples = share, ranks, samples
        self._store = _stores.get(os.getpid()) or _Store(SharedFile(appends=True), SharedFile(appends=True))
        _stores[os.getpid()] = self._store
        self._size = self._next_look = self._room = 0

    def key(self, source: Any, *reading: Any) -> bytes | None:
        """For a file as it is now, read in one way. None for what is not a file."""
        if not isinstance(source, (str, os.PathLike)):
            return None
        try:
            status = os.stat(source)
        except (OSError, ValueError):  # which reading it will report
            return None
        facts = os.fspath(source), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, reading
        return hashlib.blake2b(repr(facts).encode(), digest_size=16).digest()

    def get(self, key: bytes) -> CachedImage | None:
        return self._store.get(key)

    def offer(self, key: bytes, image: Image.Image) -> CachedImage | None:
        """Keep it if it is small, and there is room."""
        if self._size >= self._next_look:
            self._size = self._store.records.size
            self._room = int(self._share * (free_memory() / self._ranks + self._size))  # every rank has a store
            self._next_look = self._size + _LOOK_EVERY
        length = image.width * image.height * len(image.mode)
        # If not even a quarter of such images would fit, the memory would buy little.
        is_small = length <= min(_LARGEST, 4 * self._room / self._samples)
        if image.mode not in MODES or not is_small or self._size + length > self._room:
            return None
        self._size = self._store.put(key, decoded := CachedImage.of(image))
        return decoded


def remembered(read: Callable[[], Image.Image], source: Any, *reading: Any) -> Image.Image:
    """What `read` makes of a file, from the cache of the loader at work if it is there."""
    cache = context.cache if (context := current()) else None
    if cache is None or (key := cache.key(source, *reading)) is None:
        return read()
    if found := cache.get(key):
        return found.image()
    cache.offer(key, image := read())
    return image
