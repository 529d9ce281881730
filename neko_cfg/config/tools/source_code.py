"""Finding the source of a function or class that cannot be imported, and the outside names that it reads."""

from __future__ import annotations

import ast
import copy
import functools
import inspect
import linecache
import symtable
import sys
from types import CodeType
from typing import Any

from ..python.scopes import first_line

ALTERED_SECRET = "it holds a secret in an altered form"


class Unwritable(Exception):
    """Why a value has no written form."""


@functools.lru_cache(maxsize=8)
def _definitions(text: str) -> dict[Any, list[Any]]:
    """Functions by their first line, and top-level classes by name."""
    module, found = ast.parse(text), dict[Any, list[Any]]()
    for node in ast.walk(module):
        if isinstance(node, (ast.Lambda, ast.FunctionDef)):
            found.setdefault(first_line(node), []).append(node)
    return found | {node.name: [node] for node in module.body if isinstance(node, ast.ClassDef)}


def definition_of(value: Any) -> tuple[Any, dict[str, Any]]:
    """A copy of the syntax that defines `value`, and the variables that it can see."""
    if isinstance(value, type):
        # A notebook's module has no file, but each method knows its cell.
        method = next((member for member in vars(value).values() if _is_written_in(member, value)), None)
        scope = method.__globals__ if method else getattr(sys.modules.get(value.__module__), "__dict__", {})
        file = method.__code__.co_filename if method else scope.get("__file__", "")
        found = _definitions("".join(linecache.getlines(file))).get(value.__qualname__, [])
    else:
        code = value.__code__
        candidates = _definitions("".join(linecache.getlines(code.co_filename))).get(code.co_firstlineno, [])
        found = _defining(code, [node for node in candidates if getattr(node, "name", "<lambda>") == code.co_name])
        cells = zip(code.co_freevars, value.__closure__ or (), strict=True)
        scope = value.__globals__ | {name: cell.cell_contents for name, cell in cells}
    if not found:
        raise Unwritable(f"the source of {value.__qualname__} cannot be found at the top level of a file")
    if any(isinstance(part, (ast.Nonlocal, ast.Global)) for part in ast.walk(found[0])):
        raise Unwritable(f"{value.__qualname__} changes a variable outside itself")
    return copy.deepcopy(found[0]), scope


def _is_written_in(member: Any, owner: type) -> bool:
    return inspect.isfunction(member) and member.__code__.co_qualname.startswith(f"{owner.__qualname__}.")


def _defining(code: CodeType, candidates: list[Any]) -> list[Any]:
    """Of several lambdas on one line, the innermost whose body holds all of the code's instructions."""
    spans: list[Any] = [((line, start), (last, end)) for line, last, start, end in code.co_positions() if start and end]

    def holds(node: Any) -> bool:
        first, last = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
        return all(first <= start and end <= last for start, end in spans)

    if len(candidates) > 1:
        candidates = [node for node in candidates if holds(node.body)] or [node for node in candidates if holds(node)]
    return candidates[-1:]


def outside_names(definition: Any) -> tuple[set[str], set[str]]:
    """The names that a definition reads from outside itself, and the names that it binds anywhere within."""
    top = symtable.symtable(ast.unparse(definition), "definition", "exec")
    tables, read, bound = [top], set(), set()
    for table in tables:
        tables += table.get_children()
        for symbol in table.get_symbols():
            is_outside = table is top or symbol.is_global() or table.get_type() == "class"
            if is_outside and symbol.is_referenced():
                read.add(symbol.get_name())
            if table is not top and symbol.is_local():
                bound.add(symbol.get_name())
    return read, bound


def unwrapped(value: Any) -> Any:
    """The function under any decorators, or the class itself."""
    return value if isinstance(value, type) else inspect.unwrap(value)
