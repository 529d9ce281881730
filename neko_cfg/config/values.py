"""The value that a text from the command line stands for."""

from __future__ import annotations

import ast
import re
import warnings
from typing import Any

from . import limits
from .errors import too_deep

_WORDS = {"null": None, "true": True, "false": False}
_LIST_TOKEN = re.compile(r"""(?<![\w])(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|[\[\](){},]""")


def parse_value(text: str) -> Any:
    """A Python literal, `null`, `true`, `false` or a bracketed list of such; else the text itself."""
    bare = text.strip()
    try:
        with warnings.catch_warnings(action="ignore"):  # Python warns of odd escapes and numbers in plain words
            parsed = ast.parse(bare, mode="eval").body
        if ast.get_source_segment(bare, parsed) == bare and bare != "...":  # else a "#" cut it short
            return ast.literal_eval(_Words().visit(parsed))
    except (SyntaxError, ValueError, TypeError, MemoryError, OverflowError, RecursionError):
        pass
    if bare.startswith("[") and bare.endswith("]") and (items := split_values(bare[1:-1])) is not None:
        return [parse_value(item.strip()) for item in items]
    return text


def split_values(text: str) -> list[str] | None:
    """Split at the commas outside brackets and quotes. None if the brackets do not pair up."""
    items, start, depth = [], 0, 0
    for token in _LIST_TOKEN.finditer(text):
        depth += (token[0] in ("[", "(", "{")) - (token[0] in ("]", ")", "}"))
        if depth > limits.NESTING:
            raise too_deep()
        if depth < 0:
            return None
        if token[0] == "," and depth == 0:
            items.append(text[start : token.start()])
            start = token.end()
    if depth:
        return None
    return [*items, text[start:]] if text[start:].strip() else items


class _Words(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Constant(_WORDS[node.id]) if node.id in _WORDS else node
