"""Telling a plain module of constants, which each load may run afresh, from a module that must exist only once."""

from __future__ import annotations

import ast
import builtins
import re

_DEFINITION = re.compile(r"^\s*(class|def|async)\s|\blambda\b", re.MULTILINE)
_PURE_MODULES = frozenset({"datetime", "decimal", "fractions", "math", "os", "pathlib"})
_STATEMENTS = (ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Assert, ast.If, ast.Import, ast.ImportFrom, ast.Pass)


def holds_only_constants(text: str) -> bool:
    """Whether it only assigns plain values. An empty list or dict is no constant: other code is meant to fill it."""
    if _DEFINITION.search(text):
        return False
    try:
        parts = list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError, RecursionError):  # importing it will say so
        return False
    imported = {
        alias.asname or alias.name.partition(".")[0]: (getattr(part, "module", None) or alias.name).partition(".")[0]
        for part in parts
        if isinstance(part, (ast.Import, ast.ImportFrom))
        for alias in part.names
    }
    return any(type(part) in (ast.Assign, ast.AnnAssign) for part in parts) and all(
        _is_plain(part, imported) for part in parts
    )


def _is_plain(part: ast.AST, imported: dict[str, str]) -> bool:
    match part:
        case ast.Expr(value=ast.Constant()):
            return True
        case ast.Assign(value=value) | ast.AnnAssign(value=value):
            return value is None or ast.unparse(value) not in ("[]", "{}", "list()", "dict()", "set()")
        case ast.stmt():
            return isinstance(part, _STATEMENTS)
        case ast.Call(func=callee):
            while isinstance(callee, ast.Attribute):
                callee = callee.value
            name = getattr(callee, "id", "")
            if name in imported:
                return imported[name] in _PURE_MODULES
            return name not in ("object", "open", "iter") and (callee is not part.func or hasattr(builtins, name))
    return True
