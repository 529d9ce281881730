"""How rewritten code reaches the interpreter, and tells it where each expression is written."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterable
from itertools import takewhile
from typing import Any, NamedTuple

from ..tree import ARGS, TARGET, Origin

LOAD = ast.Load()
_NOTHING: dict[Any, Origin] = {}


class Site(NamedTuple):
    """Where an expression is written, and where each of its keyed and positional parts is."""

    origin: Origin
    keyed: dict[Any, Origin]
    positional: dict[Any, Origin]


class Sites(list[Site]):
    """The sites of one file. Rewritten code names them by index."""

    def __init__(self, file: str) -> None:
        self.file = file
        self._origins: dict[int, Origin] = {}

    def origin(self, node: Any) -> Origin:
        line = node.lineno
        return self._origins.get(line) or self._origins.setdefault(line, Origin(self.file, line))

    def mark(self, node: Any) -> ast.Constant:
        kind, origin, line = type(node), self.origin, node.lineno
        here = origin(node)
        keyed: dict[Any, Origin] = {}
        items: Iterable[ast.expr] = ()
        if kind is ast.Call:
            keyed[TARGET] = here
            if items := node.args:
                keyed[ARGS] = here
            for keyword in node.keywords:
                keyed[keyword.arg] = here if keyword.lineno == line else origin(keyword)
        elif kind is ast.Dict:
            keyed = {key.value: origin(key) for key in node.keys if type(key) is ast.Constant}
        elif kind is ast.List or kind is ast.Tuple:
            items = node.elts
        positional = dict(enumerate(map(origin, takewhile(_is_single, items)))) if items else _NOTHING
        self.append(Site(here, keyed, positional))
        return ast.Constant(len(self) - 1, lineno=line, col_offset=0)


def _is_single(item: ast.expr) -> bool:
    return type(item) is not ast.Starred


def interpreter_method(name: str, at: Any) -> ast.expr:
    return _method_name(name, at.lineno)


@functools.lru_cache(maxsize=64)
def _method_name(name: str, line: int) -> ast.expr:
    # A name for each method, not an attribute of one name: that is half the nodes to compile.
    return ast.Name(f"__neko_{name}__", LOAD, lineno=line, col_offset=0)


def handled(method: str, at: Any, *arguments: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(interpreter_method(method, at), list(arguments), []), at)
