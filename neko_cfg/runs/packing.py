"""Nested state as JSON and arrays, and back with the same types."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .arrays import Arrays
from .storage import RunError


def packed(value: Any, arrays: dict[str, Any]) -> Any:
    """JSON for `value`, whose arrays go into `arrays`. Whatever JSON would change is tagged."""
    if hasattr(value, "asnumpy"):
        value = value.asnumpy()
    if isinstance(value, np.ndarray):
        arrays[str(len(arrays))] = value
        return {"$array": str(len(arrays) - 1)}
    if isinstance(value, dict):
        if all(type(key) is str and not key.startswith("$") for key in value):
            return {key: packed(item, arrays) for key, item in value.items()}
        return {"$dict": packed(list(value.items()), arrays)}
    if isinstance(value, (list, tuple)):
        items = [packed(item, arrays) for item in value]
        return items if isinstance(value, list) else {"$tuple": items}
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    if value is None or isinstance(value, (str, int, float)):
        return value
    raise RunError(f"a state_dict holds a {type(value).__name__}. Use numbers, text, arrays, lists, tuples and dicts.")


def unpacked(value: Any, arrays: Arrays) -> Any:
    match value:
        case {"$array": key}:
            return arrays[key]
        case {"$float": text}:
            return float(text)
        case {"$tuple": items}:
            return tuple(unpacked(items, arrays))
        case {"$dict": pairs}:
            return dict(unpacked(pairs, arrays))
        case dict():
            return {key: unpacked(item, arrays) for key, item in value.items()}
        case list():
            return [unpacked(item, arrays) for item in value]
    return value
