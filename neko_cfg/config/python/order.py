"""Keeping Python's order among the calls that draw on one source, and among those that read one waiting object."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from ..text import has_reference
from ..tree import PARTIAL, REQUIRED, TARGET, Node, Place, calls_in, is_text, walk
from .sources import direct_sources, hidden_sources, is_standard, makes_source, takes_item


class Order:
    """A subject is a waiting call or a source. Its readers are the waiting calls that must run before it changes."""

    def __init__(self) -> None:
        self.has_sources = False
        self._readers: dict[int, list[Node]] = {}  # by the id of the subject, which each reader holds
        self._drawers: dict[int, list[Node]] = {}  # the readers of a source that change it too
        self._turns: dict[int, int] = {}  # by the id of each call
        self._inert: dict[int, Any] = {}  # targets that neither draw nor give a source

    def turn_of(self, call: Node) -> float:
        """Its place in the order of writing. A planned call holds nothing shared, so it may come at any time."""
        return self._turns.get(id(call), math.inf)

    def note_reader(self, subject: Any, reader: Node) -> None:
        self._turns.setdefault(id(reader), len(self._turns))
        self._readers.setdefault(id(subject), []).append(reader)

    def readers_of(self, subject: Any, turn: float) -> Iterator[Node]:
        """Hand out each reader once, in order, if it is written before that `turn`."""
        readers = self._readers.pop(id(subject), [])  # away meanwhile, since running one comes back here
        done = 0
        try:
            while done < len(readers) and self.turn_of(readers[done]) < turn:
                done += 1
                if can_run(readers[done - 1]) or self._draws(readers[done - 1], subject):
                    yield readers[done - 1]
        finally:
            if readers[done:]:
                self._readers[id(subject)] = readers[done:]

    def _draws(self, call: Node, subject: Any) -> bool:
        return any(call is drawer for drawer in self._drawers.get(id(subject), ()))

    def is_due(self, call: Node, holds_objects: bool) -> bool:
        """Note a new call, and say whether it must run now. Without `holds_objects`, it has only scalars and calls."""
        target = call[TARGET]
        self._turns.setdefault(id(call), len(self._turns))
        if (id(target) in self._inert and not (holds_objects or self.has_sources)) or call.get(PARTIAL):
            return False
        direct, hidden, is_taking = direct_sources(call), hidden_sources(target), takes_item(call)
        if direct or hidden or makes_source(target):
            self.has_sources = True
        elif not is_taking and type(target) is not str and target is not next:
            self._inert[id(target)] = target
        # The only user of a source that is made anew for each build can wait. So can a constructor.
        is_shared = any(type(source) is not Node or source.built or id(source) in self._drawers for source in direct)
        is_constructor = isinstance(target, type) and not is_standard(target)
        for source in {id(source): source for source in direct + hidden}.values():
            self._drawers.setdefault(id(source), []).append(call)
            self.note_reader(source, call)
        return (is_taking or (is_shared and not is_constructor)) and can_run(call)

    def out_of_order(self, tree: Any) -> Iterator[Node]:
        """The calls that share a source, where building the tree would not make them in the order written."""
        groups = [[call for call in calls if not call.built] for calls in self._drawers.values()]
        groups = [calls for calls in groups if len(calls) > 1]
        ranks = {id(call): rank for rank, call in enumerate(calls_in(tree))} if groups else {}
        for calls in groups:
            found = [ranks.get(id(call), len(ranks)) for call in calls]
            if found != sorted(found):
                yield from calls


def involves_source(call: Node) -> bool:
    """Whether this call, written in a config function, might not wait."""
    return takes_item(call) or call[TARGET] is next or bool(direct_sources(call) or hidden_sources(call[TARGET]))


def can_run(call: Node) -> bool:
    """Whether all its arguments have their values already."""
    return not any(has_reference(place.value) or is_text(place.value, REQUIRED) for place in walk(Place(call)))
