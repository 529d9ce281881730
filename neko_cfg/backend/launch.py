"""Training in several processes on this machine, under msrun."""

from __future__ import annotations

import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ..config.errors import ConfigError
from ..runs.output import forgiving_output
from ..runs.signals import INTERRUPTED, on_signals

REPORTS = "NEKO_REPORTS"  # names the folder in which each rank leaves its process id, then its exit status

_NOISE = re.compile(r"^\[(INFO|WARNING)\] [A-Z_]+\(\d+.*\n", re.MULTILINE)  # MindSpore logs some lines at any level
_TOLD = re.compile(r"^Error: rank (\d+) has failed", re.MULTILINE)


def launch(arguments: list[str], processes: int) -> int:
    """Run `neko train arguments` in several processes on this machine. The first to fail ends them all."""
    if sys.platform != "linux":
        raise ConfigError("MindSpore joins several processes only on Linux.", fix="leave out --procs.")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as scratch:
        reports = Path(scratch)
        options = dict(worker_num=processes, local_worker_num=processes, master_addr="127.0.0.1", master_port=port)
        options |= dict(join=True, log_dir=scratch, cluster_time_out=120)
        command = [sys.executable, "-m", "mindspore.parallel.cluster.run", *(f"--{k}={v}" for k, v in options.items())]
        command += [str(Path(__file__).parents[1] / "cli" / "worker.py"), *arguments]
        # msrun starts its workers with whichever `python` comes first.
        path = os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", "")])
        environment = os.environ | {"MS_WORKER_IP": "127.0.0.1", "PATH": path, REPORTS: scratch}
        with (reports / "msrun.log").open("w") as log:
            msrun = subprocess.Popen(command, env=environment, stdout=log, stderr=log, start_new_session=True)
        try:
            with on_signals(lambda: _interrupt(reports)), forgiving_output():
                return _watch(reports, msrun, processes)
        finally:
            for process in (msrun.pid, *_numbers(reports, "pid").values()):
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(os.getpgid(process), signal.SIGKILL)
            msrun.wait()


def report(kind: str, number: int) -> None:
    """In a process that `launch` started, tell it the process id or the exit status."""
    if REPORTS in os.environ:
        name = os.environ["MS_NODE_ID"] if os.environ["MS_ROLE"] == "MS_WORKER" else "scheduler"
        Path(os.environ[REPORTS], f"{name}.{number}.{kind}").touch()


def _numbers(reports: Path, kind: str) -> dict[str, int]:
    return {name: int(number) for name, number, _ in (path.name.split(".") for path in reports.glob(f"*.{kind}"))}


def _interrupt(reports: Path) -> None:
    first = _numbers(reports, "pid").get("0")
    if first is None:
        raise KeyboardInterrupt
    os.kill(first, signal.SIGTERM)  # it tells the others in its next exchange


def _watch(reports: Path, msrun: subprocess.Popen[bytes], processes: int) -> int:
    """Pass on rank 0's output until every rank has ended, or one has failed."""
    shown = 0
    while True:
        time.sleep(0.1)
        gone = [name for name, process in _numbers(reports, "pid").items() if not _is_alive(process)]
        statuses = dict.fromkeys(gone, 1) | _numbers(reports, "status")
        statuses.pop("scheduler", None)
        text = _log(reports / "worker_0.log")
        print(text[shown : text.rfind("\n") + 1], end="", flush=True)
        shown = text.rfind("\n") + 1
        if failed := sorted(name for name, status in statuses.items() if status not in (0, INTERRUPTED)):
            told = _TOLD.search(_log(reports / f"worker_{failed[0]}.log"))
            first = told[1] if told else failed[0]
            if first in statuses:  # else its message is still to come
                details = "" if first == "0" else _log(reports / f"worker_{first}.log")[-4000:]
                print(f"{details}Rank {first} failed, so all {processes} processes were stopped.", file=sys.stderr)
                return statuses[first]
        if len(statuses) == processes:
            return statuses["0"]
        if msrun.poll() is not None and len(_numbers(reports, "status")) < processes:
            print(f"msrun ended early:\n{_log(reports / 'msrun.log')[-4000:]}", file=sys.stderr)
            return 1


def _log(path: Path) -> str:
    return _NOISE.sub("", path.read_text(errors="replace")) if path.exists() else ""


def _is_alive(process: int) -> bool:
    import psutil

    with contextlib.suppress(psutil.NoSuchProcess):
        return bool(psutil.Process(process).status() != psutil.STATUS_ZOMBIE)
    return False
