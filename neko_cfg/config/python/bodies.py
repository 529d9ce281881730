"""What the source of a function reads, changes and calls. Each is a trail: a name, then the attributes taken of it."""

from __future__ import annotations

import ast
import functools
import linecache
import re
from types import CodeType
from typing import Any, NamedTuple

from .sources import is_file_writer

Trail = tuple[str, ...]

# Those of Python's containers and streams, and of NumPy's arrays, which have no source to read.
CHANGING_METHODS = frozenset({
    "add", "append", "appendleft", "clear", "difference_update", "discard", "extend", "extendleft", "fill", "insert",
    "intersection_update", "move_to_end", "pop", "popitem", "popleft", "put", "remove", "resize", "reverse", "rotate",
    "setdefault", "sort", "subtract", "update", "write",
})  # fmt: skip


def writes_file(call: Any) -> bool:
    name = getattr(call.func, "attr", getattr(call.func, "id", ""))
    if name != "open":
        return is_file_writer(getattr(getattr(call.func, "value", None), "id", ""), name)
    given = (getattr(part, "value", None) for part in (*call.args, *(keyword.value for keyword in call.keywords)))
    return any(type(mode) is str and re.fullmatch(r"[wax][bt+]*|rb?\+b?", mode) for mode in given)


class Call(NamedTuple):
    callee: Trail
    arguments: dict[int | str, Trail]  # by position or by keyword


class Body:
    def __init__(self, function: Any) -> None:
        self.reads: set[Trail] = set()
        self.changes: set[Trail] = set()
        self.calls: list[Call] = []
        self.aliases: dict[str, Trail] = {}  # local variables that stand for something else, or for a part of it
        self._outer: set[str] = set()
        self._passive: set[ast.AST] = set()  # what is only stored or added to, and so not read
        self.parts = list(ast.walk(function)) if function else []
        self.writes_files = any(type(part) is ast.Call and writes_file(part) for part in self.parts)
        for part in self.parts:
            self._note(part)

    def _note(self, part: ast.AST) -> None:
        """A part is noted before those within it."""
        match part:
            case ast.Global(names) | ast.Nonlocal(names):
                self._outer.update(names)
            case ast.If(test=ast.Compare(cached, [ast.Is()], [ast.Constant(None)]), body=statements):
                targets = (target for statement in statements for target in getattr(statement, "targets", ()))
                self._passive.update(target for target in targets if _trail(target) == _trail(cached))  # a cache
            case ast.Assign([ast.Name(name)], value) | ast.For(ast.Name(name), value) if trail := _trail(value):
                self.aliases.setdefault(name, trail)
            case ast.Assign(targets, value) if _is_kept_as_attribute(targets[0], value):
                self._passive.update(getattr(value, "elts", [value]))
            case ast.AugAssign(ast.Name(name)):  # it may be a list
                self.calls.append(Call((name, "extend"), {}))
            case ast.Expr(ast.Call(ast.Attribute(attr=method) as callee)) if method in CHANGING_METHODS:
                self._passive.add(callee)
            case ast.Call(callee, positional, keywords):
                given: dict[Any, ast.expr] = dict(enumerate(positional))
                given |= {keyword.arg or "": keyword.value for keyword in keywords}
                self.calls.append(Call(_trail(callee), {key: _trail(value) for key, value in given.items()}))
            case ast.Name(name, ast.Store() | ast.Del()):
                self.changes.update([(name,)] if name in self._outer and part not in self._passive else [])
            case ast.Name() | ast.Attribute() | ast.Subscript():
                if part not in self._passive:
                    (self.reads if type(part.ctx) is ast.Load else self.changes).add(_trail(part))
                self._passive.add(getattr(part, "value", part))  # the whole trail speaks for its start


def _is_kept_as_attribute(target: ast.expr, value: ast.expr) -> bool:
    are_names = all(type(item) is ast.Name for item in getattr(value, "elts", [value]))
    return are_names and all(type(item) is ast.Attribute for item in getattr(target, "elts", [target]))


def _trail(node: ast.AST) -> Trail:
    """Empty unless the expression starts with a name."""
    if isinstance(node, (ast.Attribute, ast.Subscript)) and (start := _trail(node.value)):
        return (*start, getattr(node, "attr", "[]"))
    return (node.id,) if type(node) is ast.Name else ()


def body_of(code: CodeType) -> Body:
    """Only the function's own lines are parsed, since a library's file may be long."""
    lines, start = linecache.getlines(code.co_filename), code.co_firstlineno - 1
    end = max((last or 0 for _, last, _, _ in code.co_positions()), default=0)
    while start < end < len(lines) and (lines[end].isspace() or _indent(lines[end]) > _indent(lines[start])):
        end += 1
    return _parsed("".join(lines[start:end]))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


@functools.lru_cache(maxsize=256)
def _parsed(text: str) -> Body:
    for whole in (f"if True:\n{text}" if _indent(text) else text, f"call({text})"):  # a lambda may be an argument
        try:
            parts = ast.walk(ast.parse(whole))
        except SyntaxError:
            continue
        return Body(next((part for part in parts if isinstance(part, (ast.FunctionDef, ast.Lambda))), None))
    return Body(None)
