"""A user's function as a run: with a checked config, a folder, a log and a result."""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
import json
import numbers
import os
import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from ..config.errors import ConfigError, ConfigErrors, describe
from ..config.load import load_config
from ..config.tools.check import Checker
from ..config.view import Config, located, to_omegaconf
from .folder import RunFolder, open_config
from .hydra import as_under_hydra
from .modules import changed_modules, module_digests
from .named_data import noting_data
from .output import forgiving_output
from .placing import ANY_FOLDER, hydras_values, placing, wanted_folder
from .ranks import invitation, inviting
from .recorder import Recorder, as_plain, is_picture
from .stopping import Stopping
from .storage import replace_text, to_json
from .summary import Ranking
from .transcript import transcribed
from .wording import format_values


class Run:
    """What a script's function gets as `run`.

    `path` is the run folder. `is_resumed` says that the function has been started in it before, so that it may
    find a checkpoint of its own there.
    """

    def __init__(self, folder: RunFolder, is_resumed: bool = False, writes: bool = True) -> None:
        self.path: Path = folder.path
        self.is_resumed = is_resumed
        self._recorder = Recorder(folder, writes)
        self._step, self._earlier = 0, dict[str, int]()  # the last step of each name that earlier starts have logged
        if is_resumed:
            self._recorder.rewind(sys.maxsize)  # a crash may have left half a line
        for record in folder.metrics() if is_resumed and writes else ():
            self._step = record.pop("step")
            self._earlier |= dict.fromkeys(record, self._step)
            self._recorder.latest |= record

    def log(self, values: Mapping[str, Any], step: int | None = None) -> None:
        """Add a line to metrics.jsonl. A Pillow image goes to images/. A dict within gives names such as `test/acc`.

        `step` is by default one more than the last in this folder. A resumed run that logs a name again at an earlier
        step replaces that name's values from there on.
        """
        if not isinstance(values, Mapping) or "step" in values:
            raise ConfigError(
                "run.log takes values by name, and then the step.", fix="write run.log({'loss': 0.3}, step=7)."
            )
        self._step = step = self._step + 1 if step is None else int(step)
        values = _by_name(values)
        if repeated := {name for name in values if self._earlier.pop(name, step - 1) >= step}:
            self._forget(repeated, step)
        for name, value in values.items():
            if is_picture(value):
                self._recorder.save_picture(name, value, step)
            else:
                self._recorder.add({name: _storable(value)})
        if self._recorder.open_record:
            self._recorder.close_record(step=step)

    def _forget(self, names: set[str], step: int) -> None:
        folder = self._recorder.folder
        records = (
            {name: value for name, value in record.items() if name not in names or record["step"] < step}
            for record in folder.metrics()
        )
        replace_text(folder.metrics_file, "".join(f"{to_json(record)}\n" for record in records if len(record) > 1))


class Script:
    """`function` takes the config and, if it has a second parameter, a `Run`. If it `enters`, it runs in its folder."""

    def __init__(
        self, function: Callable[..., Any], name: str, as_omegaconf: bool | None, checks: bool, enters: bool = False
    ) -> None:
        self._function, self.name, self._checks, self._enters = function, name, checks, enters
        self.folder: RunFolder | None = None  # once the function has been called
        parameters = list(inspect.signature(function).parameters.values())
        others = [part for part in parameters[1:] if part.kind not in (part.VAR_POSITIONAL, part.VAR_KEYWORD)]
        if not parameters or any(part.name != "run" and part.default is part.empty for part in others):
            problem = f"{function.__name__}{inspect.signature(function)} cannot be called with a config."
            raise ConfigError(problem, fix="give it the parameters (config), or (config, run).")
        self._takes_run = any(part.name == "run" for part in others)
        is_annotated = bool(re.search(r"\bDictConfig\b", str(parameters[0].annotation)))
        self._as_omegaconf = is_annotated if as_omegaconf is None else as_omegaconf

    def modules(self) -> dict[str, str]:
        """The digests of the script, and of the user's modules that it imports."""
        return module_digests(load_config({"function": inspect.unwrap(self._function)}))

    def checked(self, load: Callable[[], Config]) -> Config:
        config = load()
        if self._checks and (problems := Checker(located(config)[0]).problems):
            error = problems[0] if len(problems) == 1 else ConfigErrors(problems)
            error.add_note("If the config is right as it is, give @main check=False.")
            raise error
        return config

    def start(self, source: Any, overrides: Sequence[str], ranking: Ranking | None) -> None:
        config = open_config(source, overrides)

        def with_more(more: list[str]) -> Config:
            return open_config(source, [*overrides, *more], located(config)[0].files) if more else config

        self.checked(lambda: with_more(hydras_values(config, ANY_FOLDER, self.name)))
        joined = invitation()
        folder = RunFolder(joined[0]) if joined else RunFolder.create(wanted_folder(config, self.name), config)
        config = with_more(placing(config, folder.path, self.name))
        if joined:
            self._call(config, Run(folder, writes=False))
            return
        with folder.held():
            folder.save_config(config, working_directory=os.getcwd(), result={}, script={})
            self._run(config, folder, ranking)

    def resume(self, path: Any, source: Any, overrides: Sequence[str], ranking: Ranking | None) -> None:
        """`source` serves if the run's config was made in memory, and config.py cannot stand for it."""
        joined = invitation()
        stored = RunFolder(joined[0] if joined else path)
        record = stored.recipe
        if "script" not in record:
            raise ConfigError(f"{stored} is no run of a script.", fix=f"use neko-train --resume {stored}.")
        if joined:  # Lightning adds Hydra's settings to the command of each further process
            overrides = [text for text in overrides if not text.startswith("hydra.")]

        def load(changes: Sequence[str]) -> Config:
            if record["config"]:
                return stored.load_config(changes)
            return load_config(source, [*record["overrides"], *changes])

        with stored.working_directory(overrides if record["config"] else ()) as anchored:
            changes = anchored if record["config"] else list(overrides)
            if joined:
                self._call(load(changes), Run(stored, joined[1], writes=False))
                return
            with stored.held(), noting_data(stored.path):
                config = self.checked(lambda: load(changes))
                if record.get("folder", str(stored.path)) != str(stored.path):  # it was copied or moved
                    config = load(changes := [*changes, *placing(config, stored.path, self.name)])
                folder = RunFolder(stored.path, config)
                if changes:
                    folder.save_config(config)
                notes = changed_modules(record.get("modules", {}))
                notes += [f"Its result was {to_json(record['result'])}."] if record["result"] else []
                self._run(config, folder, ranking, notes)

    def _call(self, config: Config, run: Run) -> Any:
        given: Any = config
        if self._as_omegaconf:
            given = to_omegaconf(config)
            given._set_flag("struct", True)  # as under Hydra, a key that is not there is an error
        with as_under_hydra(config, run.path, self.name, self._enters):
            return self._function(given, **{"run": run} if self._takes_run else {})

    def _run(self, config: Config, folder: RunFolder, ranking: Ranking | None, notes: Sequence[str] = ()) -> None:
        run = Run(folder, is_resumed=folder.record.get("script", {}).get("has_started", False))
        entries = dict(modules=self.modules() | module_digests(config), script={"has_started": True})
        folder.update_record(result={}, status=None, **entries, **{"best": ranking._asdict()} if ranking else {})
        self.folder, recorder, started = folder, run._recorder, time.monotonic()
        stopping = Stopping()
        named: dict[str, Any] = {}
        with forgiving_output(), transcribed(recorder.note) as announce:
            for line in (f"{'Resuming' if run.is_resumed else 'Running'} {self.name} in {folder}.", *notes):
                announce(line)
            try:
                with _ending_by_exit(stopping), stopping.watching(), inviting(run.path, run.is_resumed):
                    named = _result(self._call(config, run))
                if stopping.was_asked:
                    raise KeyboardInterrupt(f"the function stopped early, with {format_values(named) or 'no result'}")
            except BaseException as error:
                status = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
                with contextlib.suppress(OSError):
                    folder.update_record(status=status)
                    recorder.note(f"{status.capitalize()}. {describe(error)}")
                raise
            script = {"has_started": True, "returned": list(named)}
            folder.update_record(result={"step": run._step} | recorder.latest | named, script=script)
            scores = format_values(named or recorder.latest)
            announce(
                folder.redacted(f"Finished in {time.monotonic() - started:.1f} s{f': {scores}' if scores else '.'}")
            )


@contextlib.contextmanager
def _ending_by_exit(stopping: Stopping) -> Iterator[None]:
    """`sys.exit()` is as good as returning, and so is any exit with which the function answers a signal."""
    try:
        yield
    except SystemExit as ending:
        if ending.code and not stopping.was_asked:
            raise


def _result(returned: Any) -> dict[str, Any]:
    values = returned if _parts(returned) is not None else {} if returned is None else {"result": returned}
    return {name: _storable(value) for name, value in _by_name(values).items()}


def _parts(value: Any) -> Mapping[Any, Any] | None:
    """Those of a dict, a named tuple or a dataclass."""
    if dataclasses.is_dataclass(value) and not isinstance(value, (type, Mapping)):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return dict(value._asdict())
    return value if isinstance(value, Mapping) else None


def _by_name(values: Any) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for key, value in (_parts(values) or {}).items():
        inner = {f"{key}/{name}": part for name, part in _by_name(value).items()}
        named |= inner or {str(key): value}
    return named


def _storable(value: Any) -> Any:
    """What JSON cannot hold, such as a returned model, is kept as the name of its type, or a path as its text."""
    plain = as_plain(value)
    if type(plain) in (int, float):
        return plain

    def described(other: Any) -> Any:
        if isinstance(other, (numbers.Real, Decimal)):
            return float(other)
        return os.fspath(other) if isinstance(other, os.PathLike) else f"<{type(other).__name__}>"

    return json.loads(json.dumps(plain, default=described, skipkeys=True))
