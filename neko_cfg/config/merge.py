"""Laying a child's tree over its parents'."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from . import limits
from .errors import ConfigError, too_deep
from .list_edits import edited_list, edits_list
from .merge_mistakes import already_built, check_marker, deleted_positional, refuse_conflict, refuse_slip
from .open_groups import Edit, OpenGroup, OpenGroups
from .text import escape, is_key_reference, shared_path
from .tree import (
    ARGS,
    BASE,
    CONTAINERS,
    COPY,
    DELETE,
    EDITS,
    MARKERS,
    REPLACE_MARKERS,
    SEQUENCES,
    TARGET,
    UNKNOWN,
    ListNode,
    Node,
    Origin,
    Place,
    Ready,
    container,
    is_call,
    is_constant,
    is_text,
    replaces,
    same,
    sequence,
    with_origins,
)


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
        self.turn = 0 if groups is None else next(groups.turns)
        self._target_of = target_of  # given once waiting is over, to say what a named target is
        self._adopted: dict[int, Any] = {id(value): value for value in kept}  # the copy of each of the child's, by id
        self._edited: dict[int, Place] = {}  # by the id of a call, this child's first edit of it
        self._unshareable = 0  # references and groups met so far
        self.through_aliases: list[Place] = []  # edits of a `${shared:...}`, for the caller to pass on
        self.successors: dict[int, Any] = {}  # shared objects whose other uses must change too, by id
        self.has_positions = False  # whether it has met a call that is written out of the keys' order

    def sibling(self, turn: int) -> Merger:
        """A merger for another child of the same load."""
        merger = Merger(groups=self._groups)
        merger.turn = turn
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
        inherits = not replaces(patch)
        if kind is OpenGroup or BASE in patch:
            return self._into_group(base, child)
        if kind is Node and (inherits or TARGET in base):
            merged = self._merge_nodes(base, child, inherits)
            if self._groups and TARGET in merged:
                self._groups.keep_turns(merged, Edit(self, child))
            return merged
        if shared_path(base) is not None:
            self.through_aliases.append(child)
            return base
        if kind is Ready and base.origin:
            if inherits:
                raise already_built(child, base)
            self.successors[id(base)] = self.adopt(child)
            return self.successors[id(base)]
        if inherits and kind in SEQUENCES and patch and all(map(edits_list, patch)):
            return edited_list(base, child, self.merge)
        if inherits and is_key_reference(base) and TARGET not in patch:
            return self._postpone(container(Node, [(COPY, base)], {COPY: child.origin or Origin("")}), child)
        return self.adopt(child)

    def edit_again(self, call: Node, child: Place) -> None:
        """Repeat an edit, over an earlier child's that was made only since."""
        self._edited.pop(id(call), None)
        self._merge_nodes(call, child, not replaces(child.value))

    def _into_group(self, base: Any, child: Place) -> OpenGroup:
        patch = child.value
        if self._groups is None:
            fix = "write it in a file, or pass the override key=@file to load_config."
            raise ConfigError.at(child.child(BASE), "files are read only while a config loads.", fix)
        if BASE in patch and id(patch) in self._adopted:
            return self._adopted[id(patch)]
        self._unshareable += 1
        group = base
        if type(base) is not OpenGroup:
            group = OpenGroup(base, self.turn)
            self._groups.append(group)
        if BASE in patch and TARGET in patch:  # one call is one object
            self._adopted[id(patch)] = group
        group.write(child, self)
        return group

    def _merge_nodes(self, base: Node, child: Place, inherits: bool) -> Node:
        patch = child.value
        if TARGET in base:
            refuse_conflict(self._edited.setdefault(id(base), child), child)
            base.recipe = None
        else:
            base = container(Node, base.items(), dict(base.origins))
        if not inherits:
            for key in list(base):
                _delete(base, key, child.origin or base.origins[key])
        if EDITS in base:
            return self._postpone(base, child)
        edits = child
        if _needs_signature(base, patch):
            is_named = isinstance(patch.get(TARGET, base.get(TARGET)), str)
            if is_named and self._target_of is None:  # its signature needs an import
                return self._postpone(base, child)
            from .positional import align  # few children meet a positional argument

            edits = align(base, child, self._target_of or (lambda place: place.value), self.merge)
        for field in edits.children():
            self._set(base, field)
        return self._unite(base, child) if TARGET in patch else base

    def _set(self, node: Node, field: Place) -> None:
        key, origin = field.key, field.origin or UNKNOWN
        if key in REPLACE_MARKERS:
            return
        check_marker(field, extends=False)
        if is_text(field.value, DELETE):
            if key not in node.origins:
                refuse_slip(node, field)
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

    def _postpone(self, base: Node, child: Place) -> Node:
        """Keep an edit under `_edits_`, for the resolver to make once it knows the reference or the target."""
        origin = child.origin or child.value.origins[next(iter(child.value))]
        waiting = with_origins(base[EDITS]) if EDITS in base else []
        base[EDITS] = sequence(ListNode, [*waiting, (self.adopt(child, as_edit=True), origin)])
        base.origins[EDITS] = origin
        return base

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
                check_marker(Place(item, child, key), extends=as_edit)
                if key in REPLACE_MARKERS and not as_edit:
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


def _needs_signature(base: Node, patch: Node) -> bool:
    """Whether one side's positional arguments could be the same parameters as the other side's arguments."""
    if type(patch.get(ARGS)) in SEQUENCES:
        return any(key == ARGS or key not in MARKERS for key in base)
    if ARGS in patch or type(base.get(ARGS)) not in SEQUENCES:
        return False
    is_retargeted = TARGET in patch and patch[TARGET] is not base.get(TARGET)
    return is_retargeted or any(key not in MARKERS and key not in base for key in patch)


def _as_value(built: Ready) -> Any:
    if type(built.value) is str:
        return escape(built.value)
    return built.value if is_constant(built.value) and type(built.value) is not tuple else built


def _delete(node: Node, key: Any, origin: Origin) -> None:
    if key in node:
        node.origins[key] = Origin(origin.file, origin.line, (node.pop(key), node.origins[key]))
