"""Merging arguments parameter by parameter, whether each side gave them by position or by name.

With `Dense(in_channels, out_channels)`, a parent's `Dense(4, 8)` and a child's `out_channels=2` give `Dense(4, 2)`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .errors import ConfigError
from .merge_mistakes import deleted_positional
from .signatures import OPEN, Parameters, parameters_of
from .text import RELATIVE_START
from .tree import (
    ARGS,
    CONTAINERS,
    DELETE,
    SEQUENCES,
    TARGET,
    ListNode,
    Node,
    Origin,
    Place,
    container,
    is_call,
    is_text,
    rebuilt,
    same,
    sequence,
    walk,
    with_origins,
)

Merge = Callable[[Any, Place], Any]

# An item of `_args_` lies one level deeper than a keyword, and relative references count levels.
_INTO_ARGS, _OUT_OF_ARGS = 1, -1


def align(base: Node, child: Place, target_of: Callable[[Place], Any], merge: Merge) -> Place:
    """Merge into `base` whatever involves a position, and return the rest of the child."""
    patch = child.value
    old = _parameters(child.holding(base), target_of)
    new = _parameters(child, target_of) if TARGET in patch else old
    given = len(patch[ARGS]) if ARGS in patch else 0

    arguments = _Arguments(base, new, merge)
    arguments.follow_new_target(old, given)
    if ARGS in patch:
        arguments.merge_positional(child.child(ARGS))
    merged_names = arguments.merge_keywords(child, given)
    arguments.store(patch.origins[ARGS] if ARGS in patch else base.origins[ARGS])

    rest = {key: value for key, value in patch.items() if key != ARGS and key not in merged_names}
    return child.holding(container(Node, rest, patch.origins))


def _parameters(call: Place, target_of: Callable[[Place], Any]) -> Parameters:
    return parameters_of(target_of(call.child(TARGET))) if TARGET in call.value else OPEN


class _Arguments:
    """The inherited call, with its positional arguments taken out into `_slots` until they are stored again."""

    def __init__(self, call: Node, parameters: Parameters, merge: Merge) -> None:
        self._call, self._parameters, self._merge = call, parameters, merge
        self._names = parameters.positional
        self._slots = with_origins(call.pop(ARGS)) if type(call.get(ARGS)) in SEQUENCES else []

    def follow_new_target(self, old: Parameters, given: int) -> None:
        """Under a new target, an inherited value keeps its parameter's name, not its position."""
        count = len(self._slots)
        old_names = old.positional[:count]
        are_all_named = len(old_names) == count
        if self._parameters is OPEN or not are_all_named or old_names == self._names[:count]:
            return
        self._turn_into_keywords(0, old_names)
        for name in old_names[:given]:
            if name not in self._parameters.keywords:  # the child gives this position again, under another name
                del self._call[name]

    def merge_positional(self, arguments: Place) -> None:
        """Each named position merges on its own. What goes to `*args` is replaced whole."""
        named, given = len(self._names), list(arguments.children())
        for index, argument in enumerate(given[:named]):
            if is_text(argument.value, DELETE):
                raise deleted_positional(argument)
            self._merge_slot(index, argument)
        if len(given) > named or not given:
            self._slots[named:] = with_origins(self._merge(None, arguments))[named:]

    def merge_keywords(self, child: Place, given: int) -> list[str]:
        """Merge the child's keywords that name an inherited position, and return their names.

        The first `given` positions are the child's own. A keyword for one of those stays, to be reported as twice.
        """
        merged = []
        for index, name in enumerate(self._names[: len(self._slots)]):
            if index < given or name not in child.value or name not in self._parameters.keywords:
                continue
            if is_text(child.value[name], DELETE):
                self._make_deletable(index, child.child(name))
                break
            self._merge_slot(index, Place(_moved(child.value[name], _INTO_ARGS, child), child, name))
            merged.append(name)
        return merged

    def store(self, origin: Origin) -> None:
        if self._slots:
            self._call[ARGS], self._call.origins[ARGS] = sequence(ListNode, self._slots), origin

    def _merge_slot(self, index: int, argument: Place) -> None:
        name, call = self._names[index], self._call
        if index == len(self._slots) and name in call and name in self._parameters.keywords:
            self._slots.append((_moved(call.pop(name), _INTO_ARGS), call.origins.pop(name)))
        origin: Origin = argument.origin  # type: ignore[assignment]
        if index < len(self._slots):
            earlier = self._slots[index]
            self._slots[index] = self._merge(earlier[0], argument), origin._replace(earlier=earlier)
        else:
            self._slots.append((self._merge(None, argument), origin))

    def _make_deletable(self, index: int, deletion: Place) -> None:
        """A position cannot be left empty, so it and those after it become keywords."""
        if len(self._slots) > len(self._names):
            raise ConfigError.at(deletion, "cannot be deleted: the *args after it would shift.", "set it.")
        self._turn_into_keywords(index, self._names)

    def _turn_into_keywords(self, start: int, names: tuple[str, ...]) -> None:
        for name, (value, origin) in zip(names[start:], self._slots[start:], strict=False):
            self._call[name], self._call.origins[name] = _moved(value, _OUT_OF_ARGS), origin
        del self._slots[start:]


def _moved(argument: Any, levels: int, owner: Place | None = None) -> Any:
    """An argument that moves into `_args_` or out of it, with its relative references pointing where they did.

    `owner` is given for a child's argument, whose calls are not marked as shared yet.
    """

    def shifted(place: Place) -> Any:
        value = place.value
        if type(value) is str:
            # Out of `_args_`, one dot more still means a sibling there, which moves along.
            return _with_dots(value, levels, beyond=len(place.path) + (levels == _OUT_OF_ARGS))
        if type(value) not in CONTAINERS or not _has_relative_reference(place):
            return value
        moved = rebuilt(place, shifted)
        if same(moved, value):
            return value
        if is_call(value) and (value.shared or (owner and _is_used_twice(value, owner))):
            problem = "this shared call has a relative reference, and would change levels with the argument it is in."
            raise ConfigError(problem, origin=value.origins[TARGET], fix="refer from the root, as in ${model.width}.")
        return moved

    return shifted(Place(argument))


def _is_used_twice(call: Node, within: Place) -> bool:
    *_, root = within.lineage()
    return sum(place.value is call for place in walk(root)) > 1


def _with_dots(text: str, more: int, beyond: int) -> str:
    """Add `more` dots to each reference that has over `beyond` of them, and so climbs out of the argument."""

    def respelt(found: Any) -> str:
        opening, dots = found[1], len(found[2])
        return f"{opening}{'.' * (dots + more if dots > beyond else dots)}"

    return RELATIVE_START.sub(respelt, text)


def _has_relative_reference(place: Place) -> bool:
    return any(type(inner.value) is str and RELATIVE_START.search(inner.value) for inner in walk(place))
