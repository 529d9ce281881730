"""How rewritten code reaches the interpreter, and tells it where each expression is written."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterable
from itertools import takewhile
from typing import Any

from ..tree import ARGS, TARGET, Origin

LOAD = ast.Load()
CALLS_WAIT = "# neko-cfg: every stored call waits"  # in a written config, whose calls were all waiting
_NOTHING: dict[Any, Origin] = {}


def with_calls_waiting(text: str) -> str:
    """A config's source, marked so that even its draws, and its calls in a `try`, wait until it is built."""
    return text if CALLS_WAIT in text else f"{text.rstrip()}\n\n\n{CALLS_WAIT}\n"


class Site:
    """Where an expression is written, and where each of its keyed and positional parts is."""

    __slots__ = ("keyed", "origin", "positional")

    def __init__(self, origin: Origin, keyed: dict[Any, Origin], positional: dict[Any, Origin]) -> None:
        self.origin, self.keyed, self.positional = origin, keyed, positional


class _Origins(dict[int, Origin]):
    """One for each line of a file."""

    def __init__(self, file: str) -> None:
        self._file = file

    def __missing__(self, line: int) -> Origin:
        return self.setdefault(line, Origin(self._file, line))


class Sites(list[Site]):
    """The sites of one file, and its literal expressions. Rewritten code names both by index."""

    def __init__(self, file: str, text: str = "") -> None:
        self.file = file
        self.literals: list[Any] = []
        self.spots: list[Any] = []  # of possible effects
        self.calls_wait = CALLS_WAIT in text
        self.rebinds_names = "global " in text or "nonlocal " in text
        self.origins = _Origins(file)

    def origin(self, node: Any) -> Origin:
        return self.origins[node.lineno]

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
