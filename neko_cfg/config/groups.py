"""A group: a key that holds one file of a folder, whose other files are its choices."""

from __future__ import annotations

import os
from typing import NamedTuple

from .errors import ConfigError, nearest
from .files import SUFFIXES, config_files
from .tree import KeyPath, Origin


class Group(NamedTuple):
    """A group of a loaded config. The override `KEY=NAME` takes another of its `choices`."""

    key: str
    chosen: str  # "null" for no file, and "???" while a choice is still needed
    origin: Origin | None  # who chose
    path: KeyPath  # where the file's tree is; Hydra may put it elsewhere than at `key`
    files: tuple[str, ...]
    folders: tuple[str, ...]
    users: tuple[str, ...] = ()  # the files that lead to the group, which are no choices even if they lie there
    suffixes: tuple[str, ...] = SUFFIXES

    @property
    def choices(self) -> list[str]:
        """The files' names, with a suffix only where two would be alike without."""
        names = {
            name
            for folder in self.folders
            for name in config_files(folder)
            if name.endswith(self.suffixes) and not name.startswith(("_", "."))
            if os.path.realpath(os.path.join(folder, name)) not in self.users
        }
        stems = [stem(name) for name in names]
        return sorted(name if stems.count(stem(name)) > 1 else stem(name) for name in names)

    def holds(self, path: KeyPath) -> bool:
        return bool(self.path) and path[: len(self.path)] == self.path

    def no_such_choice(self) -> ConfigError:
        choices = self.choices
        listed = f"Its choices are {', '.join(choices)}." if choices else f"There are none in {self.folders[0]}."
        if self.chosen == "???":
            return ConfigError(f"{self.key} needs a choice. {listed}", origin=self.origin, fix=f"add {self.key}=NAME.")
        close = nearest(self.chosen, choices)
        fix = f"did you mean {close[0]!r}?" if close else f"take one of those, or any file with {self.key}=@FILE."
        return ConfigError(f"{self.key} has no choice {self.chosen!r}. {listed}", origin=self.origin, fix=fix)


def stem(file: str) -> str:
    return os.path.splitext(os.path.basename(file))[0]
