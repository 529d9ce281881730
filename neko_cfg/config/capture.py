"""From Python values to a tree: a snapshot that keeps sharing and remembers who wrote each item."""

from __future__ import annotations

import sys
from itertools import islice
from types import GeneratorType
from typing import Any

from . import limits
from .errors import ConfigError, too_deep
from .tree import ARGS, SCALARS, TARGET, ListNode, Node, Origin, TupleNode, container, entries, sequence

NODE_TYPE: dict[type, type] = {dict: Node, list: ListNode, tuple: TupleNode}
VIEWS: dict[type, Any] = {type({}.values()): dict.values, type({}.items()): dict.items, type({}.keys()): dict.keys}
ITERATORS = frozenset({GeneratorType, zip, enumerate})
_DEFAULT = object()


class Deferred:
    """What a variable of a config function holds in place of a call's result."""

    __slots__ = ("node",)

    def __init__(self, node: Node) -> None:
        self.node = node


class HasTree:
    """A value that is already part of a config."""

    __slots__ = ()

    def _as_tree(self) -> Any:
        raise NotImplementedError


class Capture:
    """Tables go by `id`, so each entry also holds its object, to keep that id from being used again."""

    def __init__(self) -> None:
        self.written: dict[int, tuple[Any, dict[Any, Origin]]] = {}  # made by config code: may hold deferred calls
        self.built: dict[int, Node] = {}  # objects built while loading, and the call behind each
        self.sources: dict[int, tuple[Any, Any]] = {}  # the container that each snapshot was taken of
        self._snapshots: dict[int, Any] = {}

    def own(self, value: Any, origins: dict[Any, Origin], default: Origin | None = None) -> Any:
        """Note who wrote a container's items; `default` stands for those that `origins` lacks."""
        if default:
            origins[_DEFAULT] = default
        self.written[id(value)] = value, origins
        return value

    def tree(self, value: Any, origin: Origin, depth: int = 0) -> Any:
        kind, identity = type(value), id(value)
        if isinstance(value, Deferred):
            return value.node
        if identity in self.built:
            return self.built[identity]
        if kind in NODE_TYPE:
            return self._snapshot(value, origin, depth)
        if identity in self.written:
            return self._replayable(value, origin)
        if isinstance(value, HasTree):
            return value._as_tree()
        if "omegaconf" in sys.modules and kind.__module__.startswith("omegaconf."):
            if not hasattr(value, "_get_node"):
                return value
            return self.tree(sys.modules["omegaconf"].OmegaConf.to_container(value, resolve=False), origin, depth)
        return value

    def _snapshot(self, value: Any, origin: Origin, depth: int) -> Any:
        if depth > limits.NESTING:
            raise too_deep(origin)
        record = self.written.get(id(value))
        known = record[1] if record else {}
        origin = known.get(_DEFAULT, origin)
        items, origins = {}, {}
        for key, item in entries(value):
            origins[key] = where = known.get(key, origin)
            items[key] = item if type(item) in SCALARS else self.tree(item, where, depth + 1)
        made = container(NODE_TYPE[type(value)], items if isinstance(value, dict) else items.values(), origins)
        earlier = self._snapshots.get(id(value))
        if earlier is not None and same_items(earlier, made):
            return earlier
        self._snapshots[id(value)], self.sources[id(made)] = made, (made, value)
        return made

    def _replayable(self, value: Any, origin: Origin) -> Any:
        """An iterator or a dict view as a call that makes it anew for each build."""
        content: Any
        if type(value) in VIEWS:
            target, content = VIEWS[type(value)], dict(value.mapping)
        elif type(value) in ITERATORS:
            target, content = iter, list(islice(value, limits.GENERATED_ITEMS + 1))
            if len(content) > limits.GENERATED_ITEMS:
                problem = f"a stored generator gives more than {limits.GENERATED_ITEMS:,} items."
                raise ConfigError(problem, origin=origin, fix="make it in a helper function, and call that.")
        else:
            return value
        arguments = sequence(ListNode, [(self.tree(content, origin), origin)])
        call: Node = container(Node, {TARGET: target, ARGS: arguments}, {TARGET: origin, ARGS: origin})
        self.built[id(value)] = call
        return call


def same_items(left: Any, right: Any) -> bool:
    """Whether two containers hold the very same objects under the same keys."""
    pairs = zip(entries(left), entries(right), strict=True)
    return len(left) == len(right) and all(one[0] == other[0] and one[1] is other[1] for one, other in pairs)
