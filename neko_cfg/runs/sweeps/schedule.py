"""Which variants run when. No two sweeps run one variant, since each claims it first."""

from __future__ import annotations

import contextlib
import time
from typing import Any, NamedTuple

from ..folder import RunFolder
from ..output import forgiving_output
from ..signals import on_signals
from ..summary import Summary
from .processes import Job, Launcher
from .variants import Variant

_PAUSE_SECONDS = 0.02


class Grid:
    """Variants that are all known from the start."""

    def __init__(self, variants: list[Variant]) -> None:
        self.variants, self.total = variants, len(variants)
        self.open = list(range(self.total))  # the numbers of those that have not ended

    def add(self) -> bool:
        """Make one more variant, if one is due."""
        return False

    def should_prune(self, number: int) -> bool:
        return False

    def end(self, number: int, status: str) -> None:
        self.variants[number] = self.variants[number]._replace(status=status)
        self.open.remove(number)


class _Running(NamedTuple):
    number: int
    job: Job
    claim: Any


class Scheduler:
    def __init__(self, grid: Grid, launcher: Launcher) -> None:
        self._grid, self._launcher = grid, launcher
        self.running: dict[int, _Running] = {}  # by slot
        self._pruned: set[int] = set()
        self._awaited: dict[int, float] = {}  # those that another process has, each with when it was last tried
        self.is_interrupted = False

    def run(self) -> None:
        """Until all have ended or, after a signal, until those under way have saved."""
        with on_signals(self._interrupt), forgiving_output(), contextlib.ExitStack() as cleanup:
            cleanup.callback(self._let_go)
            while not (self.is_interrupted and (self._launcher.outlives_sweep or not self.running)):
                if not self.is_interrupted:
                    self._fill()
                if not (self.running or self._grid.open):
                    break
                time.sleep(_PAUSE_SECONDS)
                self._collect()

    def _interrupt(self) -> None:
        self.is_interrupted = True
        for running in [] if self._launcher.outlives_sweep else list(self.running.values()):
            running.job.stop()

    def _let_go(self) -> None:
        """After an error here, no process may be left training unseen."""
        if self.running and not self._launcher.outlives_sweep:
            self._interrupt()
            while any(running.job.poll() is None for running in self.running.values()):
                time.sleep(_PAUSE_SECONDS)
        for running in self.running.values():
            running.claim.release()

    def _fill(self) -> None:
        while len(self.running) < self._launcher.slots and not self.is_interrupted:
            passed = {running.number for running in self.running.values()}
            passed |= {number for number, tried in self._awaited.items() if time.monotonic() - tried < 0.5}
            number = next((number for number in self._grid.open if number not in passed), None)
            if number is not None:
                self._start(number)
            elif not self._grid.add():
                return

    def _start(self, number: int) -> None:
        variant, label = self._grid.variants[number], f"[{number + 1}/{self._grid.total}]"
        claim = _claim(variant.folder, must_be_idle=not self._launcher.outlives_sweep)
        if claim is None:
            if number not in self._awaited:
                print(f"{label} {' '.join(variant.overrides)} is under way in another process.", flush=True)
            self._awaited[number] = time.monotonic()
            return
        with contextlib.ExitStack() as unless_started:
            unless_started.callback(claim.release)
            print(f"\n{label} {' '.join(variant.overrides)}", flush=True)
            if variant.result:
                print(f"Finished earlier, in {variant.folder}", flush=True)
                self._grid.end(number, "skipped")
            elif number in self._awaited and (status := Summary(variant.folder).status) in ("failed", "pruned"):
                self._grid.end(number, status)
            else:
                slot = min(set(range(self._launcher.slots)) - self.running.keys())
                if not variant.folder.is_held():
                    variant.folder.update_record(status=None)
                self.running[slot] = _Running(number, self._launcher.start(variant.folder, slot, label), claim)
                unless_started.pop_all()
                if self.is_interrupted:  # while it was being started
                    self._interrupt()

    def _collect(self) -> None:
        for slot, (number, job, claim) in list(self.running.items()):
            status, variant = job.poll(), self._grid.variants[number]
            if status is None:
                if number not in self._pruned and self._grid.should_prune(number):
                    self._pruned.add(number)
                    print(f"[{number + 1}/{self._grid.total}] is pruned: it is behind the earlier trials.", flush=True)
                    job.stop()
                continue
            if variant.result and status != "failed":
                status = "finished"
            else:
                status = "pruned" if number in self._pruned else "failed" if status == "finished" else status
                if not variant.folder.is_held():
                    variant.folder.update_record(status=status)
            if status == "interrupted" and not self.is_interrupted:
                self._interrupt()
            del self.running[slot]
            with contextlib.ExitStack() as afterwards:
                afterwards.callback(claim.release)
                self._grid.end(number, status)


def _claim(folder: RunFolder, must_be_idle: bool) -> Any:
    """A lock, or None if another sweep has the variant. The system frees it when this process ends."""
    import filelock

    claim = filelock.FileLock(folder.path / ".claim")
    try:
        claim.acquire(blocking=False)
    except filelock.Timeout:
        return None
    if must_be_idle and folder.is_held():  # as by a run whose own sweep was killed
        claim.release()
        return None
    return claim
