"""Numbers as the user sees them."""

from __future__ import annotations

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
