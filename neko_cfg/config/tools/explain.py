"""Where one key's value came from."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..errors import ConfigError, MissingKeyError, NeedsBuilding, bounded, source_line
from ..groups import Group
from ..open_groups import OpenGroup
from ..references import Resolver
from ..secrets import Secrets
from ..text import has_reference
from ..tree import CONTAINERS, DELETE, KeyPath, Node, Origin, Place, format_path, is_text, parse_path
from ..view import located
from .links import Links, links_of
from .outline import brief
from .writing import concealed


class Setting(NamedTuple):
    key: str
    value: str
    origin: Origin | None


class Explanation(NamedTuple):
    key: str
    value: str  # resolved as far as that needs no call and no resolver
    history: list[Setting]  # newest first
    passes_through: list[Setting]
    referrers: list[Setting]
    groups: tuple[Group, ...] = ()  # those that the key lies in, outermost first

    def __str__(self) -> str:
        lines = [f"{self.key} = {self.value}", "", "Set by, newest first:"]
        for _, value, origin in self.history:
            lines += [f"  {value}    {origin}", *(f"      {line}" for line in [origin and source_line(origin)] if line)]
        if self.groups:
            lines += ["", "Chosen:", *(f"  {group.key}={group.chosen}    {group.origin}" for group in self.groups)]
        for title, settings in (("Passes through:", self.passes_through), ("Referred to by:", self.referrers)):
            if settings:
                lines += ["", title, *(f"  {key} = {value}    {origin}" for key, value, origin in settings)]
        return "\n".join(lines)


def explanation(config: Any, key: str) -> Explanation:
    document, start = located(config)
    steps = parse_path(key)
    if steps is None:
        raise ConfigError(f"{key!r} is not a key path.", fix="write it like train.optimizer.learning_rate.")
    with bounded():
        root = concealed(document.root, Secrets(config))
        resolver, links = Resolver(root, may_run=False), links_of(root)
        path = (*start, *steps)
        try:
            place: Place | None = resolver.locate(path)
        except (MissingKeyError, NeedsBuilding) as error:
            place = None
            if not any(_history(root, path, set())):
                raise (
                    error if isinstance(error, ConfigError) else ConfigError(f"{key} lies inside a computed value.")
                ) from None
        path = place.path if place else path
        own = _history(place.parent.value, path[-1:], set()) if place and place.parent else ()
        settings: dict[str, Setting] = {}
        for value, origin in (*own, *_history(root, path, set())):
            settings.setdefault(str(origin), Setting(key, _worded(value), origin))
        history = list(settings.values())
        through = _passed(links, [path[:length] for length in range(1, len(path) + 1)])
        users = [user for user, named in links.items() if any(_overlap(path, used) for used in named)]
        referrers = [_setting(resolver.locate(user)) for user in users]
        files = {setting.origin.file for setting in history if setting.origin}
        groups = tuple(group for group in document.groups if group.holds(path) or files.intersection(group.files))
        return Explanation(key, _final(resolver, place), history, list(map(_setting, through)), referrers, groups)


def _history(value: Any, path: KeyPath, seen: set[int]) -> Iterator[tuple[Any, Origin]]:
    """Each setting of `path` within `value`, also inside what was replaced on the way to it."""
    if type(value) not in CONTAINERS or id(value) in seen or path[0] not in value.origins:
        return
    seen.add(id(value))
    current = value.get(path[0], DELETE) if type(value) is Node else value[path[0]]
    setting: tuple[Any, Origin] | None = (current, value.origins[path[0]])
    while setting:
        if len(path) == 1 or is_text(setting[0], DELETE):
            yield setting
        else:
            yield from _history(setting[0], path[1:], seen)
        setting = setting[1].earlier


def _passed(links: Links, paths: list[KeyPath]) -> list[Place]:
    found: dict[KeyPath, Place] = {}
    for path in paths:
        new = {used: place for used, place in links.get(path, {}).items() if used not in found}
        found |= new
        paths += new
    return list(found.values())


def _overlap(one: KeyPath, other: KeyPath) -> bool:
    return one[: len(other)] == other[: len(one)]


def _setting(place: Place) -> Setting:
    return Setting(format_path(place.path), brief(place.value), place.origin)


def _worded(value: Any) -> str:
    if type(value) is OpenGroup:
        return "(a group's file)"
    return "(deleted)" if is_text(value, DELETE) else brief(value)


def _final(resolver: Resolver, place: Place | None) -> str:
    if place and has_reference(place.value):
        with contextlib.suppress(ConfigError, NeedsBuilding):
            return brief(resolver.follow(place).value)
    return brief(place.value) if place else "(not set)"
