"""Whether a literal plainly contradicts an annotation. When in doubt, it does not."""

from __future__ import annotations

import enum
import os
import sys
import types
import typing
from typing import Any, Literal

_WORDS = {int: "a whole number", float: "a number", str: "text", bool: "True or False", types.NoneType: "None"}


def evaluated(annotation: Any, target: Any) -> Any:
    """An annotation that was written as text, read in its target's module; `Any` if that fails."""
    if not isinstance(annotation, str):
        return annotation
    try:
        module = sys.modules[target.__module__]
        return typing.get_type_hints(types.SimpleNamespace(__annotations__={"it": annotation}), vars(module))["it"]
    except Exception:
        return Any


def _options(annotation: Any) -> tuple[Any, ...]:
    is_union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    return typing.get_args(annotation) if is_union else (types.NoneType if annotation is None else annotation,)


def contradicts(value: Any, annotation: Any) -> bool:
    is_literal = value is None or isinstance(value, (str, int, float, list, tuple, dict))
    return is_literal and all(_excludes(option, value) for option in _options(annotation))


def _excludes(option: Any, value: Any) -> bool:
    if typing.get_origin(option) is Literal:
        return value not in typing.get_args(option)
    kind = typing.get_origin(option) or option
    if not isinstance(kind, type) or kind in (Any, typing.Annotated) or getattr(kind, "_is_protocol", False):
        return False
    if isinstance(value, (list, tuple, dict)):  # many classes take one in their stead, and YAML has no tuples
        return kind in _WORDS or (kind in (list, tuple, dict) and (kind is dict) != isinstance(value, dict))
    if issubclass(kind, (enum.Enum, os.PathLike)) or kind.__module__.startswith("numpy"):
        return False
    if kind in (float, complex):
        return not isinstance(value, (int, float))
    return not (issubclass(type(value), kind) or (kind is bool and value in (0, 1)))


def wording(annotation: Any) -> str:
    words: list[str] = []
    for option in _options(annotation):
        kind = typing.get_origin(option) or option
        words += map(repr, typing.get_args(option)) if kind is Literal else [_WORDS.get(kind) or f"a {kind.__name__}"]
    return " or ".join(words)
