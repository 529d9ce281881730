"""Noticing cheaply that lists, dicts or sets have been changed."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any


class ShallowCopies:
    """Of some collections. Python compares an item with itself by its address, so a look costs about a nanosecond."""

    def __init__(self, collections: Iterable[Any]) -> None:
        self._originals = list(collections)
        self._copies = [one if isinstance(one, tuple) else one.copy() for one in self._originals]

    def differ_from(self, collections: list[Any]) -> bool:
        try:
            return collections != self._copies
        except ValueError:  # an array has taken another's place
            return True

    def are_outdated(self) -> bool:
        return self.differ_from(self._originals)
