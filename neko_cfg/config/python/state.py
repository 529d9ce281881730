"""Keeping Python's order among calls that share state: one changes an object or a variable that another reads."""

from __future__ import annotations

import math
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from ..capture import Capture
from ..tree import TARGET, Node, calls_in
from .footprints import CLOSURE, Footprint, Key, variable_key
from .frames import config_frames
from .order import can_run


class State:
    """`written` grows as the config function runs: the trees of its calls, in Python's order."""

    def __init__(self, capture: Capture, written: list[Any]) -> None:
        self._capture, self._written = capture, written
        self._indexed, self._seen = 0, set[int]()
        self._turns: dict[int, int] = {}  # by the id of each call
        self._footprints: dict[int, Footprint] = {}
        self._readers: dict[Key, list[Node]] = {}
        self._changers: dict[Key, list[Node]] = {}

    def may_change(self, target: Any) -> bool:
        return bool(Footprint(self._capture).of_any_call(target).changes)

    def changes_in_sight(self, call: Node) -> set[Key]:
        """What a call changes that the config function's own lines can read, with no call to wait for it."""
        changes = Footprint(self._capture).of_call(call).changes
        self._index()
        changes = {key for key in changes if key not in self._turns or key in map(id, self._capture.built.values())}
        seen = {key for key in changes if key in self._turns or (type(key) is tuple and key[0] == CLOSURE)}
        for frame in config_frames() if changes else ():
            if frame.f_code.co_name != "<module>":
                seen |= changes & Footprint(self._capture).of_config_code(frame).reads
        return seen

    def before_call(self, call: Node) -> list[Node]:
        """The waiting calls that must run before this one does."""
        self._index()
        footprint = self._footprints.get(id(call)) or Footprint(self._capture).of_call(call)
        return self._before(footprint.reads, footprint.changes, self._turns.get(id(call), math.inf))

    def before_reading(self, call: Node) -> list[Node]:
        """Those that must run before config code gets the object that a call gave."""
        return self._before({id(call)}, set(), math.inf)

    def before_changing(self, value: Any, attribute: str | None) -> list[Node]:
        is_variable = attribute is not None and isinstance(value, (ModuleType, type))
        keys = {variable_key(value, str(attribute))} if is_variable else Footprint(self._capture).keys(value)
        return self._before(set(), keys, math.inf)

    def out_of_order(self, tree: Any) -> list[Node]:
        """The changes that must be made now, since building the tree would not make them at their turn."""
        self._index()
        ranks = {id(call): rank for rank, call in enumerate(calls_in(tree))}
        due: list[Node] = []
        for key, changers in self._changers.items():
            changers = [call for call in changers if not call.built]
            is_lost = key in ranks and any(id(call) not in ranks for call in changers)
            if is_lost or any(_is_unsafe(*pair, ranks) for pair in self._neighbours(key, changers, ranks)):
                due += changers
        return self._in_turn(due)

    def _neighbours(self, key: Key, changers: list[Node], ranks: dict[int, int]) -> Iterator[tuple[Node, Node]]:
        """Pairs of waiting calls whose order shows: a change with the reads and the change on either side of it."""
        readers = [call for call in self._readers.get(key, ()) if id(call) in ranks and not call.built]
        last: list[Node] = []
        since: list[Node] = []
        for call in self._in_turn(changers + readers) if readers else ():
            is_change = key in self._footprints[id(call)].changes
            yield from ((earlier, call) for earlier in (last + since if is_change else last))
            last, since = ([call], []) if is_change else (last, [*since, call])

    def _before(self, reads: set[Key], changes: set[Key], turn: float) -> list[Node]:
        self._index()
        found: list[Node] = []
        for table, keys in ((self._changers, reads), (self._readers, changes)):
            for key in keys & table.keys():
                table[key] = [call for call in table[key] if not call.built]
                found += [call for call in table[key] if self._turns[id(call)] < turn]
        return self._in_turn(found)

    def _in_turn(self, calls: list[Node]) -> list[Node]:
        return sorted({id(call): call for call in calls}.values(), key=lambda call: self._turns[id(call)])

    def _index(self) -> None:
        trees, self._indexed = self._written[self._indexed :], len(self._written)
        for call in (call for tree in trees for call in calls_in(tree, self._seen)):
            self._turns[id(call)] = len(self._turns)
            footprint = self._footprints[id(call)] = Footprint(self._capture).of_call(call)
            for table, keys in ((self._readers, footprint.reads), (self._changers, footprint.changes)):
                for key in keys:
                    table.setdefault(key, []).append(call)


def _is_unsafe(earlier: Node, later: Node, ranks: dict[int, int]) -> bool:
    if any(call is earlier for call in calls_in(later)):
        return False
    if ranks.get(id(earlier), math.inf) > ranks.get(id(later), math.inf):
        return True
    # A part of the config may be built alone. That risk is left to constructors, which would be costly to make now.
    return not any(isinstance(call[TARGET], type) or not can_run(call) for call in (earlier, later))
