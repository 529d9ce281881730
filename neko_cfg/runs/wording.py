"""Numbers and tables as the user sees them."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable
from typing import Any


def format_value(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(format_value, value[:12]))}{', ...' * (len(value) > 12)}]"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def format_values(values: dict[str, Any]) -> str:
    return "  ".join(f"{name} {format_value(value)}" for name, value in values.items())


def is_headline(name: str) -> bool:
    """Whether a quantity is shown on the screen and in a run's result, and not only kept in its records."""
    return name.startswith(("eval/", "train/loss"))


def aligned(rows: Iterable[Iterable[str]]) -> str:
    """A table. A line break or a terminal's control code in a cell is shown as its escape."""
    cells = [[cell if cell.isprintable() else repr(cell)[1:-1] for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    padded = ([cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)] for row in cells)
    return "\n".join("  ".join(row).rstrip() for row in padded)


def _width(text: str) -> int:
    """A Chinese character takes two columns."""
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(sign) in "WF") for sign in text)
