"""A user's function as a run: with a checked config, a folder, a log and a result."""

from __future__ import annotations

import contextlib
import inspect
import json
import os
import re
import signal
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..config.errors import ConfigError, ConfigErrors, describe
from ..config.load import load_config
from ..config.tools.check import Checker
from ..config.view import Config, located, to_omegaconf
from .folder import RunFolder, open_config
from .modules import changed_modules, module_digests
from .output import forgiving_output
from .placing import placing, wanted_folder
from .recorder import Recorder, as_plain, is_picture
from .signals import on_signals
from .summary import Ranking
from .transcript import transcribed
from .wording import format_values


class Run:
    """What a script's function gets as `run`.

    `path` is the run folder. `is_resumed` says that the function has been started in it before, so that it may
    find a checkpoint of its own there.
    """

    def __init__(self, folder: RunFolder, is_resumed: bool = False) -> None:
        self.path: Path = folder.path
        self.is_resumed = is_resumed
        self._recorder, self._step = Recorder(folder), None

    def log(self, values: Mapping[str, Any], step: int | None = None) -> None:
        """Add a line to metrics.jsonl. `step` is by default one more than the last. A Pillow image goes to images/.

        In a resumed run, the first call removes the earlier lines from its step on.
        """
        if not isinstance(values, Mapping) or "step" in values:
            raise ConfigError(
                "run.log takes values by name, and then the step.", fix="write run.log({'loss': 0.3}, step=7)."
            )
        step = (self._step or 0) + 1 if step is None else int(step)
        if self._step is None and self.is_resumed:
            self._recorder.rewind(step - 1)
        self._step = step  # type: ignore[assignment]
        for name, value in values.items():
            if is_picture(value):
                self._recorder.save_picture(name, value, step)
            else:
                self._recorder.add({str(name): _storable(value)})
        if self._recorder.open_record:
            self._recorder.close_record(step=step)


class Script:
    """`function` takes the config and, if it has a second parameter, a `Run`."""

    def __init__(self, function: Callable[..., Any], name: str, as_omegaconf: bool | None, checks: bool) -> None:
        self._function, self.name, self._checks = function, name, checks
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
        config = self.checked(lambda: open_config(source, overrides))
        folder = RunFolder.create(wanted_folder(config, self.name), config)
        if placed := placing(config, folder.path):
            config = open_config(source, [*overrides, *placed], located(config)[0].files)
        with folder.held():
            folder.save_config(config, working_directory=os.getcwd(), result={}, script={})
            self._run(config, folder, ranking)

    def resume(self, path: Any, source: Any, overrides: Sequence[str], ranking: Ranking | None) -> None:
        """`source` serves if the run's config was made in memory, and config.py cannot stand for it."""
        stored = RunFolder(path)
        record = stored.recipe
        if "script" not in record:
            raise ConfigError(f"{stored} is no run of a script.", fix=f"use neko-train --resume {stored}.")
        with stored.working_directory(overrides if record["config"] else ()) as anchored, stored.held():
            if record["config"]:
                config = self.checked(lambda: stored.load_config(anchored))
            else:
                config = self.checked(lambda: load_config(source, [*record["overrides"], *overrides]))
            folder = RunFolder(stored.path, config)
            if overrides:
                folder.save_config(config)
            self._run(config, folder, ranking, changed_modules(record.get("modules", {})))

    def _run(self, config: Config, folder: RunFolder, ranking: Ranking | None, notes: Sequence[str] = ()) -> None:
        run = Run(folder, is_resumed=folder.record.get("script", {}).get("has_started", False))
        entries = dict(modules=self.modules() | module_digests(config), script={"has_started": True})
        folder.update_record(result={}, status=None, **entries, **{"best": ranking._asdict()} if ranking else {})
        given: Any = config
        if self._as_omegaconf:
            given = to_omegaconf(config)
            given._set_flag("struct", True)  # as under Hydra, a key that is not there is an error
        recorder, started = run._recorder, time.monotonic()
        with forgiving_output(), transcribed(recorder.note) as announce:
            for line in (f"{'Resuming' if run.is_resumed else 'Running'} {self.name} in {folder}.", *notes):
                announce(line)
            try:
                with _signals_as_interrupts():
                    returned = self._function(given, **{"run": run} if self._takes_run else {})
            except BaseException as error:
                if not (isinstance(error, SystemExit) and not error.code):
                    status = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
                    with contextlib.suppress(OSError):
                        folder.update_record(status=status)
                        recorder.note(f"{status.capitalize()}. {describe(error)}")
                    raise
                returned = None
            named = returned if isinstance(returned, Mapping) else {} if returned is None else {"result": returned}
            named = {str(name): _storable(value) for name, value in named.items()}
            script = {"has_started": True, "returned": list(named)}
            folder.update_record(result={"step": run._step or 0} | recorder.latest | named, script=script)
            scores = format_values(named or recorder.latest)
            announce(
                folder.redacted(f"Finished in {time.monotonic() - started:.1f} s{f': {scores}' if scores else '.'}")
            )


def _storable(value: Any) -> Any:
    """What JSON cannot hold, such as a returned model, is kept as the name of its type, or a path as its text."""
    plain = as_plain(value)
    if type(plain) in (int, float):
        return plain

    def described(other: Any) -> str:
        return os.fspath(other) if isinstance(other, os.PathLike) else f"<{type(other).__name__}>"

    return json.loads(json.dumps(plain, default=described, skipkeys=True))


@contextlib.contextmanager
def _signals_as_interrupts() -> Iterator[None]:
    """Being told to end raises KeyboardInterrupt, so the function can save. A sweep may pass on the same Ctrl-C."""
    owner, times = os.getpid(), [-1.0]

    def interrupt() -> None:
        if os.getpid() != owner:  # a forked worker, which inherits this
            os._exit(128 + signal.SIGTERM)
        if time.monotonic() - times[-1] > 1:
            times.append(time.monotonic())
            raise KeyboardInterrupt

    has_its_own = callable(signal.getsignal(signal.SIGTERM))
    with contextlib.nullcontext() if has_its_own else on_signals(interrupt):
        yield
