"""`@neko_cfg.main`: the command line of a user's own script."""

import functools
import inspect
import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from .. import tools
from ..config.errors import ConfigError
from ..config.files import SUFFIXES
from ..config.load import Load
from ..config.secrets import override_secrets
from ..config.view import Config
from ..runs.folder import RunFolder, open_config
from ..runs.ranks import is_under_torchrun
from ..runs.script import Script
from ..runs.signals import INTERRUPTED
from ..runs.summary import Ranking
from ..runs.sweeps.hydra import Multirun, is_varied, multirun, wants_multirun
from ..runs.sweeps.sweep import Sweep, SweepOptions
from ..runs.sweeps.variants import Program
from ..runs.wording import aligned
from .arguments import CfgOptions, Overrides
from .failures import reported
from .sweeping import Axes, Jobs, Maximize, Minimize, Paired, Searches, SlurmOptions, Trials, run_to_exit

_MOST_KEYS = 200


def main(
    config: Any = None,
    *,
    maximize: str | None = None,
    minimize: str | None = None,
    check: bool = True,
    as_omegaconf: bool | None = None,
    config_path: str | None = None,
    config_name: str | None = None,
    version_base: str | None = "1.1",
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Give a function a command line: overrides, `--config`, `--help`, a check, a run folder, and sweeps.

    `config` is what `load_config` takes. A path starts at the script's folder or, failing that, the working directory.
    The function gets the unbuilt config and, if it has a parameter `run`, a `Run`. What it returns is the result.
    `maximize` or `minimize` names the score by which runs are ranked. With `as_omegaconf`, or a first parameter that
    is annotated `DictConfig`, the config comes as one. `check=False` leaves out the check.

    `config_path` and `config_name` are Hydra's way to name the file. With those, and as under Hydra, the function works
    in its run folder if `version_base` is "1.1" or left out.

    Called with no arguments, the decorated function reads the command line. Called with some, it is the plain function.
    """
    if inspect.isfunction(config) and inspect.signature(inspect.unwrap(config)).parameters:
        raise ConfigError("main must be called before it decorates.", fix='write @main("config.yaml").')
    if config is not None and (config_path or config_name):
        raise ConfigError("the config is named twice.", fix='give its path alone: @main("conf/config.yaml").')
    config = os.path.join(config_path or "", config_name) if config_name else config
    ranking, is_hydras = Ranking.chosen(maximize, minimize), bool(config_path or config_name)
    enters = is_hydras and version_base == "1.1"

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def entry(*arguments: Any, **keywords: Any) -> Any:
            if arguments or keywords:
                return function(*arguments, **keywords)
            with reported():
                script = Script(function, _name_of(function), as_omegaconf, check, enters)
                _CommandLine(function, script, config, config_path, ranking, is_hydras).run()
            return None  # a console script would take any other value for a failure

        return entry

    return decorate


class _CommandLine:
    _is_over = True  # unless the function itself has run, after which the script goes on

    def __init__(
        self,
        function: Callable[..., Any],
        script: Script,
        config: Any,
        config_folder: str | None,
        ranking: Ranking | None,
        is_hydras: bool,
    ) -> None:
        file, self._script, self._is_hydras = _file_of(function), script, is_hydras
        self._is_file, self._ranking, self._summary = file.is_file(), ranking, inspect.getdoc(function)
        self._default = _found(config, [file.parent, Path()]) if isinstance(config, (str, os.PathLike)) else config
        self._config_folder = (
            self._default.parent if isinstance(self._default, Path) else file.parent / (config_folder or "")
        )

    def run(self) -> None:
        application = typer.Typer(rich_markup_mode=None, pretty_exceptions_enable=False, add_completion=False)
        application.command(help=self._summary or "", add_help_option=False)(self._command)
        try:
            application(prog_name=" ".join(_typed_command()))
        except SystemExit as ending:
            if ending.code or self._is_over:
                raise

    def _command(
        self,
        context: typer.Context,
        overrides: Overrides = None,
        config: Annotated[str | None, Option(metavar="FILE", help="Use this config, or that of this run.")] = None,
        name: Annotated[
            str | None, Option("--config-name", "-cn", metavar="NAME", help="Use this neighbour of the usual config.")
        ] = None,
        resume: Annotated[Path | None, Option(metavar="RUN", help="Run again in this folder, with its config.")] = None,
        axes: Axes = None,
        paired: Paired = False,
        several: Annotated[bool, Option("--multirun", "-m", help="Sweep each override that lists values.")] = False,
        searches: Searches = None,
        trials: Trials = None,
        maximize: Maximize = None,
        minimize: Minimize = None,
        jobs: Jobs = None,
        slurm: SlurmOptions = None,
        cfg_options: CfgOptions = False,
        wants_config: Annotated[bool, Option("--show", help="Print the merged config, and run nothing.")] = False,
        part: Annotated[str | None, Option("--cfg", "-c", metavar="job", help="Hydra's spelling of --show.")] = None,
        wants_help: Annotated[bool, Option("--help", "-h", help="Show this, with the config's keys.")] = False,
    ) -> None:
        config = config or (name and str(self._config_folder / name))
        source = self._default if config is None else _found(config, [Path(), self._config_folder])
        source, overrides, axes = {} if source is None else source, list(overrides or ()), list(axes or ())
        if wants_help:
            print(context.get_help(), flush=True)
            print(_keys_and_choices(source, overrides))
            return
        if wants_config or part:
            print(tools.show(source, overrides), end="")
            return
        options = SweepOptions(axes, paired, searches or (), trials, jobs, slurm)
        if resume and (options or config or several):
            raise ConfigError("a run folder has its own config.", fix="give --resume RUN alone; overrides may follow.")
        asked = Multirun(overrides, options) if resume else self._as_hydra_reads(source, overrides, options, several)
        asked.options.check()
        ranking = Ranking.chosen(maximize, minimize) or self._ranking or asked.ranking
        if asked.options:
            run_to_exit(Sweep(self._program(source, config, ranking), asked.overrides, asked.options))
        if resume and not overrides and not is_under_torchrun() and RunFolder(resume).record["result"]:
            print(f"{resume} has finished. To go on, add an override; to repeat it, use --config in place of --resume.")
            return
        try:
            if resume:
                self._script.resume(resume, source, overrides, ranking)
            else:
                self._script.start(source, asked.overrides, ranking)
        except KeyboardInterrupt:
            print(f"Interrupted.{self._way_to_resume(overrides)}", file=sys.stderr)
            sys.exit(INTERRUPTED)
        self._is_over = False

    def _as_hydra_reads(self, source: Any, overrides: list[str], options: SweepOptions, several: bool) -> Multirun:
        if not (several or self._is_hydras):
            return Multirun(overrides, options)
        varied = list(filter(is_varied, overrides))
        # A group that is swept may be one that needs a choice.
        fixed = [text for text in overrides if text not in varied]
        is_run = isinstance(source, Path) and source.is_dir()
        config = open_config(source, fixed) if is_run else Config(Load(fixed, needs_choices=False).document(source))
        if several or wants_multirun(config):
            return multirun(config, overrides, options)
        if varied:
            fix = "add -m for a run with each. Write a list as [a,b], and a text as \"'a,b'\"."
            raise ConfigError(f"{varied[0].partition('=')[0]} is given several values.", fix=fix)
        return Multirun(overrides, options)

    def _way_to_resume(self, overrides: list[str]) -> str:
        folder = self._script.folder
        if folder is None or "variant" in folder.record:  # its sweep says how
            return ""
        secrets = [f"{text.partition('=')[0].lstrip('+')}=..." for text in overrides if override_secrets([text])]
        return f" To go on: {shlex.join([*_typed_command(), '--resume', str(folder), *secrets])}"

    def _program(self, source: Any, config: str | None, ranking: Ranking | None) -> Program:
        if not self._is_file:
            raise ConfigError("a sweep runs the script again for each variant.", fix="save it as a file, and run that.")
        if is_under_torchrun():
            raise ConfigError("under torchrun, each rank would start the sweep.", fix="start it with python.")
        return Program(
            name=self._script.name,
            source=source,
            command=[sys.executable, *_interpreter_arguments()],
            typed=[*_typed_command(), *(["--config", config] if config else [])],
            checked=self._script.checked,
            modules=self._script.modules(),
            ranking=ranking,
            record={"script": {}} | ({"best": ranking._asdict()} if ranking else {}),
        )


def _file_of(function: Callable[..., Any]) -> Path:
    return Path(inspect.getfile(inspect.unwrap(function))).absolute()


def _name_of(function: Callable[..., Any]) -> str:
    file = _file_of(function)
    return function.__name__ if not file.is_file() else file.parent.name if file.stem == "__main__" else file.stem


def _found(name: Any, folders: list[Path]) -> Path:
    """If it is nowhere, the first place, for the loader to report."""
    paths = [folder / os.path.expanduser(name) for folder in folders]
    spellings = [Path(f"{path}{suffix}") for path in paths for suffix in ("", *SUFFIXES)]
    found = next((path for path in spellings if path.is_file() or (path / "run.json").is_file()), paths[0])
    return found.absolute()


def _interpreter_arguments() -> list[str]:
    """All that came between `python` and the arguments that are left for us: its options, the script, a subcommand."""
    start = len(sys.orig_argv) - len(sys.argv[1:])
    return sys.orig_argv[1:start] if start > 1 and sys.orig_argv[start:] == sys.argv[1:] else sys.argv[:1]


def _typed_command() -> list[str]:
    return ["python", *_interpreter_arguments()]


def _keys_and_choices(source: Any, overrides: list[str]) -> str:
    found = tools.options(source, overrides)
    groups = [f"  {line}" for line in found.choices_table().splitlines()]
    lines = ["", "Groups, set as GROUP=CHOICE:", *groups] if groups else []
    lines += ["", "Keys, set as KEY=VALUE:", aligned([f"  {k}", v] for k, v in list(found.keys.items())[:_MOST_KEYS])]
    if len(found.keys) > _MOST_KEYS:
        lines.append(f"  and {len(found.keys) - _MOST_KEYS:,} more, which `neko show` lists")
    return "\n".join(lines)
