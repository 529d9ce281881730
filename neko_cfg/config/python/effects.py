"""Statements that change something outside their file, such as `mindspore.set_seed(1)` or `os.environ["A"] = "1"`.

The tree does not show them, so a written config has to repeat them.
"""

from __future__ import annotations

import ast
import os
from collections.abc import Collection, Iterator
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from ..targets import import_name
from .namespaces import ConfigModule, Rewritten
from .sites import LOAD, handled

_ASKING_OF_FILES = frozenset({"exists", "glob", "is_dir", "is_file", "isdir", "isfile", "listdir"})
_WITH_BLOCKS = frozenset({ast.If, ast.For, ast.While, ast.With, ast.Try, ast.Match})


class Effect(NamedTuple):
    """A statement that has run, with the variables that it saw."""

    statement: Any
    scope: dict[str, Any]
    guards: tuple[ast.expr | None, ...] | None = None  # None at a file's top level; else see `Spot`


class Spot(NamedTuple):
    """A statement within a block or a function, which may turn out to be an effect.

    Its guards are the conditions on files around it, which may not hold another time, and None for a `try`.
    """

    statement: ast.stmt
    guards: tuple[ast.expr | None, ...]


class Reporting(ast.Expr):
    """Stands after such a statement, and tells the interpreter that it has run."""


def subject_of(statement: ast.AST) -> Any:
    """The function that a statement only calls, or the attribute or item that it sets."""
    match statement:
        case ast.Expr(value=ast.Call(func=subject)):
            return subject
        case ast.Assign(targets=[subject, *_]) | ast.AugAssign(target=subject) if type(subject) is not ast.Name:
            return subject
    return None


def first_name(expression: Any) -> str:
    while type(expression) in (ast.Attribute, ast.Subscript, ast.Call):
        expression = expression.func if type(expression) is ast.Call else expression.value
    return expression.id if type(expression) is ast.Name else ""


def leads_outside(start: Any) -> bool:
    """Whether a statement whose subject starts with this value may change a library, a class or a function."""
    if isinstance(start, ModuleType):
        return not isinstance(start, ConfigModule) and start.__spec__ is not None
    if isinstance(start, (type, FunctionType)) or start is os.environ:
        return True
    return callable(start) and not isinstance(start, Rewritten) and import_name(start) is not None


def top_level_effects(statements: list[ast.stmt], variables: dict[str, Any]) -> Iterator[Effect]:
    """Of a file that has run. They keep its live variables, since a child that sets one makes them run again."""
    for statement in statements:
        if (subject := subject_of(statement)) and leads_outside(variables.get(first_name(subject))):
            yield Effect(statement, variables)


class Watcher:
    """Puts a `Reporting` after each statement that may be an effect, and adds the statement to `spots`.

    Those that start with one of the `own` variables only change what the function has made.
    """

    def __init__(self, spots: list[Spot], own: Collection[str] = ()) -> None:
        self._spots, self._own = spots, own
        self._aliases: set[str] = set()  # own variables that are another name for something, as `env = os.environ`

    def block(self, statements: list[ast.stmt], guards: tuple[Any, ...] = ()) -> None:
        for statement in list(statements):
            if type(statement) in _WITH_BLOCKS:
                self.within(statement, guards)
            elif subject := subject_of(statement):
                name = first_name(subject)
                if name in self._aliases or (name not in self._own and name not in ("", "print", "super")):
                    statements.insert(statements.index(statement) + 1, self._reporting(statement, name, guards))
            elif type(statement) is ast.Assign and type(statement.value) in (ast.Name, ast.Attribute):
                self._aliases.add(first_name(statement.targets[0]))

    def within(self, statement: Any, guards: tuple[Any, ...] = ()) -> None:
        """The blocks of a compound statement, if it is one."""
        if type(statement) not in _WITH_BLOCKS:
            return
        if type(statement) is ast.If and _asks_of_files(statement.test):
            test = _copy(statement.test)
            self.block(statement.body, (*guards, test))
            self.block(statement.orelse, (*guards, ast.UnaryOp(ast.Not(), test)))
            return
        handlers = getattr(statement, "handlers", ())
        self.block(getattr(statement, "body", []), (*guards, None) if handlers else guards)
        for clause in (*handlers, *getattr(statement, "cases", ())):
            self.block(clause.body, guards)
        for field in ("orelse", "finalbody"):
            self.block(getattr(statement, field, []), guards)

    def _reporting(self, statement: ast.stmt, name: str, guards: tuple[Any, ...]) -> ast.stmt:
        self._spots.append(Spot(_copy(statement), guards))  # the rewrite is about to change the original
        arguments = ast.Constant(len(self._spots) - 1), ast.Name(name, LOAD)
        call = handled("report", statement, *(ast.copy_location(part, statement) for part in arguments))
        return ast.copy_location(Reporting(call), statement)


def _asks_of_files(test: ast.expr) -> bool:
    return any(getattr(part, "attr", getattr(part, "id", "")) in _ASKING_OF_FILES for part in ast.walk(test))


def _copy(syntax: Any) -> Any:
    import copy

    return copy.deepcopy(syntax)


def appended_root(statement: ast.stmt) -> str | None:
    """The folder in `sys.path.append('folder')`, which is how a written config names its project."""
    match statement:
        case ast.Expr(
            ast.Call(ast.Attribute(ast.Attribute(ast.Name("sys"), "path"), "append"), [ast.Constant(str(root))])
        ):
            return root
    return None
