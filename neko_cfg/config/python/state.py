"""Keeping Python's order among calls that share state: one changes an object or a variable that another reads."""

from __future__ import annotations

import functools
import itertools
import math
from collections import deque
from collections.abc import Iterator
from types import CodeType, FrameType, ModuleType
from typing import Any

from ..capture import Capture
from ..tree import TARGET, Node, calls_in
from .bodies import body_of
from .footprints import CLOSURE, Footprint, Key, is_file_key, variable_key
from .frames import config_frames
from .order import can_run


class State:
    """`written` grows as the config function runs: the trees of its calls, in Python's order."""

    def __init__(self, capture: Capture, written: list[Any]) -> None:
        self._capture, self._written = capture, written
        self._indexed, self._seen = 0, set[int]()
        self._body_of = functools.cache(body_of)
        self._named: dict[int, tuple[CodeType, set[Key]]] = {}  # by the id of a config function's code
        self._calls: dict[Key, Node] = {}  # these three go by the id of each call
        self._turns: dict[int, int] = {}
        self._footprints: dict[int, Footprint] = {}
        self._readers: dict[Key, deque[Node]] = {}
        self._changers: dict[Key, deque[Node]] = {}

    def _footprint(self) -> Footprint:
        return Footprint(self._capture, self._body_of)

    def may_change(self, target: Any) -> bool:
        footprint = self._footprint().of_any_call(target)
        return bool(footprint.changes) or footprint.writes_files

    def changes_in_sight(self, call: Node) -> set[Key]:
        """What a call changes that the config function's own lines can read, with no call to wait for it."""
        self._index()
        changes = self._footprints[id(call)].changes
        of_built = {key for key in changes if key in self._calls and self._calls[key].built}
        outside = {key for key in changes if key not in self._calls}
        seen = of_built | {key for key in outside if type(key) is tuple and key[0] == CLOSURE}
        for frame in config_frames() if outside else ():
            if frame.f_code.co_name != "<module>":
                seen |= outside & self._named_by(frame)
                seen |= outside & self._footprint().of_locals(frame).reads
        return seen

    def _named_by(self, frame: FrameType) -> set[Key]:
        if id(frame.f_code) not in self._named:
            self._named[id(frame.f_code)] = frame.f_code, self._footprint().of_config_code(frame).reads
        return self._named[id(frame.f_code)][1]

    def before_call(self, call: Node) -> list[Node]:
        """The waiting calls that must run before this one does."""
        self._index()
        footprint = self._footprints.get(id(call)) or self._footprint().of_call(call)
        return self._before(footprint.reads, footprint.changes, self._turns.get(id(call), math.inf))

    def before_reading(self, call: Node) -> list[Node]:
        """Those that must run before config code gets the object that a call gave."""
        return self._before({id(call)}, set(), math.inf)

    def before_changing(self, value: Any, attribute: str | None) -> list[Node]:
        is_variable = attribute is not None and isinstance(value, (ModuleType, type))
        keys = {variable_key(value, str(attribute))} if is_variable else self._footprint().keys(value)
        return self._before(set(), keys, math.inf)

    def out_of_order(self, tree: Any) -> list[Node]:
        """The changes that must be made now, since building the tree would not make them at their turn."""
        self._index()
        ranks = {id(call): rank for rank, call in enumerate(calls_in(tree))}
        due: list[Node] = []
        for key, calls in self._changers.items():
            changers = [call for call in calls if not call.built]
            if is_file_key(key):
                due += self._dropped_writers(key, changers, ranks)
                continue
            is_lost = key in ranks and any(id(call) not in ranks for call in changers)
            if is_lost or any(_is_unsafe(*pair, ranks) for pair in self._neighbours(key, changers, ranks)):
                due += changers
        return self._in_turn(due)

    def _dropped_writers(self, file: Key, writers: list[Node], ranks: dict[int, int]) -> list[Node]:
        """Those that building leaves out, though a later call reads the file. The others it makes in their order."""
        last = max((self._turns[id(call)] for call in self._readers.get(file, ()) if id(call) in ranks), default=-1)
        dropped = (call for call in writers if id(call) not in ranks and _is_function_call(call))
        return [call for call in dropped if self._turns[id(call)] < last]

    def is_shared(self) -> bool:
        """Whether a call changes what it or another call reads, beyond the steps of one chain of methods."""
        self._index()
        return any(
            any(not _contains(later, earlier) for earlier, later in self._neighbours(key, list(calls), self._turns))
            if key in self._calls
            else key in self._readers
            for key, calls in self._changers.items()
            if not is_file_key(key)
        )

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
                while table[key] and table[key][0].built:
                    table[key].popleft()
                earlier = itertools.takewhile(lambda call: self._turns[id(call)] < turn, table[key])
                found += filter(_is_function_call, earlier) if is_file_key(key) else earlier
        return self._in_turn(found)

    def _in_turn(self, calls: list[Node]) -> list[Node]:
        return sorted({id(call): call for call in calls}.values(), key=lambda call: self._turns[id(call)])

    def _index(self) -> None:
        trees, self._indexed = self._written[self._indexed :], len(self._written)
        for call in (call for tree in trees for call in calls_in(tree, self._seen)):
            self._calls[id(call)], self._turns[id(call)] = call, len(self._turns)
            footprint = self._footprints[id(call)] = self._footprint().of_call(call)
            for table, keys in ((self._readers, footprint.reads), (self._changers, footprint.changes)):
                for key in keys:
                    table.setdefault(key, deque()).append(call)


def _is_function_call(call: Node) -> bool:
    """A path is only a sign of a shared file. That is too little to build an object for, which a child may edit."""
    return not isinstance(call[TARGET], type)


def _contains(outer: Node, inner: Node) -> bool:
    return any(call is inner for call in calls_in(outer))


def _is_unsafe(earlier: Node, later: Node, ranks: dict[int, int]) -> bool:
    if _contains(later, earlier):
        return False
    if ranks.get(id(earlier), math.inf) > ranks.get(id(later), math.inf):
        return True
    # A part of the config may be built alone. That risk is left to constructors, which would be costly to make now.
    return not any(isinstance(call[TARGET], type) or not can_run(call) for call in (earlier, later))
