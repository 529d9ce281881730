"""`instantiate` and `Builder`: building a config, or parts of one."""

from __future__ import annotations

from collections.abc import Mapping, MutableSequence
from typing import Any

from .construction import Construction
from .errors import ConfigError, bounded
from .tree import TARGET, KeyPath
from .view import View, located


class Builder:
    """Builds parts of one config in several steps. Each call gives one object, however often it is reached.

    `numbers` are what `numbers()` gave earlier. Each stands in for its call, unless that call has changed since.
    """

    def __init__(self, config: Any, numbers: Mapping[str, Mapping[str, Any]] | None = None) -> None:
        with bounded():
            self._config = config
            document, self._path = located(config)
            self._construction = Construction(document)
            if numbers:
                from .numbers import reuse_numbers  # it brings in the writer, which most builds do not need

                reuse_numbers(self._construction, numbers)

    def __call__(self, part: Any, /, **keywords: Any) -> Any:
        """Build `part`. Keyword arguments win over the config's, and pass through untouched."""
        if part is self._config:
            path = self._path
        elif isinstance(part, View) and part._document is self._construction.document:
            path = part._path
        elif type(part) is tuple:
            return tuple(map(self, part))
        elif isinstance(part, View) or (isinstance(part, dict) and TARGET in part):
            problem = "a Builder builds parts of the config that it was given, and this is not one."
            raise ConfigError(problem, fix="take both from one load_config(...), or use instantiate.")
        else:  # reading the key has already given a finished value
            return part
        return self._build(path, keywords)

    def at(self, *path: Any) -> Any:
        """Build the part at a key path. Unlike reading it first, this lets a text use the objects built so far."""
        return self._build((*self._path, *path), {})

    def _build(self, path: KeyPath, keywords: dict[str, Any]) -> Any:
        construction = self._construction
        with bounded():
            construction.refresh()
            place = construction.resolver.locate(path)
            return construction.with_keywords(place, keywords) if keywords else construction.build(place)

    def numbers(self) -> dict[str, dict[str, Any]]:
        """By key path, the `value` of each call so far that gave a finite number, and a digest of its `recipe`."""
        from .numbers import numbers_of

        with bounded():
            return numbers_of(self._construction)


def instantiate(config: Any, /, **keywords: Any) -> Any:
    """Build a config, or one part of it. Keyword arguments win, and pass through untouched."""
    if type(config) is tuple and (view := _first_view(config)) is not None:
        return Builder(view)(config)
    if isinstance(config, (Mapping, MutableSequence, tuple)) or keywords:
        return Builder(config)(config, **keywords)
    return config


def _first_view(value: Any) -> View | None:
    """A config's tuple reads as a real tuple, with views inside."""
    if type(value) is tuple:
        return next((view for view in map(_first_view, value) if view is not None), None)
    return value if isinstance(value, View) else None
