"""Memory that worker processes share, and how much of it may be taken. Both need Linux."""

from __future__ import annotations

import contextlib
import mmap
import os
import weakref
from pathlib import Path
from typing import Any

CAN_SHARE = hasattr(os, "memfd_create")

# By the controller's name in /proc/self/cgroup: its folder, its limit, its use, and the part of that which it can drop.
_CGROUPS = {
    "": ("", "memory.max", "memory.current", "inactive_file"),
    "memory": ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def free_memory(root: Path = Path("/")) -> int:
    """The bytes that this process can still take: what the machine has left, or its container or job if less."""
    import psutil

    amounts = [psutil.virtual_memory().available]
    for line in (root / "proc/self/cgroup").read_text().splitlines():
        _, controller, group = line.split(":", 2)
        if controller not in _CGROUPS:
            continue
        mount, limit, use, droppable = _CGROUPS[controller]
        for level in (Path(group), *Path(group).parents):
            folder = root / "sys/fs/cgroup" / mount / level.relative_to("/")
            with contextlib.suppress(OSError, ValueError):  # this level is hidden, or its limit is "max"
                left = int((folder / limit).read_text()) - int((folder / use).read_text())
                counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                amounts.append(left + int(counts.get(droppable, 0)))
    return max(0, min(amounts))


class SharedFile:
    """A file in memory, which another process opens by unpickling it.

    It has no name, so the system frees it however its users end, and the size of /dev/shm does not limit it.
    """

    _mapping: mmap.mmap | None = None

    def __init__(self, appends: bool = False) -> None:
        first = os.memfd_create("neko-loader")
        try:
            self._open(f"/proc/self/fd/{first}", os.O_RDWR | os.O_APPEND * appends)
        finally:
            os.close(first)

    def _open(self, path: str, flags: int) -> None:
        self.descriptor, self._flags = os.open(path, flags), flags
        weakref.finalize(self, os.close, self.descriptor)
        status = os.fstat(self.descriptor)
        self.identity = status.st_dev, status.st_ino

    def __getstate__(self) -> Any:
        return f"/proc/{os.getpid()}/fd/{self.descriptor}", self._flags, self.identity

    def __setstate__(self, state: Any) -> None:
        self._open(*state[:2])
        if self.identity != state[2]:  # its owner has closed it, and the number now means another file
            raise FileNotFoundError(state[0])

    @property
    def size(self) -> int:
        return os.fstat(self.descriptor).st_size

    def read(self, start: int, length: int) -> bytes:
        return os.pread(self.descriptor, length, start)

    def append(self, content: bytes) -> int:
        """Where it begins. Processes may append at once, but the threads of one must take turns."""
        if os.write(self.descriptor, content) != len(content):
            raise MemoryError("there is no room left in shared memory")
        return os.lseek(self.descriptor, 0, os.SEEK_CUR) - len(content)

    def store(self, buffers: list[Any]) -> list[slice]:
        """Overwrite the file with these, each aligned for any array. Gives their places."""
        places, start = [], 0
        with open(self.descriptor, "wb", closefd=False) as file:
            for buffer in buffers:
                file.seek(start)
                places.append(slice(start, start + file.write(buffer)))
                start = -(-places[-1].stop // 64) * 64
        return places

    def mapped(self, length: int) -> mmap.mmap:
        """At least that much of it. The mapping is kept, since touching new pages costs more than copying them."""
        if self._mapping is None or len(self._mapping) < length:
            self._mapping = mmap.mmap(self.descriptor, 0)
        return self._mapping
