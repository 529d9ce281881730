"""Laying a child's tree over its parents'."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from typing import Any

from . import limits
from .errors import ConfigError, nearest, too_deep
from .positional import align, deleted_positional, needs_signature
from .text import escape, is_key_reference, is_special, shared_path
from .tree import (
    APPEND,
    ARGS,
    BASE,
    CONTAINERS,
    COPY,
    DELETE,
    EDITS,
    MARKERS,
    MMCV_REPLACE,
    PARTIAL,
    PREPEND,
    REPLACE,
    SEQUENCES,
    TARGET,
    UNKNOWN,
    ListNode,
    Node,
    Origin,
    Place,
    Ready,
    container,
    format_path,
    is_call,
    is_constant,
    is_text,
    rebuilt,
    replacing,
    same,
    sequence,
    walk,
    with_origins,
)

_REPLACE_MARKERS = (REPLACE, MMCV_REPLACE)


class OpenGroup:
    """Stands in the tree for a dict with `_base_` until it is known which file goes there.

    A later child or an override may still choose another, so whatever is written over it waits.
    """

    def __init__(self, beneath: Any, turn: int) -> None:
        self.turn = turn  # that of the child which opened it, and so of the chosen file
        self.beneath = beneath  # what the parents hold at this key
        self.base: Place | None = None  # the latest `_base_`
        self.replaces = False
        self.edits: list[tuple[Merger, Place]] = []  # each with the merger of its file, which knows what that shares

    def filled(self, layers: list[Place], merger: Merger) -> Any:
        """The value once `layers`, the chosen file and its ancestors, lie beneath the edits."""
        value, steps = self.beneath, [*((merger.sibling(self.turn), layer) for layer in layers), *self.edits]
        for index, (each, child) in enumerate(steps):
            if index == 0 and self.replaces and type(child.value) is Node:
                child = child.holding(replacing(child.value, child.origin or UNKNOWN))
            value = each.merge(value, child)
            merger.take_over(each)
        return container(Node, (), {}) if not steps and (value is None or self.replaces) else value

    def close(self) -> None:
        self.beneath, self.base, self.edits = None, None, []


class OpenGroups(list[OpenGroup]):
    """Those of one load. What waits in them is merged out of turn, so it keeps the edits of calls made meanwhile."""

    def __init__(self) -> None:
        self.turns = itertools.count()
        self.call_edits: dict[int, list[tuple[Node, Merger, Place]]] = {}  # by the id of the call


class Merger:
    """Applies one child, which it never changes.

    A call is edited in place, so that all its uses change together. A plain container is copied first.
    """

    def __init__(
        self,
        target_of: Callable[[Place], Any] | None = None,
        kept: Iterable[Any] = (),
        groups: OpenGroups | None = None,
    ) -> None:
        self._groups = groups  # given while loading, to collect the groups that are opened
        self._turn = 0 if groups is None else next(groups.turns)
        self._target_of = target_of  # given once waiting is over, to say what a named target is
        self._adopted: dict[int, Any] = {id(value): value for value in kept}
        self._edited: dict[int, Place] = {}
        self._unshareable = 0  # references and groups met so far
        self.through_aliases: list[Place] = []  # edits of a `${shared:...}`, for the caller to pass on
        self.successors: dict[int, Any] = {}  # shared objects whose other uses must change too, by id
        self.has_positions = False  # whether it has met a call that is written out of the keys' order

    def sibling(self, turn: int) -> Merger:
        """A merger for another child of the same load."""
        merger = Merger(groups=self._groups)
        merger._turn = turn
        return merger

    def take_over(self, other: Merger) -> None:
        """Take on what `other` has left for its caller to do."""
        self.through_aliases += other.through_aliases
        self.successors |= other.successors
        self.has_positions |= other.has_positions
        other.through_aliases, other.successors = [], {}

    def merge(self, base: Any, child: Place) -> Any:
        """The value that results from writing `child` over `base`."""
        patch, kind = child.value, type(base)
        if type(patch) is not Node or patch.built or (self._target_of and patch.shared):
            return self.adopt(child)
        replaces = _replaces(patch)
        if kind is OpenGroup or BASE in patch:
            return self._into_group(base, child, replaces)
        if kind is Node and (not replaces or TARGET in base):
            merged = self._merge_nodes(base, child, replaces)
            if self._groups and TARGET in merged:
                self._keep_turns(merged, child, self._groups.call_edits.setdefault(id(merged), []))
            return merged
        if shared_path(base) is not None:
            self.through_aliases.append(child)
            return base
        if kind is Ready and base.origin:
            if not replaces:
                raise already_built(child, base)
            self.successors[id(base)] = self.adopt(child)
            return self.successors[id(base)]
        if not replaces and kind in SEQUENCES and patch and all(map(_edits_list, patch)):
            return self._edit_list(base, child)
        if not replaces and is_key_reference(base) and TARGET not in patch:
            return self._postpone(container(Node, [(COPY, base)], {COPY: child.origin or Origin("")}), child)
        return self.adopt(child)

    def _into_group(self, base: Any, child: Place, replaces: bool) -> OpenGroup:
        patch = child.value
        if self._groups is None:
            fix = "write it in a file, or pass the override key=@file to load_config."
            raise ConfigError.at(child.child(BASE), "files are read only while a config loads.", fix)
        if BASE in patch and id(patch) in self._adopted:
            return self._adopted[id(patch)]
        self._unshareable += 1
        group = base
        if type(base) is not OpenGroup:
            group = OpenGroup(base, self._turn)
            self._groups.append(group)
        if replaces:
            group.base, group.edits, group.replaces = None, [], BASE in patch
        if BASE in patch:
            group.base = child.child(BASE)
            if TARGET in patch:  # one call is one object
                self._adopted[id(patch)] = group
            beside = {key: value for key, value in patch.items() if key != BASE and key not in _REPLACE_MARKERS}
            child = child.holding(container(Node, beside, patch.origins))
        if child.value:
            group.edits.append((self, child))
        return group

    def _merge_nodes(self, base: Node, child: Place, replaces: bool) -> Node:
        patch = child.value
        if TARGET in base:
            self._refuse_conflict(self._edited.setdefault(id(base), child), child)
            base.recipe = None
        else:
            base = container(Node, base.items(), dict(base.origins))
        if replaces:
            for key in list(base):
                _delete(base, key, child.origin or base.origins[key])
        if EDITS in base:
            return self._postpone(base, child)
        edits = child
        if needs_signature(base, patch):
            named = isinstance(patch.get(TARGET, base.get(TARGET)), str)
            if named and self._target_of is None:
                return self._postpone(base, child)
            edits = align(base, child, self._target_of or (lambda place: place.value), self.merge)
        for field in edits.children():
            self._set(base, field)
        return self._unite(base, child) if TARGET in patch else base

    def _keep_turns(self, call: Node, child: Place, edits: list[tuple[Node, Merger, Place]]) -> None:
        """An edit that waited in a group lies beneath those that later children made at another use of the call."""
        for _, merger, later in sorted(edits, key=lambda edit: edit[1]._turn):
            if merger._turn > self._turn:
                patch = _to_repeat(later, child)
                merger._edited.pop(id(call), None)
                merger._merge_nodes(call, patch, _replaces(patch.value))
                self.take_over(merger)
        edits.append((call, self, child))

    def _set(self, node: Node, field: Place) -> None:
        key, origin = field.key, field.origin or UNKNOWN
        if key in _REPLACE_MARKERS:
            return
        _check_key(field, extends=False)
        if is_text(field.value, DELETE):
            if key not in node.origins:
                _refuse_slip(node, field)
            _delete(node, key, origin)
            return
        if key in node.origins:
            origin = Origin(origin.file, origin.line, (node.get(key, DELETE), node.origins[key]))
        node[key] = self.merge(node[key], field) if key in node else self.adopt(field)
        node.origins[key] = origin

    def _unite(self, merged: Node, child: Place) -> Node:
        """A call that the child uses twice stays one object, whatever each use lands on."""
        first: Node = self._adopted.setdefault(id(child.value), merged)
        if first is merged:
            return merged
        for key, value in merged.items():
            inherited_twice = key in first and key not in child.value
            if inherited_twice and not same(first[key], value):
                problem = f"this call is also used at another key, where it inherits another {key!r}."
                raise ConfigError.at(child, problem, f"set {key} in the call, or add _replace_=True.")
            first[key], first.origins[key] = value, merged.origins[key]
        first.shared = True
        self.successors[id(merged)] = first
        return first

    def _refuse_conflict(self, first: Place, second: Place) -> None:
        if first.value is second.value:
            return
        for key in first.value.keys() & second.value.keys():
            one, other = first.child(key), second.child(key)
            if type(one.value) is type(other.value) is Node:
                self._refuse_conflict(one, other)
            elif not same(one.value, other.value):
                problem = f"this and {format_path(one.path)} set one shared object to different values."
                fix = "edit it in one place; for two objects, write two calls in the parent."
                raise ConfigError.at(other, problem, fix, [("the other is at", one.origin)])

    def _postpone(self, base: Node, child: Place) -> Node:
        origin = child.origin or child.value.origins[next(iter(child.value))]
        waiting = with_origins(base[EDITS]) if EDITS in base else []
        base[EDITS] = sequence(ListNode, [*waiting, (self.adopt(child, as_edit=True), origin)])
        base.origins[EDITS] = origin
        return base

    def _edit_list(self, base: Any, child: Place) -> Any:
        items = dict(enumerate(with_origins(base)))
        added: dict[str, list[tuple[Any, Origin]]] = {PREPEND: [], APPEND: []}
        for field in child.children():
            if field.key in added:
                if type(field.value) not in SEQUENCES:
                    raise ConfigError.at(field, "takes a list of items.", f"write {field.key}=[...].")
                added[field.key] = with_origins(self.adopt(field))
                continue
            if not -len(base) <= int(field.key) < len(base):
                problem = f"the inherited list has {len(base)} items, so no index {field.key}."
                raise ConfigError.at(field, problem, "count from 0, or add items with _append_=[...].")
            index = int(field.key) % len(base)
            origin = child.value.origins[field.key]._replace(earlier=(base[index], base.origins[index]))
            if not is_text(field.value, DELETE):
                items[index] = self.merge(base[index], field), origin
            elif child.key == ARGS:
                raise deleted_positional(field)
            else:
                items.pop(index, None)
        return sequence(type(base), [*added[PREPEND], *items.values(), *added[APPEND]])

    def adopt(self, child: Place, as_edit: bool = False, depth: int = 0) -> Any:
        """A copy of a value that has nothing beneath it, with its markers spent unless it is `as_edit`."""
        value = child.value
        kind = type(value)
        if kind not in CONTAINERS:
            return value
        if kind is Node and (value.built or (self._target_of and value.shared)):
            return _as_value(value.built) if value.built else value
        if id(value) in self._adopted:
            known = self._adopted[id(value)]
            if is_call(known):
                known.shared = True
            return known
        if depth > limits.NESTING:
            raise too_deep(child.origin)
        if kind is Node and BASE in value:
            return self.merge(None, child)
        unshareable = self._unshareable
        made = self._copy(child, as_edit, depth)
        if value.original is not None:
            made.original = value.original
        if value.position:
            made.position, self.has_positions = value.position, True
        # A relative reference reads differently at each use, and a group is chosen at each: so these are not shared.
        if unshareable == self._unshareable or is_call(made):
            self._adopted[id(value)] = made
        return made

    def _copy(self, child: Place, as_edit: bool, depth: int) -> Any:
        value, kind = child.value, type(child.value)
        kept = Node(value if kind is Node else enumerate(value))
        for key, item in value.items() if kind is Node else enumerate(value):
            if key != TARGET and type(key) is str and key[-1:] == "_":
                _check_key(Place(item, child, key), extends=as_edit)
                if key in _REPLACE_MARKERS and not as_edit:
                    del kept[key]
                    continue
            if type(item) in CONTAINERS:
                kept[key] = self.adopt(Place(item, child, key), as_edit or key == EDITS, depth + 1)
            elif type(item) is str and "$" in item:
                self._unshareable += 1
            elif type(item) is str and item == DELETE and not as_edit:
                if child.key == ARGS:
                    raise deleted_positional(Place(item, child, key))
                del kept[key]
        if kind is not Node and len(kept) < len(value):  # the later items have moved up
            return sequence(kind, [(item, value.origins[key]) for key, item in kept.items()])
        made = kept if kind is Node else kind(kept.values())
        made.origins = value.origins.copy()
        return made


def with_successors(place: Place, successors: dict[int, Any], done: dict[int, Any]) -> Any:
    """The tree with every use of a superseded object pointing to its successor."""
    value = successors.get(id(place.value), place.value)
    if type(value) not in CONTAINERS:
        return value
    if id(value) not in done:
        made = rebuilt(place.holding(value), lambda child: with_successors(child, successors, done))
        if is_call(value):
            value.update(made)
        elif value.original is not None:
            made.original = value.original
        done[id(value)] = value if is_call(value) else made
    elif is_call(value):
        value.shared = True
    return done[id(value)]


def already_built(place: Place, ready: Ready) -> ConfigError:
    return ConfigError.at(
        place,
        "this object was built while its file loaded, so its arguments can no longer change.",
        "replace it with a call that has _replace_=True, or stop that line from needing the object.",
        related=[("it was built at", ready.origin)],
    )


def _replaces(patch: Node) -> bool:
    return bool(patch.get(REPLACE) or patch.get(MMCV_REPLACE))


def _to_repeat(later: Place, earlier: Place) -> Place:
    """A later edit, less its edits of lists: made twice, those would give another list."""
    kept = dict(later.value)
    for field in later.children():
        if any(type(part.value) is Node and any(map(_edits_list, part.value)) for part in walk(field)):
            if field.key in earlier.value or ARGS in earlier.value or _replaces(earlier.value):
                problem = "this edits a list of a shared call, which is also set through a group."
                raise ConfigError.at(field, problem, "write the whole list.", [("the other is at", earlier.origin)])
            del kept[field.key]
    return later.holding(container(Node, kept, later.value.origins))


def _as_value(built: Ready) -> Any:
    if type(built.value) is str:
        return escape(built.value)
    return built.value if is_constant(built.value) and type(built.value) is not tuple else built


def _delete(node: Node, key: Any, origin: Origin) -> None:
    if key in node:
        node.origins[key] = Origin(origin.file, origin.line, (node.pop(key), node.origins[key]))


def _refuse_slip(node: Node, field: Place) -> None:
    """Deleting what is not there is fine, as in a mixin, unless it looks like a slip for a key that is."""
    stem = str(field.key).rstrip("0123456789")
    written = field.parent.value if field.parent else ()
    others = [key for key in node if str(key).rstrip("0123456789") != stem and key not in written]
    if close := nearest(field.key, others, cutoff=0.88):
        raise ConfigError.at(field, "there is no such key to delete.", f"did you mean {close[0]!r}?")


def _edits_list(key: Any) -> bool:
    # JSON has only text keys.
    return type(key) is int or key in (APPEND, PREPEND) or (type(key) is str and key.removeprefix("-").isdecimal())


def _check_key(field: Place, extends: bool) -> None:
    key = field.key
    if type(key) is not str or key[:1] != "_":
        return
    if key in (APPEND, PREPEND) and not extends:
        raise ConfigError.at(field, "no parent has a list here to extend.", "check the key, or write the whole list.")
    if key == ARGS and type(field.value) not in CONTAINERS and type(field.value) is not str:
        raise ConfigError.at(field, "must be a list.", "write _args_: [...].")
    if key == PARTIAL and type(field.value) is str and not is_special(field.value):
        raise ConfigError.at(field, f"is the text {field.value!r}.", "write True or False.")
    if key not in MARKERS and key[-1] == "_" and (close := nearest(key, MARKERS, cutoff=0.8)):
        raise ConfigError.at(field, f"{key!r} is not a marker.", f"did you mean {close[0]!r}?")
