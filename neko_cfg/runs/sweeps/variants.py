"""Fixing a variant: its config is written into its folder, under a name that says which config and code it has."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from ...config.errors import ConfigError, ConfigErrors, NeedsBuilding
from ...config.references import Resolver
from ...config.secrets import Secrets, override_secrets
from ...config.text import has_reference
from ...config.tools.outline import leaf_text, outline
from ...config.tools.python_writer import to_python
from ...config.tools.repeating import SET_UP
from ...config.tree import CONTAINERS, walk
from ...config.view import Config, located, timeless
from ..folder import RunFolder, making, open_config
from ..modules import module_digests
from ..named_data import PresentData, named_paths
from ..placing import ANY_FOLDER, placing, sweep_folder
from ..settings import short_digest
from ..summary import Ranking


@dataclasses.dataclass
class Program:
    """What a sweep runs: the trainer, or a user's script."""

    name: str
    source: Any  # what `load_config` takes, or a run folder
    command: list[str]  # with `--resume FOLDER` after it, this runs what that folder holds
    typed: list[str]  # the command by which a user runs the config
    checked: Callable[[Callable[[], Config]], Config]  # loads a config as a run would, and raises its problems
    modules: dict[str, str] = dataclasses.field(default_factory=dict)  # digests of the program's own files
    ranking: Ranking | None = None
    can_rank: Callable[[Config], bool] = lambda config: False  # whether a finished run will name its own ranking
    record: dict[str, Any] = dataclasses.field(default_factory=dict)  # further entries for run.json


class Variant(NamedTuple):
    overrides: tuple[str, ...]
    folder: RunFolder
    status: str = "waiting"  # then "finished", "skipped", "failed", "interrupted" or, in a search, "pruned"

    @property
    def result(self) -> dict[str, Any]:
        return self.folder.record.get("result", {}) if self.folder.exists() else {}


class Planned(NamedTuple):
    overrides: tuple[str, ...]
    config: Config
    modules: dict[str, str]
    digest: str


class Planner:
    """Each config file is read once, so an edit after that reaches no variant."""

    def __init__(self, program: Program, overrides: Iterable[str]) -> None:
        self.program, self.overrides = program, list(overrides)
        self.secret_overrides = [override for override in self.overrides if override_secrets([override])]
        self.data = PresentData()
        self._texts: dict[str, str] = {}

    def _load(self, overrides: Iterable[str]) -> Config:
        config = open_config(self.program.source, [*self.overrides, *overrides], self._texts)
        self._texts |= located(config)[0].files
        return config

    def _placed(self, plain: Config, overrides: tuple[str, ...], folder: Path) -> Config:
        return self.program.checked(lambda: self._load([*overrides, *placing(plain, folder, self.program.name)]))

    def plan(self, overrides: tuple[str, ...]) -> Planned:
        plain = self._load(overrides)
        config = self._placed(plain, overrides, ANY_FOLDER)
        modules = self.program.modules | module_digests(config)
        return Planned(
            overrides, plain, modules, short_digest(repr([_meaning(timeless(config)), sorted(modules.values())]))
        )

    def plan_all(self, combinations: Iterable[tuple[str, ...]]) -> list[Planned]:
        """Report the problems of all together."""
        planned, problems = [], {}
        for overrides in combinations:
            try:
                planned.append(self.plan(overrides))
            except ConfigError as error:
                problems.update({str(problem): problem for problem in getattr(error, "errors", [error])})
        if problems:
            raise ConfigErrors(list(problems.values())) if len(problems) > 1 else next(iter(problems.values()))
        return planned

    def root(self, planned: list[Planned]) -> Path:
        wanted = sweep_folder([each.config for each in planned], self.program.name)
        return RunFolder.named(wanted, planned[0].config).path

    def fix(self, planned: Planned, root: Path) -> Variant:
        """The variant's folder, which is made unless it is there. One that has since become another run is passed."""
        pairs = (override.partition("=") for override in planned.overrides)
        name = ",".join(f"{key.lstrip('+').rpartition('.')[2]}={value}" for key, _, value in pairs)
        name = f"{re.sub(r'[^a-zA-Z0-9_.,=+-]+', '_', name)[:100] or 'run'}-{planned.digest}"
        with locked(root):
            for number in itertools.count(1):
                folder = RunFolder(root / (name if number == 1 else f"{name}-{number}"), planned.config)
                if not (folder.exists() and "variant" in folder.record):
                    self._write(planned, folder)
                if is_intact(folder) and not self.data.differs_for(folder):
                    break
        return Variant(planned.overrides, folder)

    def _write(self, planned: Planned, folder: RunFolder) -> None:
        config = self._placed(planned.config, planned.overrides, folder.path)
        folder.path.mkdir(exist_ok=True)
        entries: dict[str, Any] = dict(working_directory=os.getcwd(), result={}, processes=1, modules=planned.modules)
        folder.save_config(config, status="waiting", **entries | self.program.record)
        paths = named_paths(planned.config, folder.path.parent, self.program.name)
        settings = _digest_of_settings(folder.record)
        folder.update_record(variant=dict(modules=planned.modules, settings=settings, paths=paths))


def is_intact(folder: RunFolder) -> bool:
    """Not if it was resumed by hand with other values, or with other code."""
    record = folder.record
    fixed = record["variant"]
    has_its_code = all(fixed["modules"].get(path, digest) == digest for path, digest in record["modules"].items())
    return has_its_code and fixed["settings"] == _digest_of_settings(record)


def _digest_of_settings(record: dict[str, Any]) -> str:
    """Without the set-up, which no override can change."""
    return short_digest(repr(sorted(item for item in record["settings"].items() if item[0] != SET_UP)))


def locked(root: Path) -> contextlib.AbstractContextManager[Any]:
    """Keeps other sweeps out of the folder for a moment."""
    import filelock

    with making(root):
        root.mkdir(parents=True, exist_ok=True)
    return filelock.FileLock(root / ".lock", is_singleton=True)  # one process may take it within itself


def _meaning(config: Config) -> list[Any]:
    """All that a config says, with what its resolvers give now. A secret may change, and the meaning stays."""
    document, secrets = located(config)[0], Secrets(config)
    try:
        said: Any = to_python(config)
    except ConfigError:
        said = [line[:2] for line in outline(config)], sorted(map(secrets.redact, document.files.values()))
    resolver, values = Resolver(document.root), []
    for place in walk(resolver.root):
        if has_reference(place.value) and ":" in place.value:
            with contextlib.suppress(ConfigError, NeedsBuilding):
                found = (part.value for part in walk(resolver.follow(place)) if type(part.value) not in CONTAINERS)
                values.append(secrets.redact(repr(list(map(leaf_text, found)))))
    return [said, values]
