"""Which module variables a top-level statement reads and changes. Where in doubt, it does."""

from __future__ import annotations

import ast
import os
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

from ..module_settings import Variable
from ..tree import Origin, is_constant
from .effects import Reporting
from .namespaces import MODULE, SET_VARIABLE, ConfigModule, PackageStandIn, Rewritten
from .sources import is_source, names_in

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_CHANGING_METHODS = ("pop", "popitem", "setdefault")


class Statement:
    """One that has run in `module`. `modules` are all the config modules of its load."""

    def __init__(self, syntax: ast.stmt, module: ModuleType, modules: list[ModuleType]) -> None:
        self.syntax, self.module = syntax, module
        self.origin = Origin(str(module.__file__), syntax.lineno)
        self.reads: set[Variable] = set()
        self.binds: set[Variable] = set()
        self.mutates: set[Variable] = set()
        self.changes_library = False  # it adds to a list, say, which redoing the statement would not take back
        self._modules = modules
        parts = list(_run_at_once(syntax))
        self.attributes = {part.attr for part in parts if type(part) is ast.Attribute}
        makes_calls = any(type(part) is ast.Call or getattr(part, "decorator_list", None) for part in parts)
        for part in parts:
            self._note(part, makes_calls)

    @property
    def changes(self) -> set[Variable]:
        return self.binds | self.mutates

    def _note(self, part: ast.AST, makes_calls: bool) -> None:
        match part:
            case ast.Name(ctx=ast.Load()) | ast.Attribute(ctx=ast.Load()) if variable := self._variable(part):
                reached = {variable} | (reached_from(_value(variable)) if makes_calls else set())
                self.reads |= reached
                self.mutates |= {found for found in reached if makes_calls and is_source(_value(found))}
            case ast.Attribute(ctx=ast.Load()) if owner := self._variable(part.value):
                self.reads |= {(held, part.attr) for held in [_value(owner)] if isinstance(held, ModuleType)}
            case ast.Name(ctx=ast.Store() | ast.Del()):
                self.binds.add((self.module, part.id))
            case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                if not self._variable(part):  # else the other module follows it up itself
                    self._mutation(part.value)
            case ast.AugAssign(target=ast.Name() | ast.Attribute() as target) if variable := self._variable(target):
                self.reads.add(variable)
                self.mutates |= set() if is_constant(_value(variable)) else {variable}
            case ast.Expr(value=ast.Call(func=function)):
                self._effect(function)
            case ast.Call(func=ast.Attribute(value=receiver, attr=method)) if method in _CHANGING_METHODS:
                self._mutation(receiver)
            case ast.Import() | ast.ImportFrom():
                for alias in part.names:
                    self.binds.add((self.module, alias.asname or alias.name.partition(".")[0]))
                    self.reads |= {(source, alias.name) for source in imported_from(part, self._modules)}
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                self.binds.add((self.module, part.name))

    def _effect(self, function: ast.expr) -> None:
        """A call that is a statement by itself is there to change something."""
        variable = self._variable(function)
        if variable:
            helper = _value(variable)
            changeable = {found for found in reached_from(helper) if not is_constant(_value(found))}
            self.mutates |= changeable
            self.binds |= _assigned_by(helper)
        elif type(function) is ast.Attribute:
            self._mutation(function.value)
            self.changes_library |= self._is_library_container(function.value)

    def _mutation(self, subject: Any) -> None:
        while not self._variable(subject) and type(subject) in (ast.Attribute, ast.Subscript, ast.Call):
            subject = subject.func if type(subject) is ast.Call else subject.value
        if variable := self._variable(subject):
            self.mutates.add(variable)

    def _is_library_container(self, subject: ast.expr) -> bool:
        if type(subject) is not ast.Attribute or self._variable(subject):
            return False
        owner = self._variable(subject.value)
        library = _value(owner) if owner else None
        return isinstance(library, ModuleType) and type(vars(library).get(subject.attr)) in (list, set)

    def _variable(self, node: Any) -> Variable | None:
        """The variable of a config module that `name` or `parent.name` is."""
        if type(node) is ast.Name:
            return self.module, node.id
        if type(node) is ast.Call and getattr(node.func, "id", None) == "__neko_settable__":
            return self._variable(node.args[0])
        owner = self._variable(node.value) if type(node) is ast.Attribute else None
        module = _value(owner) if owner else None
        return (module, node.attr) if isinstance(module, (ConfigModule, PackageStandIn)) else None


def imported_from(statement: ast.AST, modules: list[ModuleType]) -> list[ModuleType]:
    """The config modules that a `from ... import` may have taken its names from."""
    if type(statement) is not ast.ImportFrom or not statement.module:
        return []
    ending = os.sep + statement.module.replace(".", os.sep) + ".py"
    return [module for module in modules if str(module.__file__).endswith(ending)]


def reached_from(value: Any, seen: set[int] | None = None) -> set[Variable]:
    """The variables of config modules that calling a value, or a method of it, may read."""
    seen = set() if seen is None else seen
    if id(value) in seen or isinstance(value, ModuleType):
        return set()
    seen.add(id(value))
    found: set[Variable] = set()
    if type(value) is FunctionType and SET_VARIABLE in value.__globals__:
        names, home = names_in(value.__code__), value.__globals__[MODULE]
        others = [held for name in names if isinstance(held := value.__globals__.get(name), ConfigModule)]
        found = {(module, name) for module in (home, *others) for name in names if name in vars(module)}
    parts = [*map(_value, found), *_functions_of(value)]
    return found.union(*(reached_from(part, seen) for part in parts))


def _functions_of(value: Any) -> list[Any]:
    if type(value) in (list, tuple, dict):
        return [item for item in (value.values() if type(value) is dict else value) if callable(item)]
    if isinstance(value, (FunctionType, Rewritten, staticmethod, classmethod)):
        return [getattr(value, "__wrapped__", None)]
    if isinstance(value, property):
        return [value.fget]
    kinds = (value if isinstance(value, type) else type(value)).__mro__
    members = [member for kind in kinds if kind.__module__.startswith("neko_cfg_") for member in vars(kind).values()]
    return members + ([vars(value)["__wrapped__"]] if "__wrapped__" in getattr(value, "__dict__", ()) else [])


def _assigned_by(helper: Any) -> set[Variable]:
    """The variables that a helper declares `global` and sets."""
    import dis

    if type(helper) is not FunctionType or SET_VARIABLE not in helper.__globals__:
        return set()
    steps = dis.get_instructions(helper)
    return {(helper.__globals__[MODULE], step.argval) for step in steps if step.opname == "STORE_GLOBAL"}


def _value(variable: Variable) -> Any:
    return vars(variable[0]).get(variable[1])


def _run_at_once(node: ast.AST, in_class: bool = False) -> Iterator[ast.AST]:
    """The parts of a statement that run when it does. What a class or a comprehension binds is its own."""
    if type(node) is Reporting:
        return
    if not (in_class and (isinstance(node, _DEFINITIONS) or type(getattr(node, "ctx", None)) is ast.Store)):
        yield node
    parts: list[ast.AST] = list(ast.iter_child_nodes(node))
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
        parts = [*node.decorator_list, *node.args.defaults, *filter(None, node.args.kw_defaults)]
    elif isinstance(node, ast.Assign) and type(node.value) is ast.Lambda:
        parts = [*node.targets, node.value.args]
    elif isinstance(node, ast.comprehension):
        parts = [node.iter, *node.ifs]
    for part in parts:
        yield from _run_at_once(part, in_class or type(node) is ast.ClassDef)
