"""A run folder: claiming it, and keeping in it the config that makes the run again."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ..config.errors import ConfigError
from ..config.load import load_config
from ..config.tools.python_writer import to_python
from ..config.view import Config, located
from .storage import RunError, read_versioned, replace_text, versioned


class RunFolder:
    def __init__(self, path: Any) -> None:
        self.path = Path(path).expanduser().absolute()
        self.metrics_file, self.log_file = self.path / "metrics.jsonl", self.path / "train.log"
        self._record_file = self.path / "run.json"

    def __str__(self) -> str:
        return str(self.path).removeprefix(os.getcwd() + os.sep)

    @classmethod
    def create(cls, wanted: Any) -> RunFolder:
        """`wanted` if it is new or empty; else `wanted-2`, and so on."""
        first = cls(wanted).path
        for number in itertools.count(1):
            folder = cls(first if number == 1 else f"{first}-{number}")
            try:
                folder.path.mkdir(parents=True, exist_ok=True)
                if not any(folder.path.iterdir()):
                    folder.log_file.touch(exist_ok=False)  # of two runs that start together, one gets here
                    break
            except FileExistsError:
                continue
            except OSError as error:
                raise RunError(f"cannot make the run folder {folder}: {error.strerror}. Change exp_dir.") from None
        return folder

    def exists(self) -> bool:
        return self._record_file.is_file()

    @property
    def record(self) -> dict[str, Any]:
        if not self.exists():
            raise ConfigError(f"{self} is not a run folder.", fix="give the folder that holds run.json and train.log.")
        return read_versioned(self._record_file)

    def update_record(self, **entries: Any) -> None:
        replace_text(self._record_file, versioned((self.record if self.exists() else {}) | entries))

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Keep other processes out. The system frees the lock when this one ends, however it ends."""
        import filelock

        try:
            lock = filelock.FileLock(self.path / ".lock").acquire(blocking=False)
        except filelock.Timeout:
            raise RunError(f"another process is training in {self}. Stop it, or wait for it.") from None
        with lock:
            yield

    def save_config(self, config: Config, **entries: Any) -> str | None:
        """Write config.py or, if the config cannot be written as one, copy its files and give the reason."""
        try:
            replace_text(self.path / "config.py", to_python(config))
        except ConfigError as refusal:
            self.update_record(**self._copy_sources(config), **entries)
            return str(refusal).partition("\n")[0]
        self.update_record(config="config.py", overrides=[], **entries)
        return None

    def _copy_sources(self, config: Config) -> dict[str, Any]:
        document, _ = located(config)
        if not document.source_file:  # made in memory: the run can be read, but not reopened
            return {"config": None, "overrides": []}
        root = os.path.commonpath(list(map(os.path.dirname, document.files)))
        copies = {file: Path("sources", os.path.relpath(file, root)).as_posix() for file in document.files}
        for file, copy in copies.items():
            (self.path / copy).parent.mkdir(parents=True, exist_ok=True)
            replace_text(self.path / copy, document.files[file])
        return {"config": document.source_file, "overrides": document.overrides, "sources": copies}

    @contextlib.contextmanager
    def working_directory(self) -> Iterator[None]:
        """Go to where the run began, if that still exists, since the config's relative paths start there."""
        start = self.record["working_directory"]
        with contextlib.chdir(start if os.path.isdir(start) else "."):
            yield

    def load_config(self, overrides: Iterable[str] = ()) -> Config:
        record = self.record
        if record["config"] is None:
            problem = f"{self} was trained from objects in memory, so it holds no config."
            raise ConfigError(problem, fix="make that config again in Python, and pass it: resume(run, config=...).")
        texts = {file: (self.path / copy).read_text("utf-8") for file, copy in record.get("sources", {}).items()}
        return load_config(self.path / record["config"], [*record["overrides"], *overrides], texts=texts)

    def metrics(self) -> list[dict[str, Any]]:
        """The records of metrics.jsonl, less a last line that a crash cut short."""
        text = self.metrics_file.read_text(encoding="utf-8") if self.metrics_file.exists() else ""
        return [json.loads(line) for line in text.split("\n")[:-1]]


def open_config(source: Any, overrides: Iterable[str] = ()) -> Config:
    """`load_config`, which here also takes a run folder, and leaves a loaded config as it is."""
    if isinstance(source, Config) and not overrides:
        return source
    if not (isinstance(source, (str, os.PathLike)) and os.path.isdir(source)):
        return load_config(source, overrides)
    folder = RunFolder(source)
    with folder.working_directory():
        return folder.load_config(overrides)
