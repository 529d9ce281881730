"""Parsing and compiling Python under its real file name, with errors that point at the line."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType

from ..errors import ConfigError, too_deep
from ..tree import Origin


@contextmanager
def _located(file: str) -> Iterator[None]:
    try:
        yield
    except (SyntaxError, ValueError) as error:
        origin = Origin(file, getattr(error, "lineno", None) or 1)
        fix = "correct the syntax. Quotes, commas and brackets must be the ASCII ones."
        raise ConfigError(
            f"this is not valid Python: {getattr(error, 'msg', error)}.", origin=origin, fix=fix
        ) from error
    except (RecursionError, MemoryError):  # the parser reports its own depth limit as either
        raise too_deep(Origin(file, 1)) from None


def parse(text: str, file: str) -> ast.Module:
    with _located(file):
        return ast.parse(text, file)


def compiled(module: ast.Module, file: str, flags: int = 0) -> CodeType:
    with _located(file):
        return compile(module, file, "exec", flags, dont_inherit=True)
