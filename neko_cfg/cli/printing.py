"""Tables on the terminal."""

from typing import Any

from ..runs.wording import aligned


def print_table(rows: list[Any]) -> None:
    if rows:
        print(aligned(rows))
