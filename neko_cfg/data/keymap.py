"""Key maps such as 'image -> image_weak' and 'pred.pred -> 0': which value goes where."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from ..config.errors import ConfigError

KeyMapSpec = str | Iterable[str] | Mapping[Any, Any]
Route = tuple[tuple[Any, ...], Any]  # the steps to a value, and the name or position that it goes to

_ROUTE = re.compile(r"\s*(\w+(?:\.\w+)*)\s*->\s*(\w+)\s*")


def parse_key_map(spec: KeyMapSpec) -> tuple[Route, ...]:
    """A number is a position. A dict maps each destination to its source."""
    if isinstance(spec, Mapping):
        spec = [f"{source} -> {destination}" for destination, source in spec.items()]
    routes: dict[Any, Route] = {}
    for text in spec if isinstance(spec, Iterable) and not isinstance(spec, str) else [spec]:
        found = _ROUTE.fullmatch(str(text))
        if found is None:
            raise ConfigError(f"{text!r} is not a key map.", fix="write 'source -> destination', as in 'image -> 0'.")
        *steps, destination = (_key(word) for word in (*found[1].split("."), found[2]))
        if destination in routes:
            raise ConfigError(f"two keys are mapped to {destination!r}.", fix="keep one of them.")
        routes[destination] = tuple(steps), destination
    return tuple(routes.values())


def _key(word: str) -> Any:
    return int(word) if word.isdecimal() and len(word) < 10 else word


def as_arguments(routes: tuple[Route, ...]) -> tuple[tuple[tuple[Any, ...], ...], tuple[Route, ...]]:
    """The sources of the positional arguments, in order, and the routes to keywords."""
    by_position = {destination: steps for steps, destination in routes if type(destination) is int}
    if sorted(by_position) != list(range(len(by_position))):
        raise ConfigError(f"a key map fills the positions {sorted(by_position)}.", fix="count from 0, with no gap.")
    keywords = tuple(route for route in routes if type(route[1]) is str)
    return tuple(steps for _, steps in sorted(by_position.items())), keywords


def pick(data: Any, steps: tuple[Any, ...]) -> Any:
    """MindSpore compiles this too, so it stays this plain."""
    for step in steps:
        data = data[step]
    return data


def call_with(function: Any, data: Any, arguments: Any) -> Any:
    """Call `function` with the parts of `data` that `as_arguments` named. MindSpore compiles this too."""
    positional = [pick(data, steps) for steps in arguments[0]]
    keywords = {}
    for steps, name in arguments[1]:
        keywords[name] = pick(data, steps)
    return function(*positional, **keywords)
