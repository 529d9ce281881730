"""The one error type, and the wording that all messages share."""

from __future__ import annotations

import gc
import linecache
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Self

from . import limits
from .tree import KeyPath, Origin, Place, format_path

IMPORT_FIX = "check the spelling, and that the module is installed or lies in the project."

_SHOWN_WIDTH = 160
_LISTED_NAMES = 12


class ConfigError(Exception):
    """A mistake in a config: what is wrong, at which key, who wrote it, and how to fix it."""

    def __init__(
        self,
        problem: str,
        *,
        path: KeyPath = (),
        origin: Origin | None = None,
        fix: str = "",
        related: Iterable[tuple[str, Origin | None]] = (),
    ) -> None:
        self.problem, self.path, self.origin, self.fix = problem, path, origin, fix
        lines = [f"{format_path(path)}: {problem}" if path else problem]
        for label, place in (("at", origin), *related):
            if place is not None:
                lines += [f"  {label} {place}", *(f"      {line}" for line in [source_line(place)] if line)]
        if fix:
            lines.append(f"  Fix: {fix}")
        super().__init__("\n".join(lines))

    @classmethod
    def at(cls, place: Place, problem: str, fix: str = "", related: Iterable[tuple[str, Origin | None]] = ()) -> Self:
        return cls(problem, path=place.path, origin=place.origin, fix=fix, related=related)


class ConfigErrors(ConfigError):
    """Several mistakes, found in one pass."""

    def __init__(self, errors: list[ConfigError]) -> None:
        super().__init__("\n\n".join([f"{len(errors)} problems.", *map(str, errors)]))
        self.errors = errors


class LimitError(ConfigError):
    """The config as a whole is past a limit, so the same would be said of each later key."""


class CircleError(ConfigError):
    """References lead back to themselves."""

    members: frozenset[KeyPath]


class NeedsBuilding(Exception):
    """The text holds the result of a call or of a resolver, and this resolver may not ask for that."""


class MissingKeyError(ConfigError, AttributeError, KeyError):
    """Also the errors that `getattr`, `hasattr` and `Mapping.get` expect."""

    __str__ = Exception.__str__


def source_line(origin: Origin) -> str:
    line = linecache.getline(origin.file, origin.line).strip() if origin.line else ""
    return line if len(line) <= _SHOWN_WIDTH else line[:_SHOWN_WIDTH] + " ..."


def nearest(name: Any, names: Iterable[Any], cutoff: float = 0.6) -> list[str]:
    """The names that `name` may be a slip for, best first. `lr` finds `learning_rate`."""
    import difflib

    wanted = str(name).lower()
    by_lower = {str(known).lower(): str(known) for known in names}
    initials = [known for known in by_lower if "_" in known and wanted == "".join(w[:1] for w in known.split("_"))]
    close = difflib.get_close_matches(wanted, by_lower, cutoff=cutoff)
    return [by_lower[known] for known in dict.fromkeys(initials + close)]


def suggest(name: Any, names: Iterable[Any]) -> str:
    """The nearest valid name or, failing that, the choice."""
    names = [str(known) for known in names]
    if close := nearest(name, names):
        return f"did you mean {close[0]!r}?"
    more = ", ..." if len(names) > _LISTED_NAMES else ""
    return f"choose from {', '.join(names[:_LISTED_NAMES])}{more}." if names else ""


def describe(error: BaseException) -> str:
    """The type and message, less any C++ stack that a native library appended."""
    message = str(error).partition("- C++ Call Stack")[0].removesuffix("-" * 52 + "\n")
    return f"{type(error).__name__}: {message}".strip().removesuffix(":")


def set_twice(key: Any, origin: Origin, first: Origin) -> ConfigError:
    fix = "remove one, or join the two blocks."
    return ConfigError(f"the key {key!r} is set twice.", origin=origin, fix=fix, related=[("and at", first)])


def inherits_from_itself(chain: list[str], origin: Origin | None) -> ConfigError:
    names = " -> ".join(map(os.path.basename, chain[chain.index(chain[-1]) :]))
    return ConfigError(f"a config inherits from itself: {names}.", origin=origin, fix="remove one _base_.")


def too_deep(origin: Origin | None = None) -> ConfigError:
    return ConfigError(
        f"the config nests more than {limits.NESTING} levels deep, or contains itself.",
        origin=origin,
        fix="flatten it, and check for a container or function that includes itself.",
    )


@contextmanager
def bounded() -> Iterator[None]:
    """Limits that each hold can still add up to Python's own."""
    try:
        yield
    except RecursionError:
        raise too_deep() from None


@contextmanager
def collector_paused() -> Iterator[None]:
    """Parsing makes many objects and no garbage; scanning them again and again can double its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
