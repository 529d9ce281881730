"""Where batches are loaded: here, in threads or in processes, by what they are measured to cost.

Loading here, one batch after another, defines the result. Whenever a process might give another, its work is thrown
away and done here. That is also how an error gets its traceback, its step and its sample.
"""

from __future__ import annotations

import contextlib
import itertools
import math
import os
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..config.errors import describe
from .cache import ImageCache
from .context import borrowed_globals
from .dataset import BaseDataset
from .errors import DataError
from .memory import CAN_SHARE, free_memory

if TYPE_CHECKING:
    from .processes import Processes, Ticket

_WORTH_STARTING = 1.0  # seconds of loading, done or due in this epoch. Processes take about half of that to start.
_WORTH_SENDING = 0.002  # seconds for a task, below which its journey costs as much
_WORTH_A_THREAD = 0.001  # seconds for a sample, above which most go to reading and decoding, without the GIL
_MOST_SETBACKS = 5  # with no good run between them
_GOOD_RUN = 8  # tasks
_DIFFERS = "a worker gives other batches, as when a step draws from neither `random` nor `numpy.random`"


@dataclass
class Job:
    """Turns a task into batches. It holds no more of its loader than a worker needs for that."""

    dataset: BaseDataset
    training: bool
    rank: int
    ranks: int

    def __post_init__(self) -> None:
        steps = self.dataset.all_steps()
        self.has_user_code = any([self.dataset.source.is_foreign, *(step.is_foreign for step in steps)])
        self.is_parallel = not (self.has_user_code or any(step.wraps_library for step in steps))  # in threads

    def __call__(self, task: Any, cache: ImageCache | None) -> Any:
        with borrowed_globals() if self.has_user_code else contextlib.nullcontext():
            return self.load(task, cache)

    def load(self, task: Any, cache: ImageCache | None) -> Any:
        raise NotImplementedError

    def samples(self, task: Any) -> int:
        """How many a task has, for all ranks together."""
        raise NotImplementedError


def default_count(ranks: int) -> int:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(max(cpus // min(ranks, 8), 1), 8)  # any more ranks than that are taken to be on other machines


def in_threads(load: Callable[[Any], Any], tasks: Iterable[Any], count: int) -> Iterator[Any]:
    """Results in order, a few ahead."""
    if not count:
        yield from map(load, tasks)
        return
    pool, waiting = ThreadPoolExecutor(count, "neko-loader"), deque[Any]()
    try:
        for task in tasks:
            waiting.append(pool.submit(load, task))
            if len(waiting) > count:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


class _Backlog(deque[Any]):
    """Tasks that are still to be done: all those of a list, and those of a stream that have been read."""

    def __init__(self, tasks: Iterable[Any]) -> None:
        self.unread = iter(tasks)
        super().__init__(self.unread if isinstance(tasks, list) else ())

    def holding(self, count: int) -> _Backlog:
        self.extend(itertools.islice(self.unread, max(count - len(self), 0)))
        return self

    def taken_while(self, condition: Callable[[], bool]) -> Iterator[Any]:
        while condition() and self.holding(1):
            yield self.popleft()


class Workers:
    """One loader's. What it has measured, and its processes, last from epoch to epoch."""

    def __init__(self) -> None:
        self._costs = deque([0.0], maxlen=2)  # seconds for a sample, in the latest tasks; the first is slow to start
        self._computing = 0.0  # and those of them that a CPU worked, in the last task
        self._spent = 0.0
        self._least_cost = _WORTH_SENDING
        self._processes: Processes | None = None
        self._seen: Any = None  # the digest of the job when it was last packed
        self._sent: Any = None  # and of the one that the processes have
        self._setbacks = 0
        self._stays_here = not CAN_SHARE

    def results(self, job: Job, tasks: Iterable[Any], count: int, cache: ImageCache | None) -> Iterator[Any]:
        """`job(task, cache)` for each task, in order, with at most `count` workers."""
        if not count:
            yield from (job(task, cache) for task in tasks)
            return
        left = _Backlog(tasks)
        while left.holding(1):
            cost = min(self._costs) * job.samples(left[0])
            if self._is_for_threads(job):
                tasks = left.taken_while(lambda: self._is_for_threads(job))
                yield from in_threads(lambda task: self._in_thread(job, task, cache), tasks, count)
                continue
            is_due = self._processes or self._spent + cost * len(left) >= _WORTH_STARTING
            if is_due and cost >= self._least_cost and not self._stays_here:
                yield from self._while_right(job, left, count, cache)
            if left.holding(1):
                yield self._here(job, left.popleft(), cache)

    def _is_for_threads(self, job: Job) -> bool:
        is_heavy = max(self._computing, min(self._costs)) * job.ranks > _WORTH_A_THREAD
        return is_heavy and not self._processes and (job.is_parallel or (self._stays_here and not job.has_user_code))

    def _here(self, job: Job, task: Any, cache: ImageCache | None) -> Any:
        start, computed = time.perf_counter(), time.thread_time()
        result = job(task, cache)
        self._computing = (time.thread_time() - computed) / job.samples(task)
        self._note(time.perf_counter() - start, job.samples(task))
        return result

    def _in_thread(self, job: Job, task: Any, cache: ImageCache | None) -> Any:
        result = self._here(job, task, cache)
        self._costs.append(self._computing)  # the rest of its time may have been spent waiting for other threads
        return result

    def _note(self, seconds: float, samples: int) -> None:
        self._costs.append(seconds / samples)
        self._spent += min(self._costs) * samples

    def _while_right(self, job: Job, left: _Backlog, count: int, cache: ImageCache | None) -> Iterator[Any]:
        """Results from processes, for as long as they are what this one would give. The other tasks stay in `left`."""
        from .processes import Setback

        try:
            yield from self._in_processes(job, left, count, cache)
            return
        except Setback as setback:
            reason = str(setback)
        except BrokenExecutor:
            reason = "its workers keep dying"
            self.close()
        except DataError:
            raise
        except Exception as error:
            reason, self._setbacks = f"it cannot be sent to a worker ({describe(error)})", _MOST_SETBACKS
        self._setbacks += 1
        if self._setbacks >= _MOST_SETBACKS:
            self._stays_here = True
            self.close()
            if job.has_user_code:
                message = f"A dataset is loaded in the main process, since {reason}. Set workers=0 if that is meant."
                warnings.warn(message, stacklevel=1)

    def _in_processes(self, job: Job, left: _Backlog, count: int, cache: ImageCache | None) -> Iterator[Any]:
        from .processes import CHANGES_ITSELF, Setback
        from .snapshots import Snapshot

        snapshot, start = Snapshot(job), time.thread_time()
        snapshot.is_outdated()
        self._least_cost = _WORTH_SENDING * (1 + 1000 * (time.thread_time() - start))  # both sides look at each task
        if min(self._costs) * job.samples(left[0]) < self._least_cost:
            return
        is_unchecked, processes = self._send(job, count, cache), self._processes
        assert processes is not None
        waiting: deque[Ticket] = deque()  # for the first tasks of `left`, which keeps each until its result is given
        try:
            for number in itertools.count(1):
                unsent = itertools.islice(left.holding(2 * count), len(waiting), 2 * count)
                waiting.extend(map(processes.submit, unsent))
                if not waiting:
                    return
                if snapshot.is_outdated():  # by a hook, since these tasks were given out
                    raise Setback(CHANGES_ITSELF)
                result, seconds = processes.result(waiting.popleft())
                self._note(seconds, job.samples(left[0]))
                if is_unchecked:  # against what no pickle carries, such as a library's own settings
                    theirs, result = result, job(left[0], cache)
                    if not _is_same(result, theirs):
                        left.popleft()
                        yield result
                        raise Setback(_DIFFERS)
                    self._sent, is_unchecked = self._seen, False
                left.popleft()
                if number >= _GOOD_RUN or not left.holding(1):
                    self._setbacks = 0
                yield result
        finally:
            for ticket in waiting:
                ticket.future.cancel()

    def _send(self, job: Job, count: int, cache: ImageCache | None) -> bool:
        """Have the processes hold the job as it is now. Gives whether they have yet to be checked with it."""
        from .processes import CHANGES_ITSELF, Processes, Setback, packed

        parcel = packed(job)
        if parcel.size > free_memory() / 4:
            raise MemoryError(f"it holds {math.ceil(parcel.size / 2**20)} MB")
        earlier, self._seen = self._seen, parcel.digest()
        if self._seen == self._sent:
            return False
        if self._seen != earlier:  # it must first go through a task here, and come out the same
            raise Setback(CHANGES_ITSELF)
        self._processes, self._sent = self._processes or Processes(count), None
        self._processes.send(parcel, cache)
        return True

    def close(self) -> None:
        if self._processes:
            self._processes.close()
        self._processes = self._sent = None


def _is_same(one: Any, other: Any) -> bool:
    """As far as numbers and text go, which is all that a network gets."""
    if type(one) is not type(other) and not isinstance(one, np.memmap):
        return False
    if isinstance(one, dict):
        return _is_same(list(one.items()), list(other.items()))
    if isinstance(one, (list, tuple)):
        return len(one) == len(other) and all(map(_is_same, one, other))
    if isinstance(one, np.ndarray) and not one.dtype.hasobject:
        return (one.shape, one.dtype) == (other.shape, other.dtype) and one.tobytes() == other.tobytes()
    return not isinstance(one, (str, int)) or one == other
