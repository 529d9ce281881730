"""Variants as processes on this machine, which share out its CPUs and devices."""

from __future__ import annotations

import contextlib
import glob
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from ..folder import RunFolder
from ..modules import changed_files
from ..signals import INTERRUPTED

_THREAD_COUNTS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_DEVICES = {"CUDA_VISIBLE_DEVICES": "/dev/nvidia[0-9]*", "ASCEND_RT_VISIBLE_DEVICES": "/dev/davinci[0-9]*"}


class Job(Protocol):
    def poll(self) -> str | None:
        """None while it runs; then "finished", "failed" or "interrupted"."""

    def stop(self) -> None:
        """Ask it to save and end."""


class Launcher(Protocol):
    slots: int
    outlives_sweep: bool

    def start(self, folder: RunFolder, slot: int, label: str) -> Job: ...


class Process:
    """One variant, under way. With a `relay`, each line of its output goes there, and not straight to ours."""

    def __init__(
        self,
        command: list[str],
        folder: RunFolder,
        secrets: list[str],
        relay: Callable[[str], None] | None = None,
        environment: dict[str, str] | None = None,
    ) -> None:
        self._status: str | None = None
        self._is_stopped = False
        self._child: subprocess.Popen[str] | None = None
        if changed := changed_files(folder.record["variant"]["modules"]):
            message = f"Not started: {', '.join(changed)} has changed since the sweep began. Undo that, or sweep anew."
            (relay or print)(message)
            self._status = "failed"
            return
        environment = os.environ | (environment or {})
        piped: dict[str, Any] = dict(stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self._child = subprocess.Popen(
            [*command, "--resume", str(folder.path), "--", *secrets],
            env=environment | ({"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"} if relay else {}),
            encoding="utf-8",
            errors="replace",
            **piped if relay else {},
        )
        threading.Thread(target=self._follow, args=(self._child, relay), daemon=True).start()

    def _follow(self, child: subprocess.Popen[str], relay: Callable[[str], None] | None) -> None:
        def pass_on() -> None:
            assert relay and child.stdout
            with child.stdout:
                for line in child.stdout:
                    relay(line.rstrip("\n"))

        reader = threading.Thread(target=pass_on, daemon=True)
        if relay:
            reader.start()
        code = child.wait()
        if relay:
            reader.join(2)  # a process that it left behind may keep the pipe open
        self._status = (
            "finished" if code == 0 else "interrupted" if code == INTERRUPTED or self._is_stopped else "failed"
        )

    def confine(self, cpus: list[int]) -> None:
        if self._child and hasattr(os, "sched_setaffinity"):
            with contextlib.suppress(OSError):  # it has ended already, or a sandbox refuses
                os.sched_setaffinity(self._child.pid, cpus)

    def poll(self) -> str | None:
        return self._status

    def stop(self) -> None:
        self._is_stopped = True
        if self._child:
            self._child.terminate()


class ThisMachine:
    outlives_sweep = False

    def __init__(self, command: list[str], secrets: list[str], slots: int) -> None:
        self._command, self._secrets, self.slots = command, secrets, slots

    def start(self, folder: RunFolder, slot: int, label: str) -> Process:
        if self.slots == 1:
            return Process(self._command, folder, self._secrets)

        def relay(line: str) -> None:
            sys.stdout.write(f"{label} {line}\n")
            sys.stdout.flush()

        usable = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1)
        cpus = share(usable, slot, self.slots)
        environment = {name: str(len(cpus)) for name in _THREAD_COUNTS if name not in os.environ}
        for name, files in _DEVICES.items():
            listed = os.environ.get(name, ",".join(map(str, range(len(glob.glob(files))))))
            if listed:
                environment[name] = ",".join(share(listed.split(","), slot, self.slots))
        process = Process(self._command, folder, self._secrets, relay, environment)
        process.confine(cpus)
        return process


def share(items: Sequence[Any], slot: int, slots: int) -> list[Any]:
    """One slot's part of the items. With fewer items than slots, the slots take them in turn."""
    if len(items) < slots:
        return [items[slot % len(items)]]
    return list(items[slot * len(items) // slots : (slot + 1) * len(items) // slots])
