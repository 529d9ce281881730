"""Paths in the overrides of a stored run. They start where they are typed; the run's own start where it began."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

from ..config.errors import ConfigError, NeedsBuilding
from ..config.references import Resolver
from ..config.text import escape
from ..config.tree import Origin, Place, bare_value, parse_path, walk
from ..config.values import parse_value
from ..config.view import Config, located


def anchored(overrides: Iterable[str], stored: Config, typed_in: str) -> list[str]:
    """The overrides, with each path among them made absolute. The working directory must be the run's."""
    return [_anchored(override, stored, typed_in) for override in overrides]


def _anchored(override: str, stored: Config, typed_in: str) -> str:
    key, equals, text = ("", "", override) if override.startswith("@") else override.partition("=")
    earlier = _texts_at(stored, key.lstrip("+"))
    replaces_path = any(map(os.path.exists, earlier))
    if text.startswith("@") and (replaces_path or not earlier):
        return f"{key}{equals}@{os.path.join(typed_in, text[1:])}"

    def absolute(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: absolute(item) for name, item in value.items()}
        if isinstance(value, (list, tuple)):
            return type(value)(map(absolute, value))
        if not isinstance(value, str) or "$" in value or value in ("", "---") or value.startswith("~") or ":" in value:
            return value
        path, is_bare = os.path.normpath(os.path.join(typed_in, value)), not set(value) & {".", "/", os.sep}
        clues = os.path.exists(path) + replaces_path
        if not clues or (is_bare and text[:1] in ("'", '"')):
            return value
        if clues == 2 or not is_bare:
            return escape(path)
        fix = f"write ./{value} for a path from here, or quote the text: \"{key}='{value}'\"."
        raise ConfigError(f"{value!r} could be a path or plain text.", origin=Origin(f"override {override!r}"), fix=fix)

    changed = absolute(value := parse_value(text))
    return override if changed == value else f"{key}={changed!r}"


def _texts_at(config: Config, key: str) -> list[str]:
    resolver = Resolver(located(config)[0].root, may_run=False)
    try:
        value = resolver.follow(resolver.locate(parse_path(key) or ("",))).value
    except (ConfigError, NeedsBuilding):
        return []
    values = [bare_value(place.value) for place in walk(Place(value))]
    return [os.fspath(item) for item in values if isinstance(item, (str, os.PathLike))]
