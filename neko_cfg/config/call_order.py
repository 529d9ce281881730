"""Building makes a function's calls in the order in which they were written, whatever the order of their keys.

Calls may share state that nothing shows, such as a file or a compiled library's generator. Most configs write their
calls in the order of the keys, so only the calls of the others carry a `position`.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any

from .capture import same_items
from .tree import CONTAINERS, Node, calls_in, is_call, parts_of


def note_positions(written: list[Any], tree: Any) -> None:
    """`written` are the trees of a function's calls, in Python's order, and `tree` is what it returned."""
    in_python = _calls_of(written)
    known = set(map(id, in_python))
    by_key = [call for call in calls_in(tree) if id(call) in known and not call.built]
    used = set(map(id, by_key))
    in_python = [call for call in in_python if id(call) in used]
    if not same_items(in_python, by_key):
        function = object()
        for index, call in enumerate(in_python):
            call.position = function, index


def building_order(root: Any) -> list[Node]:
    """All the calls of a merged tree. Those of one function change places among themselves, and the rest stay."""
    by_key = list(calls_in(root))
    queues: dict[object, deque[Node]] = defaultdict(deque)
    for call in sorted((call for call in by_key if call.position), key=lambda call: call.position[1]):
        queues[call.position[0]].append(call)
    return _calls_of([queues[call.position[0]].popleft() if call.position else call for call in by_key])


def needing_variables(root: Any, is_shared: Callable[[Any], bool]) -> list[Node]:
    """The calls that a written config must assign to variables, in this order, for it to build as this tree does."""
    pending = building_order(root)
    if same_items(pending, _calls_of([*filter(is_shared, _innermost_first(root, {}).values()), root])):
        return []  # what is shared gets a variable anyway, and that is enough

    def write_inline(value: Any) -> None:
        for part in reversed(parts_of(value)):
            if type(part) not in CONTAINERS or is_shared(part):
                continue
            if not is_call(part):
                write_inline(part)
            elif pending and pending[-1] is part:
                write_inline(pending.pop())

    # From the last statement back: a call can stand within one if it is the last of those that are left.
    write_inline(pending.pop() if is_call(root) else root)
    assigned = []
    while pending:
        assigned.append(pending.pop())
        write_inline(assigned[-1])
    return assigned[::-1]


def _calls_of(trees: list[Any]) -> list[Node]:
    seen: set[int] = set()
    return [call for tree in trees for call in calls_in(tree, seen)]


def _innermost_first(value: Any, found: dict[int, Any]) -> dict[int, Any]:
    if type(value) in CONTAINERS and id(value) not in found:
        for part in parts_of(value):
            _innermost_first(part, found)
        found[id(value)] = value
    return found
