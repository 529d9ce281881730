"""Questions about the names in a piece of source."""

from __future__ import annotations

import ast
from typing import Any

_VALUE_FIELDS = frozenset({"value", "test", "iter"})
_BINDING_NOTHING_WITHIN = frozenset(
    {ast.Return, ast.Expr, ast.Name, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef}
)


def bound_names(function: Any) -> tuple[set[str], set[str]]:
    """A function's own variables, and the names that it declares global.

    Values are not searched: they are most of a config, and bind names only in comprehensions and `:=`.
    """
    given = function.args
    own = {part.arg for part in (*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg) if part}
    declared: dict[type, set[str]] = {ast.Global: set(), ast.Nonlocal: set()}
    waiting = list(function.body) if isinstance(function.body, list) else []
    for node in waiting:
        if type(node) is ast.Name and type(node.ctx) is ast.Store:
            own.add(node.id)
        elif type(node) in declared:
            declared[type(node)].update(node.names)
        elif isinstance(node, (ast.MatchAs, ast.MatchStar)) and node.name:
            own.add(node.name)
        if type(node) not in _BINDING_NOTHING_WITHIN:
            for field, content in ast.iter_fields(node):
                if field not in _VALUE_FIELDS:
                    waiting += [
                        part for part in (content if type(content) is list else [content]) if isinstance(part, ast.AST)
                    ]
    return own - declared[ast.Nonlocal], declared[ast.Global]


def first_line(definition: Any) -> int:
    """Where a function's code object says that it starts."""
    return min(part.lineno for part in (definition, *getattr(definition, "decorator_list", ())))


def loaded_names(node: ast.AST) -> set[str]:
    return {part.id for part in ast.walk(node) if type(part) is ast.Name and type(part.ctx) is ast.Load}


def spellings_in(module: ast.Module) -> dict[str, set[str]]:
    """What a file calls the decorator and the block that the rewrite must see before anything runs."""
    spellings = {"neko_cfg": {"neko_cfg"}, "disable_neko_cfg": {"disable_neko_cfg"}}
    for statement in module.body:
        if type(statement) is ast.ImportFrom:
            for alias in statement.names:
                if alias.name in spellings and alias.asname:
                    spellings[alias.name].add(alias.asname)
    return spellings


def is_spelt(node: ast.expr, names: set[str]) -> bool:
    if type(node) is ast.Call and not node.args:
        node = node.func
    return getattr(node, "id", None) in names or getattr(node, "attr", None) in names
