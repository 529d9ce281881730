"""What the command line can set in a config: for `--help`, `neko show --choices` and shell completion."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from ..groups import Group
from ..load import Load
from ..tree import CONTAINERS, MARKERS, Node, format_path
from ..view import Config, located
from .outline import brief, outline


class Options(NamedTuple):
    keys: dict[str, str]  # each key that holds no further keys, with its value as written
    groups: list[Group]

    def choices_table(self) -> str:
        """A line for each group, with a star before the present choice."""
        width = max((len(group.key) for group in self.groups), default=0)
        lines = []
        for group in self.groups:
            chosen = group.chosen.split(", ")
            names = [*group.choices, *(name for name in chosen if name not in group.choices)]
            lines.append(f"{group.key:{width}}  {'  '.join('*' * (name in chosen) + name for name in names)}\n")
        return "".join(lines)

    def completions(self, start: str) -> list[str]:
        """The overrides that begin with `start`: after `=` the choices, and before it the keys, a level at a time."""
        if "=" in start:
            found = [f"{group.key}={name}" for group in self.groups for name in group.choices]
            return [text for text in found if text.startswith(start)]
        keys = [f"{key}=" for key in (*(group.key for group in self.groups), *self.keys) if key.startswith(start)]
        levels = list(dict.fromkeys(key[: key.find(".", len(start)) + 1 or None] for key in keys))
        # A shell ends the word after a single candidate, so a level that is alone is opened at once.
        return self.completions(levels[0]) if len(levels) == 1 and levels[0].endswith(".") else levels


def options_of(config: Any, overrides: Iterable[str] = ()) -> Options:
    """The keys and groups of what `load_config` takes. It works also while a group still needs its choice."""
    overrides = list(overrides)
    if overrides or not isinstance(config, Config):
        config = Config(Load(overrides, needs_choices=False).document(config))
    keys: dict[str, str] = {}
    for path, _, _, value in outline(config):
        has_keys = type(value) in CONTAINERS and any(
            key not in MARKERS if type(value) is Node else type(key) in CONTAINERS for key in value
        )
        is_item = len(path) > 1 and format_path(path[:-1]) in keys and type(path[-1]) is int
        if path and not has_keys and not is_item and MARKERS.isdisjoint(path):
            keys[format_path(path)] = brief(value)
    return Options(keys, located(config)[0].groups)
