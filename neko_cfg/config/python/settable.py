"""Letting a load see `module.name = ...` where the module is an ordinary one."""

from __future__ import annotations

import ast
from collections.abc import Callable
from types import ModuleType
from typing import Any

from .sites import handled

_PASSIVE = (ast.FunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)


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
