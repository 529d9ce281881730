"""The Python values that a function can read. Compiling freezes them, so they have to be watched.

The search starts at the function, and follows each attribute and global variable whose name occurs in the code that
it has met so far. So it finds all that the code may read, and little else.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import os
import random
import sys
import weakref
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from types import CellType, CodeType, FunctionType, GenericAlias, MemberDescriptorType, MethodType, ModuleType
from typing import Any, NamedTuple

import mindspore
import numpy as np
from mindspore import nn

from .tensors import assign

_ABSENT = object()
_INERT = (str, bytes, int, float, complex, type(None), np.generic, range, GenericAlias)
_LIBRARIES = {"mindspore", "numpy", *sys.stdlib_module_names}
_NOT_USERS = {*_LIBRARIES, "neko_cfg"}
_HOOK_TABLES = ("_forward_pre_hook", "_forward_hook", "_backward_pre_hook", "_backward_hook")
_CELL_TABLES = ("_cells", "_params", "_buffers", *_HOOK_TABLES)
_IMPLICIT = {"construct", "bprop", "training", "__call__", "__getitem__", "__getattr__", "__iter__", "__len__"}
_READ_ANY_NAME = {"getattr", "vars", "__dict__"}

Undo = Callable[[], Any]


class Watched(NamedTuple):
    label: str  # such as "MyNet.gain"
    read: Callable[[], Any]
    remember: Callable[[], Undo]  # gives a way back to the present value
    place: tuple[dict[str, Any], str] | None = None  # where a parameter could stand in for a number


class PythonState:
    """What `function` can read now. Entries whose labels are `ignored` are found, but not compared."""

    def __init__(self, function: Any, ignored: Any = ()) -> None:
        self.function, search = function, _Search(function)
        self.parameters, self.users_functions, self.iterators = search.parameters, search.functions, search.iterators
        self.partials, self.hooked_layers = search.partials, search.hooked_layers
        self.ignored = [one for one in search.watched.values() if one.place and one.label in ignored]
        self.ignored = [one for one in self.ignored if is_number(one.read())]
        self._watched = {key: one for key, one in search.watched.items() if one not in self.ignored}
        self._values = {key: one.read() for key, one in self._watched.items()}
        # Most tables of most cells are empty, and one look serves them all.
        empty = {key: table for key, table in search.containers.items() if not table}
        self._readers = [one.read for key, one in self._watched.items() if key not in empty]
        self._readers += [*search.sizes, functools.partial(any, list(empty.values()))]
        self._readers += [functools.partial(_reads_number, one) for one in self.ignored]
        self._readings = [read() for read in self._readers]

    def is_current(self) -> bool:
        """Quick enough for every step. It may say no though nothing that matters has changed."""
        return _equal([read() for read in self._readers], self._readings)

    def differences(self, earlier: PythonState) -> list[Watched]:
        now, then = self._values, earlier._values
        changed = [key for key in now if key not in then or not _equal([now[key]], [then[key]])]
        return [self._watched[key] for key in changed] + [earlier._watched[key] for key in then.keys() - now.keys()]

    @contextlib.contextmanager
    def put_back(self) -> Iterator[None]:
        """Undo what the block does to the watched values."""
        before = [(one, one.read(), one.remember()) for one in (*self._watched.values(), *self.ignored)]
        try:
            yield
        finally:
            for one, value, undo in before:
                if not _equal([one.read()], [value]):
                    undo()


def is_number(value: Any) -> bool:
    return isinstance(value, (int, float, np.floating)) and not isinstance(value, bool)


def _reads_number(watched: Watched) -> bool:
    return is_number(watched.read())


def _equal(left: list[Any], right: list[Any]) -> bool:
    """Lists compare their items by identity first, so two arrays meet here only if one has replaced the other."""
    try:
        return left == right
    except (ValueError, TypeError, RuntimeError):
        return False


def calls_libraries(function: FunctionType) -> bool:
    """Whether it names anything of Python's or NumPy's that could know the time, a file or fresh entropy."""
    names = set(_names_in(function.__code__))
    named = [function.__globals__[name] for name in names & function.__globals__.keys()]
    homes = {
        _package(one.__name__ if isinstance(one, ModuleType) else getattr(one, "__module__", "os"))
        for one in named
        if not isinstance(one, _INERT)
    }
    return "open" in names or not homes.isdisjoint(_LIBRARIES - {"mindspore", "math"})


def users_names(frame: Any) -> tuple[str, ...]:
    """The attributes and variables that a frame's code names, unless that is a library's or our own."""
    is_evaluated = frame.f_code.co_filename == "<string>"  # as MindSpore runs an expression of the user's
    return frame.f_code.co_names if is_evaluated or is_users(frame) else ()


def is_users(frame: Any) -> bool:
    return _package(frame.f_globals.get("__name__")) not in _NOT_USERS


def _package(module: str | None) -> str:
    """The config engine counts as a library: a config that `construct` reads does not change during a run."""
    return "builtins" if str(module).startswith(("neko_cfg.config", "neko_cfg.runs")) else str(module).partition(".")[0]


class _Search:
    def __init__(self, function: Any) -> None:
        self.watched: dict[Any, Watched] = {}
        self.sizes: list[Callable[[], int]] = []  # of the user's objects, which may gain an attribute
        self.containers: dict[int, Any] = {}
        self.parameters: list[Any] = []
        self.functions: list[FunctionType] = []
        self.iterators: list[str] = []
        self.hooked_layers: list[str] = []
        self.partials: list[functools.partial[Any]] = []
        self._names, self._seen = set(_IMPLICIT), dict[int, Any]()
        self._tables: list[tuple[Any, str]] = []
        self._waiting: list[tuple[Any, str]] = [(function, "")]
        known = -1
        while self._waiting or known != len(self._names):  # new code may name more attributes of old objects
            while self._waiting:
                self._visit(*self._waiting.pop())
            known = len(self._names)
            for owner, label in self._tables:
                self._follow_names(owner, label)

    def _visit(self, value: Any, label: str) -> None:
        if type(value) in weakref.ProxyTypes or isinstance(value, _INERT) or id(value) in self._seen:
            return
        self._seen[id(value)] = value
        inner: Any = ()
        if isinstance(value, mindspore.Parameter):
            self.parameters.append(value)
        elif watched := _changes_in_place(value, label):
            self.watched[id(value)] = watched
            if isinstance(value, (dict, list, deque)):
                self.containers[id(value)] = value
                inner = value.values() if isinstance(value, dict) else value
        elif isinstance(value, (tuple, frozenset)):
            inner = value
        elif isinstance(value, FunctionType):
            self._read_code(value)
        elif isinstance(value, (MethodType, property, staticmethod, classmethod, functools.partial)):
            inner = [
                getattr(value, name, None) for name in ("__func__", "__self__", "fget", "func", "args", "keywords")
            ]
            self.partials += [value] if isinstance(value, functools.partial) else []
        elif isinstance(value, Iterator):
            self.iterators.append(label)
        else:
            self._open(value)
        self._waiting += [(item, label) for item in inner]

    def _open(self, owner: Any) -> None:
        """Note a module, a class or an object, to follow those of its attributes that the code names."""
        kind = type(owner)
        if isinstance(owner, ModuleType):
            if _package(owner.__name__) not in _LIBRARIES:
                self._tables.append((owner, owner.__name__))
        elif isinstance(owner, type):
            self._waiting += [(base, "") for base in owner.__bases__]
            if _package(owner.__module__) not in _LIBRARIES or (issubclass(owner, nn.Cell) and owner is not nn.Cell):
                self._tables.append((owner, owner.__name__))
        elif isinstance(owner, nn.Cell) or _package(kind.__module__) != "mindspore":
            self._tables.append((owner, kind.__name__))
            self._waiting.append((kind, ""))
            if isinstance(owner, nn.Cell):
                self._waiting += [(getattr(owner, name), f"a part of {kind.__name__}") for name in _CELL_TABLES]
                self.hooked_layers += [kind.__name__] * any(getattr(owner, name) for name in _HOOK_TABLES)
            if hasattr(owner, "__dict__") and _package(kind.__module__) not in ("mindspore", "neko_cfg"):
                self.sizes.append(vars(owner).__len__)

    def _follow_names(self, owner: Any, label: str) -> None:
        table = getattr(owner, "__dict__", {})
        names = table.keys() & self._names
        if self._names & _READ_ANY_NAME and not isinstance(owner, (type, ModuleType)):
            names |= {name for name in table if name[0] != "_" and _package(type(owner).__module__) != "mindspore"}
        for name in names - {"__init__", "__class__"}:  # what built the network is not run again
            if name in _CELL_TABLES or (isinstance(owner, type) and _package(owner.__module__) in _NOT_USERS):
                self._visit(table[name], f"{label}.{name}")  # nothing replaces these
            else:
                self._watch_entry(table, name, f"{label}.{name}", owner)
        for name in self._names if hasattr(type(owner), "__slots__") else ():
            if isinstance(getattr(type(owner), name, None), MemberDescriptorType):
                self._watch_attribute(owner, name, f"{label}.{name}")

    def _watch_entry(self, table: Any, name: str, label: str, owner: Any = None) -> None:
        if (id(table if owner is None else owner), name) not in self.watched:
            read = functools.partial(table.get, name, _ABSENT)
            write = functools.partial(setattr, owner) if isinstance(owner, type) else table.__setitem__
            place = (table, name) if owner is None or isinstance(owner, nn.Cell) else None
            watched = Watched(label, read, lambda: functools.partial(write, name, read()), place)
            self.watched[id(table if owner is None else owner), name] = watched
            self._waiting.append((read(), label))

    def _watch_attribute(self, owner: Any, name: str, label: str) -> None:
        if (id(owner), name) not in self.watched:
            read = functools.partial(getattr, owner, name, _ABSENT)
            self.watched[id(owner), name] = Watched(
                label, read, lambda: functools.partial(setattr, owner, name, read())
            )
            self._waiting.append((read(), label))

    def _read_code(self, function: FunctionType) -> None:
        package, names = _package(function.__globals__.get("__name__")), set(_names_in(function.__code__))
        self._waiting.append((getattr(function, "__wrapped__", None), ""))
        if package in _NOT_USERS:
            self._names |= names - _READ_ANY_NAME
        else:
            self._names |= names
            self.functions.append(function)
            self._waiting += [(os.environ._data, "os.environ")] if names & {"environ", "getenv"} else []  # type: ignore[attr-defined]
        if package in _LIBRARIES:  # such as `mindspore.grad`, which may hold a function of the user's
            held = (cell.cell_contents for cell in function.__closure__ or () if cell != CellType())
            self._waiting += [(one, "") for one in held if isinstance(one, (FunctionType, MethodType, nn.Cell))]
            return
        for name in names & function.__globals__.keys():
            if package == "neko_cfg":
                self._waiting.append((function.__globals__[name], name))
            else:
                self._watch_entry(function.__globals__, name, name)
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            self._watch_attribute(cell, "cell_contents", name)
        self._waiting += [(function.__defaults__, function.__name__), (function.__kwdefaults__, function.__name__)]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _changes_in_place(value: Any, label: str) -> Watched | None:
    """How to watch a value that can change while it stays the same object."""
    bound = functools.partial
    if isinstance(value, mindspore.Tensor):
        return Watched(label, bound(_writes_to, value), lambda: bound(assign, value, value.asnumpy().copy()))
    if isinstance(value, np.ndarray):
        return Watched(label, bound(_digest, value), lambda: bound(np.copyto, value, value.copy()))
    if isinstance(value, (dict, list, set, deque)):
        content = value.items() if isinstance(value, dict) else value
        return Watched(label, bound(tuple, content), lambda: bound(_refill, value, copy.copy(value)))
    if isinstance(value, np.random.Generator):
        source = value.bit_generator
        return Watched(label, lambda: repr(source.state), lambda: bound(setattr, source, "state", source.state))
    if isinstance(value, np.random.RandomState):
        return Watched(label, bound(numpy_state, value), lambda: bound(value.set_state, value.get_state()))
    if isinstance(value, random.Random) and not isinstance(value, random.SystemRandom):
        return Watched(label, value.getstate, lambda: bound(value.setstate, value.getstate()))
    return None


def _writes_to(tensor: Any) -> Any:
    return tensor._version, tensor.data_ptr()


def _digest(array: Any) -> Any:
    return array.shape, zlib.crc32(array.tobytes())


def _refill(container: Any, content: Any) -> None:
    container.clear()
    (container.update if isinstance(container, (dict, set)) else container.extend)(content)


def numpy_state(generator: Any) -> Any:
    state = generator.get_state()
    return state[1].tobytes(), state[2:]


def generator_states() -> Any:
    """Of the global generators of Python and NumPy."""
    return random.getstate(), numpy_state(np.random)
