"""Buckets decide which samples share a batch, and at what size."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np


class Group(NamedTuple):
    indices: Any
    size: tuple[int, ...] | None  # (height, width) for images, (length,) for sequences


class Bucket:
    """Any samples may share a batch. Subclass it with `groups`."""

    def groups(self, dataset: Any) -> list[Group]:
        """The samples that may share a batch, with the size that they are brought to."""
        return [Group(np.arange(len(dataset)), None)]
