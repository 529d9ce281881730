"""Variants as Slurm jobs, through submitit."""

from __future__ import annotations

import getpass
import inspect
import json
import math
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path
from typing import Any

from ...config.errors import ConfigError
from ...config.extras import require
from ...config.secrets import redact
from ...config.values import parse_value
from ..folder import RunFolder
from ..storage import RunError
from ..summary import Summary
from .processes import Process

DEFAULT_MINUTES, DEFAULT_REQUEUES = 60, 10

_SECRETS = "NEKO_SECRET_OVERRIDES"  # a job inherits the environment, whereas its task is written to a file
_ASKING_SECONDS = 0.5, 30  # the queue is asked often at first, and then spared
_CLOCK_TIME = re.compile(r"(?:(\d+)-)?(\d+):(\d\d):(\d\d)")


def parameters(text: str) -> dict[str, Any]:
    """Those in a text such as "partition=gpu,time=2:00:00". A comma that no `name=` follows is part of a value."""
    given: dict[str, Any] = {}
    for pair in re.split(r",(?=\s*[\w-]+\s*=)", text) if text.strip() else ():
        name, equals, value = map(str.strip, pair.partition("="))
        if not (equals and value and re.fullmatch(r"[\w-]+", name)) or "\n" in value:
            raise ConfigError(f"{pair!r} is not a Slurm option.", fix="write --slurm partition=gpu,time=120,mem=16G.")
        given[name.lstrip("-").replace("-", "_")] = (
            parse_value(value) if re.fullmatch(r"[1-9]\d*|0|[Tt]rue", value) else value
        )
    minutes = given.setdefault("time", DEFAULT_MINUTES)
    if clock := _CLOCK_TIME.fullmatch(str(minutes)):
        days, hours, minutes, seconds = (int(part or 0) for part in clock.groups())
        given["time"] = (days * 24 + hours) * 60 + minutes + math.ceil(seconds / 60)
    elif type(minutes) is not int:
        raise ConfigError(f"cannot read the time limit {minutes!r}.", fix="give minutes, or [DAYS-]HH:MM:SS.")
    if any(given.get(name, 1) != 1 for name in ("nodes", "ntasks", "ntasks_per_node")):
        raise ConfigError("a variant is one task on one node.", fix="ask for cpus_per_task or gpus_per_node.")
    if type(given.setdefault("requeues", DEFAULT_REQUEUES)) is not int:
        raise ConfigError("requeues must be a whole number.", fix="write requeues=3.")
    return given


class Slurm:
    outlives_sweep = True

    def __init__(self, options: str) -> None:
        self._given = parameters(options)
        self._submitit = require("submitit", "--slurm")
        if missing := [program for program in ("sbatch", "srun", "squeue", "scancel") if not shutil.which(program)]:
            raise ConfigError(f"--slurm needs Slurm's {missing[0]}.", fix="run it on the cluster, or use --jobs.")
        self.slots = 1
        self._queued: set[str] = set()
        self._began = self._asked = -math.inf

    def prepare(self, command: list[str], secrets: list[str], slots: int, root: Path) -> None:
        self._command, self._secrets, self.slots, self.logs = command, secrets, slots, root / "slurm"
        given = {"job_name": root.name, "stderr_to_stdout": True} | self._given
        self._executor = self._submitit.SlurmExecutor(self.logs, max_num_timeout=given.pop("requeues"))
        known = inspect.signature(self._submitit.slurm.slurm._make_sbatch_string).parameters
        own = {
            name: [value] if name in ("setup", "srun_args") else value for name, value in given.items() if name in known
        }
        others = {name: value for name, value in given.items() if name not in known}
        self._executor.update_parameters(**own, additional_parameters=others)  # sbatch judges those
        self._began = time.monotonic()

    def start(self, folder: RunFolder, slot: int, label: str) -> SlurmJob:
        note = folder.path / ".slurm-job"
        number = note.read_text() if note.exists() else ""
        if not (number and self.is_queued(number)):
            os.environ[_SECRETS] = json.dumps(self._secrets)
            try:
                number = self._executor.submit(_Task(self._command, str(folder.path), os.getcwd())).job_id
            except self._submitit.core.utils.FailedJobError as refusal:
                reason = str(refusal).strip().partition("\n")[0]
                raise RunError(f"Slurm refused the job: {reason}") from None
            finally:
                del os.environ[_SECRETS]
            note.write_text(number)
            self._queued.add(number)
        print(
            f"{label} is Slurm job {number}; its output goes to {RunFolder(self.logs)}/{number}_0_log.out", flush=True
        )
        return SlurmJob(self, number, folder)

    def is_queued(self, number: str) -> bool:
        """The queue is the judge, since a job that has ended once may have been requeued."""
        now, (least, most) = time.monotonic(), _ASKING_SECONDS
        if now - self._asked >= min(max((now - self._began) / 20, least), most):
            command = ["squeue", "--noheader", "--all", "--format=%i", f"--user={getpass.getuser()}"]
            answer, is_first = subprocess.run(command, capture_output=True, text=True), self._asked < 0
            if answer.returncode == 0:  # else the controller is busy, and what it said last still holds
                self._queued = set(answer.stdout.split())
            elif is_first and not self._queued:
                raise RunError(f"cannot ask Slurm for its queue: {answer.stderr.strip()}")
            self._asked = time.monotonic()
        return number in self._queued


class SlurmJob:
    def __init__(self, slurm: Slurm, number: str, folder: RunFolder) -> None:
        self._slurm, self.number, self._folder = slurm, number, folder

    def poll(self) -> str | None:
        if self._slurm.is_queued(self.number):
            return None
        return "finished" if Summary(self._folder).status == "finished" else "failed"

    def stop(self) -> None:
        subprocess.run(["scancel", self.number])


class _Task:
    """What runs on the node. It resumes its folder, so a requeued job is the same task again."""

    def __init__(self, command: list[str], folder: str, working_directory: str) -> None:
        self.command, self.folder, self.working_directory = command, folder, working_directory

    def __call__(self) -> None:
        os.chdir(self.working_directory)
        folder, secrets = RunFolder(self.folder), json.loads(os.environ.pop(_SECRETS, "[]"))
        if Summary(folder).status == "finished":
            return
        ended_by_slurm: list[int] = []
        signal.signal(signal.SIGTERM, lambda number, _: ended_by_slurm.append(number))
        # The warning before the time limit reaches each process of the job, and would kill one that does not expect it.
        warning = getattr(signal, f"SIG{require('submitit', '--slurm').JobEnvironment.USR_SIG}")
        handler = signal.signal(warning, signal.SIG_IGN)
        self._process = Process(
            self.command, folder, secrets, lambda line: print(redact(line, overrides=secrets), flush=True)
        )
        signal.signal(warning, handler)
        self._wait()
        while ended_by_slurm and self._process.poll() != "finished":
            time.sleep(1)  # until Slurm's kill: a pre-empted job that ends by itself is not requeued
        if self._process.poll() != "finished":
            raise RunError(f"the run in {folder} has not finished.")

    def _wait(self) -> None:
        while self._process.poll() is None:
            time.sleep(0.1)

    def checkpoint(self) -> Any:
        """Submitit calls this at the warning, and requeues what it returns."""
        if hasattr(self, "_process"):
            self._process.stop()
            self._wait()
        again = _Task(self.command, self.folder, self.working_directory)
        return require("submitit", "--slurm").helpers.DelayedSubmission(again)
