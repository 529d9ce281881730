"""Top-level statements that change something outside their file."""

from __future__ import annotations

import ast
import os
import sys
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

from .namespaces import ConfigModule
from .sites import handled

_PASSIVE = (ast.FunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)


def changes_other_code(statement: ast.stmt, variables: dict[str, Any]) -> bool:
    """Whether a statement sets something in a library, a class or a function, or calls a library."""
    if isinstance(statement, ast.Assign) and not isinstance(statement.targets[0], ast.Name):
        subject, is_call = statement.targets[0], False
    elif isinstance(statement, ast.AugAssign) and not isinstance(statement.target, ast.Name):
        subject, is_call = statement.target, False
    elif isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        subject, is_call = statement.value.func, True
    else:
        return False
    while isinstance(subject, (ast.Attribute, ast.Subscript)):
        subject = subject.value
    root = variables.get(getattr(subject, "id", ""))
    if isinstance(root, ModuleType):
        return not isinstance(root, ConfigModule) and root.__spec__ is not None
    if isinstance(root, (type, FunctionType)):
        home = sys.modules.get(root.__module__)
        return not is_call or root.__module__ == "__main__" or getattr(home, "__spec__", None) is not None
    return root is os.environ


def appended_root(statement: ast.stmt) -> str | None:
    """The folder in `sys.path.append('folder')`, which is how a written config names its project."""
    match statement:
        case ast.Expr(
            ast.Call(ast.Attribute(ast.Attribute(ast.Name("sys"), "path"), "append"), [ast.Constant(str(root))])
        ):
            return root
    return None


def with_settable_modules(statement: ast.stmt) -> ast.stmt:
    """The statement or, if it has `module.name = ...` in it, a copy that lets the load see that."""
    if type(statement) in _PASSIVE or not _attribute_targets(statement):
        return statement
    import copy

    statement = copy.deepcopy(statement)
    for target in _attribute_targets(statement):
        target.value = handled("settable", target, target.value)
    return statement


def _attribute_targets(statement: ast.stmt) -> list[ast.Attribute]:
    if type(statement) is ast.Expr:
        return []
    parts = statement.targets if type(statement) is ast.Assign else [statement]  # a value may be most of the file
    inner = (part for outer in parts for part in ast.walk(outer))
    return [part for part in inner if type(part) is ast.Attribute and type(part.ctx) is ast.Store]


class Settable:
    """Stands in for an ordinary module on the left of `module.name = ...`."""

    def __init__(self, module: ModuleType, set_variable: Callable[[ModuleType, str, Any], None]) -> None:
        object.__setattr__(self, "state", (module, set_variable))

    def __getattribute__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "state")[0], name)

    def __setattr__(self, name: str, value: Any) -> None:
        module, set_variable = object.__getattribute__(self, "state")
        set_variable(module, name, value)
