"""The one rule for a partial or a class that stands where an object is wanted."""

from __future__ import annotations

import functools
from typing import Any

from .signatures import parameters_of


def as_object(value: Any) -> Any:
    """Call a class, a partial of one, or a partial that lacks no argument. Any other value is the object itself."""
    if isinstance(value, functools.partial):
        return value() if isinstance(value.func, type) or not parameters_of(value).required else value
    return value() if isinstance(value, type) else value
