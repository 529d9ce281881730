"""Comparing two configs by key path."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..errors import bounded
from ..targets import import_name
from ..tree import CONTAINERS, SCALARS, bare_value, format_path, is_constant, same
from .outline import Line, brief, leaf_text, outline
from .repeating import SET_UP, set_up_of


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
        elif remark := _hidden_difference(bare_value(one.value), bare_value(other.value)):
            found.append(Difference(format_path(path), _shown(one), f"{_shown(other)} ({remark})"))
    set_ups = set_up_of(first), set_up_of(second)
    return found + [Difference(SET_UP, set_ups[0] or None, set_ups[1] or None)] * (set_ups[0] != set_ups[1])


def _shown(line: Line | None) -> str | None:
    if line is None:
        return None
    is_subtree = type(line.value) in CONTAINERS and line.text[0] != "'"
    return brief(line.value) if is_subtree else " ".join(line.text.splitlines())


def _hidden_difference(one: Any, other: Any) -> str:
    """Objects that were built while loading may look alike, and hold different things."""
    if any(type(value) in SCALARS or type(value) in CONTAINERS for value in (one, other)):
        return ""
    try:
        with bounded():
            return "" if _hold_the_same(one, other, {}) else "with other contents"
    except Exception:  # whatever an object raises that cannot be taken apart
        return "its contents cannot be compared"


def _hold_the_same(one: Any, other: Any, seen: dict[tuple[int, int], Any]) -> bool:
    if same(one, other) or (id(one), id(other)) in seen:
        return True
    seen[id(one), id(other)] = one, other
    if type(one) is not tuple and (is_constant(one) or is_constant(other) or import_name(one)):
        return leaf_text(one) == leaf_text(other)  # each load has its own copy of a config's functions and classes
    ones, others = _parts(one), _parts(other)
    return len(ones) == len(others) and all(_hold_the_same(*pair, seen) for pair in zip(ones, others, strict=True))


def _parts(value: Any) -> list[Any]:
    """What copying it would go by."""
    if type(value) is dict:
        return [dict, *value, *value.values()]
    if type(value) in (list, tuple):
        return [type(value), *value]
    if type(value) in (set, frozenset):
        return [type(value), *sorted(value, key=repr)]
    recipe = value.__reduce_ex__(4)
    return [*recipe[:3], *(list(items or ()) for items in recipe[3:5])]
