"""Comparing two configs by key path."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..tree import CONTAINERS, format_path
from .outline import Line, brief, outline


class Difference(NamedTuple):
    key: str
    before: str | None  # None where the key is absent
    after: str | None

    def __str__(self) -> str:
        if self.before is None or self.after is None:
            return f"+ {self.key}: {self.after}" if self.before is None else f"- {self.key}: {self.before}"
        return f"~ {self.key}: {self.before} -> {self.after}"


def differences(first: Any, second: Any) -> list[Difference]:
    """A subtree that only one side has is one difference."""
    before, after = ({line.path: line for line in outline(config)} for config in (first, second))
    found, reported = [], set()
    for path in before | after:
        one, other = before.get(path), after.get(path)
        if path[:-1] in reported:
            reported.add(path)
        elif not (one and other and one.text == other.text):
            reported.add(path)
            found.append(Difference(format_path(path), _shown(one), _shown(other)))
    return found


def _shown(line: Line | None) -> str | None:
    if line is None:
        return None
    return (
        brief(line.value)
        if type(line.value) in CONTAINERS and line.text[0] != "'"
        else " ".join(line.text.splitlines())
    )
