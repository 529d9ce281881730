"""Worker processes that each hold a copy of a job, and call it on tasks."""

from __future__ import annotations

import ctypes
import math
import os
import pickle
import signal
import sys
import time
import weakref
from typing import Any, NamedTuple

import loky
import numpy as np

from ..config.errors import describe
from .memory import SharedFile
from .parcels import Parcel, SharedParcel, is_own, read_result, write_result
from .snapshots import Snapshot
from .transform import forget_methods

_IDLE_SECONDS = 300  # after which a worker ends; it is started again when it is needed
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
_SET_PARENT_DEATH_SIGNAL = 1

CHANGES_ITSELF = "a step or the source keeps changing"


class Setback(Exception):
    """Why the main process must do a task itself."""


class Ticket(NamedTuple):
    future: Any
    slot: SharedFile  # for the result


def packed(job: Any) -> Parcel:
    return Parcel((job, os.getcwd(), dict(os.environ)))


class Processes:
    """They are spawned, since a fork would hang MindSpore, and they do not import the main script."""

    def __init__(self, count: int) -> None:
        self._pool = loky.ProcessPoolExecutor(
            count, timeout=_IDLE_SECONDS, initializer=_begin, initargs=(os.getpid(),), env=_ONE_THREAD
        )
        self.close = weakref.finalize(self, self._pool.shutdown, wait=False, kill_workers=True)
        self._slots, self._most_slots = weakref.WeakSet[SharedFile](), 2 * count + 16
        self._free: list[SharedFile] = []

    def send(self, parcel: Parcel, cache: Any) -> None:
        """The job for the tasks that follow. It is called with a task and the cache."""
        self._parcel, self._classes, self._cache = parcel.shared(), parcel.classes, cache

    def submit(self, task: Any) -> Ticket:
        self._slots.add(slot := self._free.pop() if self._free else SharedFile())
        # Pickled apart, to be opened inside the task: the files of one that was abandoned may be gone by then.
        order = pickle.dumps((task, self._parcel, self._cache, slot))
        return Ticket(self._pool.submit(_work, order), slot)

    def result(self, ticket: Ticket) -> tuple[Any, float]:
        """With the seconds that it took."""
        answer = ticket.future.result()
        if isinstance(answer, str):
            raise Setback(answer)
        places, seconds = answer
        length = max(place.stop for place in places if place.stop > place.start)
        memory = np.frombuffer(ticket.slot.mapped(length), np.uint8, length)
        weakref.finalize(memory, self._free.append, ticket.slot)  # once nothing of this batch is in use
        is_hoarded = len(self._slots) > self._most_slots  # as by list(loader), which would use up the open files
        return read_result(places, self._classes, memory.copy() if is_hoarded else memory), seconds


_harmless_modules: set[str] = set()  # of those that a worker has imported


def _begin(parent: int) -> None:
    # The kernel ends this process with its parent, even in the middle of a step that never returns.
    ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, int(signal.SIGKILL))
    if os.getppid() != parent:
        os._exit(1)
    for number in (signal.SIGINT, signal.SIGTERM):  # which reach the whole group, while the run has yet to save
        signal.signal(number, signal.SIG_IGN)
    loky.process_executor._MAX_MEMORY_LEAK_SIZE = math.inf  # it would take the shared arrays for a leak
    _harmless_modules.update(sys.modules)


class _Copy:
    """A worker's copy of the job."""

    current: _Copy | None = None

    def __init__(self, parcel: SharedParcel, cache: Any) -> None:
        self.parcel, self.cache = parcel, cache
        (self.job, folder, environment), self.classes = parcel.opened()
        forget_methods()  # a class that was sent before is updated in place
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment | _ONE_THREAD)
        self._snapshot = Snapshot(self.job, locks_arrays=True)

    def require_unchanged(self) -> None:
        if self._snapshot.is_outdated():
            raise Setback(CHANGES_ITSELF)
        for name in sys.modules.keys() - _harmless_modules:
            if is_own(sys.modules[name]):  # a fresh import lacks what the run has set in it
                raise Setback(f"{name} is imported inside a step, and not at the top of its file")
            _harmless_modules.add(name)


def _work(order: bytes) -> tuple[list[slice], float] | str:
    """The places of the result in its slot, and the seconds that it took; or what is wrong."""
    copy, _Copy.current = _Copy.current, None  # one that fails is not used again
    try:
        task, parcel, cache, slot = pickle.loads(order)
        if copy is None or copy.parcel.file.identity != parcel.file.identity:
            copy = _Copy(parcel, cache)
        start = time.perf_counter()
        result = copy.job(task, copy.cache)
        seconds = time.perf_counter() - start
        copy.require_unchanged()
        places = write_result(result, copy.classes, slot)
    except Setback as setback:
        return str(setback)
    except Exception as error:
        return f"a worker failed where this process did not ({describe(error).splitlines()[0]})"
    _Copy.current = copy
    return places, seconds
