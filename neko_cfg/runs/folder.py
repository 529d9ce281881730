"""A run folder: claiming it, and keeping in it the config that makes the run again."""

from __future__ import annotations

import contextlib
import copy
import functools
import itertools
import json
import operator
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ..config.errors import ConfigError
from ..config.load import load_config
from ..config.python.sites import with_calls_waiting
from ..config.secrets import Secrets, redact
from ..config.tools.own_modules import own_modules
from ..config.tools.python_writer import to_python
from ..config.tree import KeyPath, calls_in
from ..config.view import Config, located
from .hydra import lasting_settings
from .old_resnets import name_old_pools
from .settings import settings_of
from .storage import FORMAT_VERSION, DamagedError, RunError, read_versioned, replace_text, versioned
from .typed_paths import anchored

_WRITTEN = {"config": "config.py", "overrides": [], "sources": {}}


class RunFolder:
    """`config` is the run's, where it is at hand: its secrets are then kept out of all that is written."""

    def __init__(self, path: Any, config: Config | None = None) -> None:
        self._secrets = None if config is None else Secrets(config)
        self.path = Path(path).expanduser().absolute()
        self.metrics_file, self.log_file = self.path / "metrics.jsonl", self.path / "train.log"
        self._record_file = self.path / "run.json"

    def __str__(self) -> str:
        return str(self.path).removeprefix(os.getcwd() + os.sep)

    def redacted(self, text: str) -> str:
        if self._secrets is None:  # not before it is needed, since a comparison opens thousands and writes to none
            self._secrets = Secrets()
        return self._secrets.redact(text)

    @classmethod
    def named(cls, wanted: Any, config: Config | None) -> RunFolder:
        """That path, but for any secret in it."""
        return cls(redact(os.fspath(wanted), config, mask="secret"), config)

    @classmethod
    def create(cls, wanted: Any, config: Config | None = None) -> RunFolder:
        """`wanted` if it is new or empty; else `wanted-2`, and so on."""
        first = cls.named(wanted, config).path
        for number in itertools.count(1):
            folder = cls(first if number == 1 else f"{first}-{number}", config)
            with making(folder), contextlib.suppress(FileExistsError):
                folder.path.mkdir(parents=True, exist_ok=True)
                if not any(folder.path.iterdir()):
                    folder.log_file.touch(exist_ok=False)  # of two runs that start together, one gets here
                    break
        return folder

    def exists(self) -> bool:
        return self._record_file.is_file()

    @property
    def record(self) -> dict[str, Any]:
        if not self.exists():
            raise ConfigError(f"{self} is not a run folder.", fix="give the folder that holds run.json and train.log.")
        return read_versioned(self._record_file)

    def update_record(self, **entries: Any) -> None:
        record = (self.record if self.exists() else {}) | entries | {"format_version": FORMAT_VERSION}
        replace_text(self._record_file, self.redacted(versioned(record)))

    @contextlib.contextmanager
    def held(self, name: str = ".lock") -> Iterator[None]:
        """Keep other processes out. The system frees the lock when this one ends, however it ends."""
        import filelock

        try:
            lock = filelock.FileLock(self.path / name).acquire(timeout=0.2)  # `is_held` takes it for a moment
        except filelock.Timeout:
            raise RunError(f"another process is training in {self}. Stop it, or wait for it.") from None
        with lock:
            yield

    def is_held(self, name: str = ".lock") -> bool:
        with contextlib.suppress(RunError), self.held(name):
            return False
        return True

    def save_config(self, config: Config, objects: Iterable[KeyPath] = (), **entries: Any) -> str | None:
        """Write config.py or, if the config cannot be written as one, copy its files and give the reason.

        The file leaves out the finished `objects` at these paths. The copied files, if any, still make them.
        """
        entries |= dict(settings=settings_of(config, str(self.path)), folder=str(self.path))
        if hydra := lasting_settings(config):
            entries["hydra"] = hydra
        written = copy.deepcopy(config) if (objects := list(objects)) else config
        for *above, key in objects:
            del functools.reduce(operator.getitem, above, written)[key]
        try:
            replace_text(self.path / "config.py", to_python(written))
        except ConfigError as refusal:
            self.update_record(**self._copy_sources(config), **entries)
            return str(refusal).partition("\n")[0]
        is_script = "script" in entries or (self.exists() and "script" in self.record)
        if is_script and _running_script() in own_modules(config):
            # config.py holds copies of the script's classes, and to that script a copy is another class.
            entries["for_its_script"] = {"file": _running_script(), **self._copy_sources(config)}
        needs_sources = objects and located(config)[0].source_file
        self.update_record(**self._copy_sources(config) if needs_sources else _WRITTEN, **entries)
        return None

    def _copy_sources(self, config: Config) -> dict[str, Any]:
        document, _ = located(config)
        if not document.source_file:  # made in memory: the run can be read, but not reopened
            return {"config": None, "overrides": document.overrides}
        root = os.path.commonpath(list(map(os.path.dirname, document.files)))
        copies = {file: Path("sources", os.path.relpath(file, root)).as_posix() for file in document.files}
        for file, kept in copies.items():
            (self.path / kept).parent.mkdir(parents=True, exist_ok=True)
            replace_text(self.path / kept, self.redacted(document.files[file]))
        return {"config": document.source_file, "overrides": document.overrides, "sources": copies, "sources_format": 2}

    @contextlib.contextmanager
    def working_directory(self, overrides: Iterable[str] = ()) -> Iterator[list[str]]:
        """Go to where the run began, if that still exists, since the config's relative paths start there.

        Gives the `overrides`, which were typed here, as they must be written there.
        """
        start, here, overrides = self.record["working_directory"], os.getcwd(), list(overrides)
        with contextlib.chdir(start if os.path.isdir(start) else "."):
            is_elsewhere = overrides and not os.path.samefile(here, ".")
            yield anchored(overrides, self.load_config(), here) if is_elsewhere else overrides

    @property
    def recipe(self) -> dict[str, Any]:
        """The record, whose `config`, `overrides` and `sources` say how this process best makes the config again."""
        own = (record := self.record).get("for_its_script", {})
        return record | own if own and own["file"] == _running_script() else record

    def load_config(self, overrides: Iterable[str] = ()) -> Config:
        record = self.recipe if self.recipe["config"] else self.record
        if record["config"] is None:
            problem = f"{self} was trained from objects in memory, so it holds no config."
            raise ConfigError(problem, fix="make that config again in Python, and pass it: resume(run, config=...).")
        texts = {file: (self.path / kept).read_text("utf-8") for file, kept in record.get("sources", {}).items()}
        if "sources_format" not in record:  # format 1 copied them, when a draw or a call in a `try` still waited
            texts = {file: with_calls_waiting(text) if file.endswith(".py") else text for file, text in texts.items()}
        config = load_config(self.path / record["config"], [*record["overrides"], *overrides], texts=texts)
        if record["format_version"] == 1:
            name_old_pools(config)
            for call in calls_in(located(config)[0].root):  # they were made in the order of their keys then
                call.position = None
        located(config)[0].hydra = record.get("hydra", {}) | located(config)[0].hydra
        return config

    def metrics(self, mentioning: str = "") -> list[dict[str, Any]]:
        """The records of metrics.jsonl, less a last line that a crash cut short. `mentioning` spares parsing others."""
        data = self.metrics_file.read_bytes() if self.metrics_file.exists() else b""
        wanted = json.dumps(mentioning, ensure_ascii=False)[1:-1].encode()
        try:
            return json.loads(b"[%s]" % b",".join(line for line in data.split(b"\n")[:-1] if wanted in line and line))
        except ValueError as error:
            raise DamagedError(f"cannot read {self.metrics_file}: {error}") from None


def _running_script() -> str:
    return os.path.realpath(getattr(sys.modules["__main__"], "__file__", ""))


@contextlib.contextmanager
def making(folder: Any) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunError(f"cannot make the run folder {folder}: {error.strerror}. Change exp_dir.") from None


def open_config(source: Any, overrides: Iterable[str] = (), texts: Mapping[str, str] | None = None) -> Config:
    """`load_config`, which here also takes a run folder, and leaves a loaded config as it is."""
    if isinstance(source, Config) and not overrides:
        return source
    if not (isinstance(source, (str, os.PathLike)) and os.path.isdir(source)):
        return load_config(source, overrides, texts=texts)
    folder = RunFolder(source)
    with folder.working_directory(overrides) as from_there:
        return folder.load_config(from_there)
