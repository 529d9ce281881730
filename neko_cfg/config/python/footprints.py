"""A footprint: the state that a call reads and the state that it changes, found by reading source and running nothing.

A piece of state has a key. An object's is its id, or that of the call which gives it. A variable's is a pair: the id
of what holds it, and its name. A file's is a pair of `FILE` and its path.
"""

from __future__ import annotations

import builtins
import functools
import os
from collections.abc import Callable, Iterable, Iterator
from numbers import Number
from pathlib import PurePath
from types import BuiltinMethodType, CellType, CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

from ..capture import Capture, Deferred
from ..targets import is_method_name
from ..tree import ARGS, CONTAINERS, MARKERS, PARTIAL, SELF, TARGET, Node, calls_in, entries, is_call, is_constant
from .bodies import CHANGING_METHODS, Body, Trail
from .namespaces import Rewritten
from .sources import (
    DRAWING_METHODS,
    FILE_WRITERS,
    changes_first_argument,
    is_known_writer,
    is_own_function,
    is_source,
    names_in,
    own_functions,
)

Key = int | tuple[int, str]
Arguments = dict[Any, Any]  # by position or by keyword; the keyword "" stands for any parameter
Scope = dict[str, tuple[Any, Key | None]]  # each variable's value and, unless it is local, its key

CLOSURE = 0  # holds the variables of enclosing functions, which the config function may read at any line
FILE = 1
_ANYTHING = object()
_STARRED = 0x04 | 0x08  # inspect.CO_VARARGS and CO_VARKEYWORDS


class Footprint:
    def __init__(self, capture: Capture, body_of: Callable[[CodeType], Body]) -> None:
        self.reads: set[Key] = set()
        self.changes: set[Key] = set()
        self._capture, self._body_of = capture, body_of
        self._entered: set[Any] = set()
        self.writes_files = False
        self._texts: list[Any] = []  # the values that it is given or reads, any of which may be a path

    def of_call(self, call: Node) -> Footprint:
        target, arguments = call[TARGET], _arguments(call)
        if call.get(PARTIAL):
            return self
        if SELF in call:
            self.reads |= self.keys(call[SELF])
            if is_method_name(target):
                self._call_method(call[SELF], target[1:], arguments)
            elif target is getattr:
                for kind in _classes(call[SELF]):
                    getter = getattr(getattr(kind, str(arguments.get(0)), None), "fget", None)
                    self._enter(getter if is_own_function(getter) else None, {0: call[SELF]})
        else:
            self._call(target, arguments)
        # One's own constructor may only keep what it is given. Its source has said what it reads.
        if not (isinstance(target, type) and own_functions(target)):
            self.reads.update(*map(self.keys, arguments.values()))
        if not _only_handles_text(target):
            self._note_files([*self._texts, *arguments.values(), call.get(SELF)])
        return self

    def _note_files(self, values: list[Any]) -> None:
        """It may read each path that it has, and the folders above. If it writes files at all, it may write those."""
        for value in values:
            value = value.built.value if is_call(value) and value.built else value
            if is_call(value) and (_gives_constant(value) or value[TARGET] is os.path.join):
                keys: list[Key] = [(FILE, str(id(value)))]  # a path that still waits
            elif isinstance(value, (str, PurePath)) and value:
                keys = [(FILE, str(path)) for path in (PurePath(value), *PurePath(value).parents[:-1])]
            else:
                continue
            self.reads.update(keys)
            self.changes.update(keys[:1] if self.writes_files else ())

    def of_any_call(self, target: Any) -> Footprint:
        """That of a call whose arguments are not known yet."""
        self._call(target, {"": _ANYTHING})
        return self

    def of_locals(self, frame: FrameType) -> Footprint:
        """What the variables of a running config function hold."""
        self.reads.update(*map(self._held, frame.f_locals.values()))
        return self

    def of_config_code(self, frame: FrameType) -> Footprint:
        """What its lines, and those of the config functions that it calls, name outside it."""
        waiting = [(frame.f_code, frame.f_globals)]
        for code, variables in waiting:
            for trail in self._body_of(code).reads:
                value, keys = self._follow(trail, {}, variables)
                self.reads |= keys
                if isinstance(value, Rewritten) and id(value) not in self._entered:
                    self._entered.add(id(value))
                    waiting.append((vars(value)["body"].__code__, vars(value)["body"].__globals__))
        return self

    def keys(self, value: Any) -> set[Key]:
        """Those of a value and of the calls in it. Draws on a source are kept in order elsewhere."""
        value = value.node if isinstance(value, Deferred) else self._capture.built.get(id(value), value)
        if type(value) not in CONTAINERS:
            return set() if is_constant(value) or is_source(value) else {id(value)}
        found: set[Key] = {id(call) for call in calls_in(value) if not _gives_constant(call)}
        for call in calls_in(value):
            found.update(*(self.keys(part) for part in call.values() if type(part) not in CONTAINERS))
        return found

    def _held(self, value: Any, depth: int = 2) -> set[Key]:
        if type(value) in (list, tuple, dict) and depth:
            return {id(value)}.union(*(self._held(item, depth - 1) for _, item in entries(value)))
        return set() if isinstance(value, Deferred) else self.keys(value)

    def _change(self, value: Any) -> None:
        _, written = self._capture.sources.get(id(value), (None, None))  # a call holds a snapshot of a list or dict
        self.changes |= self.keys(value) | ({id(written)} if written is not None else set())

    def _call(self, target: Any, arguments: Arguments) -> None:
        self.writes_files |= is_known_writer(target)
        if type(target) in (MethodType, BuiltinMethodType) and not isinstance(target.__self__, ModuleType):
            self.reads |= self.keys(target.__self__)
            self._texts.append(target.__self__)
            self._call_method(target.__self__, target.__name__, arguments)
        elif type(target) is functools.partial:
            self._call(target.func, _joined(dict(enumerate(target.args)) | target.keywords, arguments))
        elif is_call(target) and target.get(PARTIAL):
            self.reads |= self.keys(target)
            self._call(target[TARGET], _joined(_arguments(target), arguments))
        elif changes_first_argument(target):
            self._change(arguments.get(0, arguments.get("")))
        elif target is os.getenv:
            self.reads.add(id(os.environ))
        elif isinstance(target, (type, FunctionType)):
            for function in own_functions(target):
                self._enter(function, _joined({0: None}, arguments) if isinstance(target, type) else arguments)
        elif is_call(target) or callable(target):
            self.reads |= self.keys(target)
            self._call_method(target, "__call__", arguments)

    def _call_method(self, receiver: Any, name: str, arguments: Arguments) -> None:
        found = (getattr(kind, name, None) for kind in _classes(receiver))
        self.writes_files |= name in FILE_WRITERS
        methods = [method for method in found if type(method) in (FunctionType, MethodType)]
        for method in methods:
            owner = getattr(method, "__self__", receiver)  # a class method has its own
            self._enter(getattr(method, "__func__", method), _joined({0: owner}, arguments))
        if receiver is _ANYTHING or (name in CHANGING_METHODS and not any(map(is_own_function, methods))):
            self._change(receiver)

    def _enter(self, function: Any, arguments: Arguments) -> None:
        visit = (function, *map(id, arguments.values()))
        if type(function) is not FunctionType or visit in self._entered:
            return
        self._entered.add(visit)
        body = self._body_of(function.__code__)
        scope = _scope(function, arguments, body)
        variables = function.__globals__ if is_own_function(function) else {}  # a library's are caches and settings

        def follow(trail: Trail) -> tuple[Any, set[Key]]:
            return self._follow(trail, scope, variables)

        for name, trail in body.aliases.items():
            if name in function.__code__.co_varnames and scope[name][0] is None:
                scope[name] = follow(trail)[0], None
        for value, keys in map(follow, body.reads):
            self.reads |= keys
            self._texts += [value] if variables else []
        self.writes_files |= body.writes_files and bool(variables)
        for trail in body.changes:
            self.changes |= follow(trail)[1]
            self._change(follow(trail[:-1])[0])
        if "super" in function.__code__.co_names and (receiver := arguments.get(0)) is not None:
            for kind in _classes(receiver):
                overridden = (vars(base).get(function.__name__) for base in kind.__mro__)
                for method in filter(is_own_function, overridden):
                    self._enter(method, arguments)
        for callee, trails in body.calls:
            given = {key: follow(trail)[0] for key, trail in trails.items()}
            receiver, _ = follow(callee[:-1])
            if receiver is None or isinstance(receiver, (ModuleType, type)):
                self._call(follow(callee)[0], given)
                continue
            self._call_method(receiver, callee[-1], given)
            is_draw = callee[-1] in DRAWING_METHODS and bool(variables)
            if len(callee) > 2 and (is_draw or callee[-1] in CHANGING_METHODS):  # of a part, whose class is unknown
                self.changes |= follow(callee[:-1])[1]

    def _follow(self, trail: Trail, scope: Scope, variables: dict[str, Any]) -> tuple[Any, set[Key]]:
        """The last value on a trail that is known without running anything, and the keys on the way."""
        if not trail:
            return None, set()
        name, *attributes = trail
        outer = (variables[name], (id(variables), name)) if name in variables else (vars(builtins).get(name), None)
        value, key = scope.get(name, outer)
        keys = self.keys(value) | ({key} if key else set())
        for attribute in attributes:
            if isinstance(value, (ModuleType, type)):
                keys = {variable_key(value, attribute)}
                value = vars(value).get(attribute) if isinstance(value, ModuleType) else getattr(value, attribute, None)
            elif type(value) not in CONTAINERS and attribute in getattr(value, "__dict__", ()):
                value = vars(value)[attribute]
            else:
                break
            keys |= self.keys(value)
        return value, keys


def is_file_key(key: Key) -> bool:
    return type(key) is tuple and key[0] == FILE


def variable_key(owner: Any, name: str) -> Key:
    return id(vars(owner) if isinstance(owner, ModuleType) else owner), name


def _arguments(call: Node) -> Arguments:
    positional = enumerate(call[ARGS]) if type(call.get(ARGS)) in CONTAINERS else ()
    return dict(positional) | {key: value for key, value in call.items() if key not in MARKERS}


def _joined(first: Arguments, rest: Arguments) -> Arguments:
    taken = sum(type(key) is int for key in first)
    return first | {key + taken if type(key) is int else key: value for key, value in rest.items()}


def _scope(function: FunctionType, arguments: Arguments, body: Body) -> Scope:
    code = function.__code__
    names = code.co_varnames
    defaults = dict(zip(names[: code.co_argcount][::-1], (function.__defaults__ or ())[::-1], strict=False))
    given = defaults | {names[key] if key in range(code.co_argcount) else key: item for key, item in arguments.items()}
    count = code.co_argcount + code.co_kwonlyargcount
    others = [item for key, item in given.items() if key not in names[:count] and not is_constant(item)]
    scope: Scope = dict.fromkeys((*names, *code.co_cellvars), (None, None))
    for name in names[:count]:
        scope[name] = given.get(name, arguments.get("")), None
    for name in names[count : count + (code.co_flags & _STARRED).bit_count()]:  # each gets all other arguments
        scope[name] = others[0] if len(others) == 1 else Node(enumerate(others)), None
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        content = None if cell == CellType() else cell.cell_contents
        scope[name] = content.node if isinstance(content, Deferred) else content, None
    scope |= {name: (scope[name][0], (CLOSURE, name)) for name in code.co_freevars if (name,) in body.changes}
    return scope


def _only_handles_text(target: Any) -> bool:
    """Whether it opens no file whatever path it gets, as `os.path.basename`, `Path` and the methods of a text do."""
    if is_method_name(target):
        return hasattr(str, target[1:]) or hasattr(PurePath, target[1:])
    is_path = isinstance(target, type) and issubclass(target, PurePath)
    is_textual = getattr(target, "__module__", None) in ("builtins", "ntpath", "posixpath") and target is not open
    return is_path or is_textual or type(getattr(target, "__self__", None)) is str


def _gives_constant(call: Node) -> bool:
    if call.built:
        return is_constant(call.built.value)
    return isinstance(call[TARGET], type) and issubclass(call[TARGET], (str, bytes, Number, os.PathLike, range))


def _classes(value: Any) -> Iterable[type]:
    """An object's class or, for a call that still waits, the classes that its result or a part of that may have."""
    if type(value) not in CONTAINERS:
        return [value if isinstance(value, type) else type(value)]
    return [type(value.built.value)] if is_call(value) and value.built else dict.fromkeys(_named_classes(value))


def _named_classes(waiting: Any) -> Iterator[type]:
    for call in calls_in(waiting):
        named = [type(call.built.value) if call.built else call[TARGET]]
        for function in own_functions(call[TARGET]):
            named += map(function.__globals__.get, names_in(function.__code__))
        yield from (kind for kind in named if isinstance(kind, type))
