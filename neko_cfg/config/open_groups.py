"""Groups whose file is not known yet. A later child or an override may still choose another.

So whatever is written over such a group waits, and is merged out of turn.
A child's turn is its place among the children.
"""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any, NamedTuple

from .errors import ConfigError
from .list_edits import edits_list
from .tree import ARGS, BASE, REPLACE_MARKERS, UNKNOWN, Node, Place, container, replaces, replacing, walk

if TYPE_CHECKING:
    from .merge import Merger


class Edit(NamedTuple):
    merger: Merger  # that of its file, which knows what that file shares
    child: Place


class OpenGroup:
    """Stands in the tree for a dict with `_base_`."""

    def __init__(self, beneath: Any, turn: int) -> None:
        self.turn = turn  # that of the child which opened it, and so of the chosen file
        self.beneath = beneath  # what the parents hold at this key
        self.base: Place | None = None  # the latest `_base_`
        self.replaces = False
        self.edits: list[Edit] = []

    def write(self, child: Place, merger: Merger) -> None:
        """Take what a child writes at this key."""
        patch = child.value
        if replaces(patch):
            self.base, self.edits, self.replaces = None, [], BASE in patch
        if BASE in patch:
            self.base = child.child(BASE)
            beside = {key: value for key, value in patch.items() if key != BASE and key not in REPLACE_MARKERS}
            child = child.holding(container(Node, beside, patch.origins))
        if child.value:
            self.edits.append(Edit(merger, child))

    def filled(self, layers: list[Place], merger: Merger) -> Any:
        """The value once `layers`, the chosen file and its ancestors, lie beneath the edits."""
        value, steps = self.beneath, [*(Edit(merger.sibling(self.turn), layer) for layer in layers), *self.edits]
        for index, (each, child) in enumerate(steps):
            if index == 0 and self.replaces and type(child.value) is Node:
                child = child.holding(replacing(child.value, child.origin or UNKNOWN))
            value = each.merge(value, child)
            merger.take_over(each)
        return container(Node, (), {}) if not steps and (value is None or self.replaces) else value

    def close(self) -> None:
        self.beneath, self.base, self.edits = None, None, []


class OpenGroups(list[OpenGroup]):
    """Those of one load, and the edits of calls that were made while some were open."""

    def __init__(self) -> None:
        self.turns = itertools.count()
        self._call_edits: dict[int, tuple[Node, list[Edit]]] = {}  # by the id of the call

    def keep_turns(self, call: Node, edit: Edit) -> None:
        """An edit that waited in a group lies beneath those that later children made at another use of the call."""
        _, edits = self._call_edits.setdefault(id(call), (call, []))
        for later in sorted(edits, key=lambda other: other.merger.turn):
            if later.merger.turn > edit.merger.turn:
                later.merger.edit_again(call, _to_repeat(later.child, edit.child))
                edit.merger.take_over(later.merger)
        edits.append(edit)


def _to_repeat(later: Place, earlier: Place) -> Place:
    """A later edit, less its edits of lists: made twice, those would give another list."""
    kept = dict(later.value)
    for field in later.children():
        if any(type(part.value) is Node and any(map(edits_list, part.value)) for part in walk(field)):
            if field.key in earlier.value or ARGS in earlier.value or replaces(earlier.value):
                problem = "this edits a list of a shared call, which is also set through a group."
                raise ConfigError.at(field, problem, "write the whole list.", [("the other is at", earlier.origin)])
            del kept[field.key]
    return later.holding(container(Node, kept, later.value.origins))
