"""Buckets decide which samples share a batch, and at what size."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Group(NamedTuple):
    indices: Any
    size: tuple[int, int] | None


class Bucket:
    """Any samples may share a batch. Subclass it with `groups`."""

    def groups(self, count: int, size_of: Callable[[int], tuple[int, int]]) -> list[Group]:
        """`size_of` gives a sample's (height, width), and may have to open its file."""
        return [Group(np.arange(count), None)]
