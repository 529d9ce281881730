"""JSON. The standard parser gives the values, and a scan of the text gives their lines."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from .. import limits
from ..errors import ConfigError, set_twice, too_deep
from ..tree import ListNode, Node, Origin, container, sequence
from .placeholders import filled

_START = re.compile(r'"(?:[^"\\]|\\.)*"|[\[{]|[^\s\[\]{},:]+')  # one match for each key and each value


def read_json(text: str, file: str) -> Any:
    if not text.strip():
        return None
    try:
        parsed = json.loads(text, object_pairs_hook=tuple)
    except ValueError as error:
        fix = "JSON has double quotes, no comments and no comma after the last item."
        origin = Origin(file, getattr(error, "lineno", 1))
        raise ConfigError(f"this is not valid JSON: {getattr(error, 'msg', error)}.", origin=origin, fix=fix) from None
    lines = enumerate(text.split("\n"), 1)
    return _tree(parsed, (Origin(file, number) for number, line in lines for _ in _START.finditer(line)), 0)[0]


def _tree(value: Any, origins: Iterator[Origin], depth: int) -> tuple[Any, Origin]:
    start = next(origins)
    if depth > limits.NESTING:
        raise too_deep(start)
    if type(value) is list:
        return sequence(ListNode, [_tree(item, origins, depth + 1) for item in value]), start
    if type(value) is not tuple:
        return filled(value, start.file) if type(value) is str else value, start
    node = container(Node, (), {})
    for key, item in value:
        origin = next(origins)
        if key in node:
            raise set_twice(key, origin, node.origins[key])
        node[key], node.origins[key] = _tree(item, origins, depth + 1)[0], origin
    return node, start
