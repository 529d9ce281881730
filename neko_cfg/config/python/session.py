"""One run of a config function, and building on the spot what it turns out to need."""

from __future__ import annotations

import sys
from contextvars import ContextVar
from types import CellType, FunctionType
from typing import Any, NoReturn

from ..calls import make_call
from ..capture import ITERATORS, NODE_TYPE, VIEWS, Capture, Deferred, same_items
from ..errors import ConfigError
from ..text import has_reference, unescape
from ..tree import (
    CONTAINERS,
    DELETE,
    PLAIN_TYPE,
    REQUIRED,
    SCALARS,
    SELF,
    TARGET,
    Node,
    Origin,
    Place,
    Ready,
    entries,
    is_constant,
    walk,
)

SESSION: ContextVar[Session] = ContextVar("session")


class Waiting(Deferred):
    """A deferred call. Unpacking it, in a nested target or in `dict(pairs)`, is one more way to need it."""

    __slots__ = ()

    def __iter__(self) -> Any:
        return iter(SESSION.get().need(self))


class Session(Capture):
    def __init__(self) -> None:
        super().__init__()
        self.readers: dict[int, list[Node]] = {}  # deferred attributes, methods and built-ins, by what they read
        self.escaped: dict[int, Any] = {}  # containers that plain Python has seen, and may have kept
        self.closures: dict[int, FunctionType] = {}
        self.closure_calls: list[tuple[Node, list[Any]]] = []

    def origins_of(self, value: Any) -> dict[Any, Origin] | None:
        """Who wrote a container's items, if only config code can reach it. Only then may it hold deferred calls."""
        record = self.written.get(id(value))
        return None if record is None or id(value) in self.escaped else record[1]

    def need(self, value: Any, strict: bool = True) -> Any:
        """The value itself, built if it is deferred. Unless `strict`, it may be a reference."""
        if type(value) is Waiting:
            return self.force(value.node)
        if strict:
            refuse_unresolved(value)
        return value

    def use(self, value: Any, strict: bool = True, seen: set[int] | None = None) -> Any:
        """The value with nothing deferred left in it. Lists and dicts change in place, to keep their identity."""
        kind = type(value)
        if kind is Waiting:
            return self.force(value.node)
        if kind is str and strict:
            refuse_unresolved(value)
        if kind in VIEWS and VIEWS[kind] is not dict.keys and id(value) in self.written:
            return VIEWS[kind](self.use(dict(value.mapping), strict))
        if kind in ITERATORS and id(value) in self.written:
            return (self.use(item, strict) for item in value)
        seen = set() if seen is None else seen
        if kind not in NODE_TYPE or id(value) in seen or id(value) in self.built:
            return value
        if kind is tuple:
            items = tuple(self.use(item, strict, seen) for item in value)
            return value if same_items(items, value) else items
        seen.add(id(value))
        self.escaped[id(value)] = value
        for key, item in entries(value):
            if type(item) is str or type(item) not in SCALARS:
                value[key] = self.use(item, strict, seen)
        return value

    def force(self, node: Node, may_change: bool = True) -> Any:
        """Build a call now. From here on the config holds the object, not its recipe."""
        if node.built is None and type(node.get(SELF)) is Node:
            self.force(node[SELF], may_change=node[TARGET] is not getattr)
        if node.built is None:
            result = make_call(Place(node), self._finished, _fail, {})
            node.built = Ready(result, running_line())
            if not is_constant(result) and id(result) not in self.written:
                self.built.setdefault(id(result), node)
            if type(node.get(SELF)) is Node and (callable(result) or not is_constant(result)):
                self.force(node[SELF])  # a method or a part of the object is a way to change it
        # What was read from the object earlier must not see what is about to be done to it.
        for reader in self.readers.pop(id(node), ()) if may_change else ():
            if not any(has_reference(place.value) for place in walk(Place(reader))):
                self.force(reader, may_change=False)
        return node.built.value

    def _finished(self, place: Place) -> Any:
        value, origin, key = place.value, place.origin, place.key
        if type(value) is str:
            refuse_unresolved(value, origin)
            if value == DELETE:
                fix = "move the '---' to a child config."
                raise ConfigError("'---' cannot delete from a call that has to run now.", origin=origin, fix=fix)
            return unescape(value)
        if type(value) not in CONTAINERS:
            return value
        if type(value) is Node and TARGET in value:
            return self.force(value, may_change=key != SELF)
        items = {part.key: self._finished(part) for part in place.children()}
        made = items if type(value) is Node else PLAIN_TYPE[type(value)](items.values())
        _, source = self.sources.get(id(value), (None, None))
        if source is None or not same_items(source, made):
            return made
        self.escaped[id(source)] = source
        return source

    def finish(self, result: Any, origin: Origin) -> Any:
        """The tree of the outermost function's result."""
        self._finish_closures()
        tree = self.tree(result, origin)
        for place in walk(Place(tree)) if self.closures else ():
            for content in cell_contents(place.value) if id(place.value) in self.closures else ():
                if has_reference(content):
                    problem = f"this function reads the reference {content!r}, which is plain text to it."
                    raise ConfigError.at(place, problem, "pass the value as an argument: partial(function, '${key}').")
        for snapshot, source in self.sources.values() if self.escaped else ():
            if id(source) in self.escaped:
                snapshot.original = source
        return tree

    def _finish_closures(self) -> None:
        """Closures outlive the load, so the variables that they read must hold real objects."""
        for node, contents in self.closure_calls:
            function = node[TARGET]
            if not same_items(contents, cell_contents(function)):  # rebound since the call was written
                cells = tuple(CellType() if content is _EMPTY else CellType(content) for content in contents)
                node[TARGET] = FunctionType(function.__code__, function.__globals__, None, function.__defaults__, cells)
                node[TARGET].__kwdefaults__ = function.__kwdefaults__
                self.closures[id(node[TARGET])] = node[TARGET]
        for function in list(self.closures.values()):
            for cell, content in zip(function.__closure__ or (), cell_contents(function), strict=True):
                if content is not _EMPTY:
                    cell.cell_contents = self.use(content, strict=False)


def _fail(place: Place, target: Any, error: Exception) -> NoReturn:
    error.add_note(f"The call is written at {place.value.origins[TARGET]}.")
    raise error


_EMPTY = object()


def cell_contents(function: FunctionType) -> list[Any]:
    # An empty cell equals only another empty one, and comparing with one never looks at the contents.
    return [_EMPTY if cell == CellType() else cell.cell_contents for cell in function.__closure__ or ()]


def refuse_unresolved(value: Any, origin: Origin | None = None) -> None:
    if has_reference(value):
        raise ConfigError(
            f"{value!r} is a reference, which has no value until all files are merged, but this line needs one now.",
            origin=running_line(),
            fix="for arithmetic use calc, as in '${calc:${batch} * 2}'; otherwise use a Python variable.",
            related=[("it is written at", origin)],
        )
    if type(value) is str and value == REQUIRED:
        fix = "only store it, or use a module variable that a child can set."
        raise ConfigError("'???' has no value yet, but this line needs one now.", origin=running_line(), fix=fix)


def is_config_frame(frame: Any) -> bool:
    names = (*frame.f_code.co_names, *frame.f_code.co_freevars)
    return "__neko_call__" in frame.f_globals or any(name.startswith("__neko_") for name in names)


def running_line() -> Origin | None:
    """The line of config code that is running."""
    frame: Any = sys._getframe()
    while frame is not None and not is_config_frame(frame):
        frame = frame.f_back
    return frame and Origin(frame.f_code.co_filename, frame.f_lineno)
