"""The tree that every stage works on: dicts, lists and tuples that know who wrote each value."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator
from numbers import Number
from types import BuiltinFunctionType, FunctionType, ModuleType, NoneType
from typing import Any, NamedTuple

TARGET, ARGS, PARTIAL, SELF = "_target_", "_args_", "_partial_", "_self_"
BASE, REPLACE, APPEND, PREPEND = "_base_", "_replace_", "_append_", "_prepend_"
COPY, EDITS = "_copy_", "_edits_"  # edits that must wait: for a reference's value, or for a signature
MMCV_REPLACE = "_delete_"
CONVERT, RECURSIVE = "_convert_", "_recursive_"  # Hydra's options of a call
MINDFORMERS_BASE, HYDRA_DEFAULTS = "base_config", "defaults"  # what those tools write for `_base_`
DELETE, REQUIRED = "---", "???"

CALL_MARKERS = frozenset({TARGET, ARGS, PARTIAL, SELF, CONVERT, RECURSIVE})
MARKERS = CALL_MARKERS | {BASE, REPLACE, APPEND, PREPEND, COPY, EDITS, MMCV_REPLACE}
REPLACE_MARKERS = (REPLACE, MMCV_REPLACE)

KeyPath = tuple[Any, ...]


class Origin(NamedTuple):
    """Who set a value: a file and line or, with no line, a description such as an override."""

    file: str
    line: int = 0
    earlier: tuple[Any, Origin] | None = None  # the value that this one overrode, and who set that

    def __str__(self) -> str:
        if not self.line:
            return self.file
        return f"{self.file.removeprefix(os.getcwd() + os.sep)}:{self.line}"


UNKNOWN = Origin("a value passed in from Python")


class Ready:
    """A finished value, which no stage looks into. `origin` is set if loading had to build it."""

    __slots__ = ("origin", "value")

    def __init__(self, value: Any, origin: Origin | None = None) -> None:
        self.value, self.origin = value, origin


def bare_value(value: Any) -> Any:
    """The value itself, whether or not a `Ready` holds it."""
    return value.value if type(value) is Ready else value


class _Container:
    origins: dict[Any, Origin]  # outlives a deleted key, to keep its history
    original: Any = None  # the very list or dict, if an object built while loading may hold it too
    needs_no_copy = False  # of a file's whole tree: a load may take it for its own, as the merger would leave it
    position: Any = None  # of a call: its function, and its place among that one's calls; see call_order.py


class Node(_Container, dict[Any, Any]):
    """A dict or, with `_target_`, a call. One call is one `Node`, wherever it is used."""

    shared = False
    built: Ready | None = None
    recipe: Node | None = None  # the call that a reference copied this one from


class ListNode(_Container, list[Any]):
    pass


class TupleNode(_Container, tuple[Any, ...]):
    pass


SEQUENCES = frozenset({ListNode, TupleNode})
CONTAINERS = SEQUENCES | {Node}
SCALARS = frozenset({str, int, float, bool, NoneType})
PLAIN_TYPE: dict[type, type] = {Node: dict, ListNode: list, TupleNode: tuple}


def container(kind: type, content: Iterable[Any], origins: dict[Any, Origin]) -> Any:
    made = kind(content)
    made.origins = origins
    return made


def sequence(kind: type, entries: list[tuple[Any, Origin]]) -> Any:
    """A list or tuple node from (item, origin) pairs."""
    return container(kind, [item for item, _ in entries], dict(enumerate(origin for _, origin in entries)))


def replaces(node: Node) -> bool:
    return bool(node.get(REPLACE) or node.get(MMCV_REPLACE))


def replacing(node: Node, origin: Origin) -> Node:
    """The node with `_replace_=True`."""
    return container(Node, {**node, REPLACE: True}, {**node.origins, REPLACE: origin})


def with_origins(items: Any) -> list[tuple[Any, Origin]]:
    return [(item, items.origins[index]) for index, item in enumerate(items)]


def entries(value: Any) -> Iterable[tuple[Any, Any]]:
    return value.items() if isinstance(value, dict) else enumerate(value)


def is_call(value: Any) -> bool:
    return type(value) is Node and TARGET in value


def is_text(value: Any, text: str) -> bool:
    # Not `==` alone: arrays and tensors compare element by element.
    return type(value) is str and value == text


def is_scalar(value: Any) -> bool:
    return type(value) in SCALARS or isinstance(value, (str, bytes, Number, os.PathLike))


def is_constant(value: Any) -> bool:
    """Whether nobody could tell this value from a copy of it."""
    if type(value) is tuple:
        return all(map(is_constant, value))
    return is_scalar(value) or isinstance(value, (type, range, FunctionType, BuiltinFunctionType, ModuleType))


def same(left: Any, right: Any) -> bool:
    """Equality that tells 1 from True, takes NaN as NaN, and compares other objects by identity."""
    if left is right:
        return True
    if type(left) is not type(right):
        return False
    if isinstance(left, dict):
        return left.keys() == right.keys() and all(same(item, right[key]) for key, item in left.items())
    if isinstance(left, (list, tuple)):
        return len(left) == len(right) and all(map(same, left, right))
    return is_constant(left) and bool(left == right or (left != left and right != right))


class Place:
    """A value, with the way to it from the root."""

    __slots__ = ("key", "parent", "source", "value")

    def __init__(self, value: Any, parent: Place | None = None, key: Any = None, source: Any = None) -> None:
        self.value, self.parent, self.key = value, parent, key
        self.source = source  # the container that a reference copied to here

    def child(self, key: Any) -> Place:
        return Place(self.value[key], self, key)

    def children(self) -> Iterator[Place]:
        if type(self.value) in CONTAINERS:
            for key, item in entries(self.value):
                yield Place(item, self, key)

    def holding(self, value: Any, source: Any = None) -> Place:
        return Place(value, self.parent, self.key, source)

    def lineage(self) -> Iterator[Place]:
        """This place, its parent, and so on to the root."""
        place: Place | None = self
        while place is not None:
            yield place
            place = place.parent

    @property
    def path(self) -> KeyPath:
        return () if self.parent is None else (*self.parent.path, self.key)

    @property
    def origin(self) -> Origin | None:
        if self.parent is None:
            return None
        origin: Origin = self.parent.value.origins[self.key]
        return origin


def walk(place: Place, seen: set[int] | None = None) -> Iterator[Place]:
    """Every place in document order, entering a shared container at its first use only."""
    seen = set() if seen is None else seen
    yield place
    if type(place.value) in CONTAINERS and id(place.value) not in seen:
        seen.add(id(place.value))
        for child in place.children():
            yield from walk(child, seen)


def parts_of(value: Any) -> Any:
    """What a container holds, with a method's receiver first."""
    return (value.get(SELF), *value.values()) if type(value) is Node else value


def calls_in(value: Any, seen: set[int] | None = None) -> Iterator[Node]:
    """Each call once, in the order of the keys, and after the calls among its arguments."""
    seen = set() if seen is None else seen
    if type(value) in CONTAINERS and id(value) not in seen:
        seen.add(id(value))
        for part in parts_of(value):
            if type(part) in CONTAINERS:
                yield from calls_in(part, seen)
        if is_call(value):
            yield value


def rebuilt(place: Place, convert: Callable[[Place], Any]) -> Any:
    """A container like the one at `place`, holding what `convert` makes of each child."""
    value = place.value
    items = [convert(child) for child in place.children()]
    content = zip(value, items, strict=True) if type(value) is Node else items
    return container(type(value), content, dict(value.origins))


def nested(path: KeyPath, value: Any, origin: Origin) -> Any:
    """The smallest child config that puts `value` at `path`."""
    for key in reversed(path):
        value = container(Node, {key: value}.items(), {key: origin})
    return value


_WORD = r"""[^.\[\]"']+"""
_STEP = re.compile(rf"""\.({_WORD})|\.?\[(?:({_WORD})|"([^"]*)"|'([^']*)')\]""")


def format_path(path: KeyPath) -> str:
    steps = (f".{key}" if re.fullmatch(_WORD, str(key)) else f"[{str(key)!r}]" for key in path)
    return "".join(steps).removeprefix(".")


def parse_path(text: str) -> tuple[str, ...] | None:
    """The steps of `a.b[0]["c.d"]`, or None if the text is no key path."""
    steps = list(_STEP.finditer("." + text))
    if sum(len(step[0]) for step in steps) != len(text) + 1:
        return None
    return tuple(step[step.lastindex or 0] for step in steps)
