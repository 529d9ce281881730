"""The processes that train together under msrun. Alone, everything here does nothing."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import mindspore
import numpy as np
from mindspore import communication, ops


class Cluster(NamedTuple):
    rank: int = 0
    ranks: int = 1

    def gathered(self, arrays: Sequence[Any]) -> list[Any]:
        """The rows of every rank, on every rank."""
        if self.ranks == 1:
            return list(arrays)
        counts = self._all(np.array([[len(arrays[0])]]), 1).astype(int).ravel()
        rows = np.concatenate([np.arange(count) + rank * counts.max() for rank, count in enumerate(counts)])
        return [self._all(array, counts.max())[rows].astype(array.dtype) for array in arrays]

    def _all(self, array: Any, rows: int) -> Any:
        padded = np.zeros((rows, *array.shape[1:]), np.float32)
        padded[: len(array)] = array
        return ops.AllGather()(mindspore.Tensor(padded)).asnumpy()


@functools.cache
def join_cluster() -> Cluster:
    if "MS_ROLE" not in os.environ:
        return Cluster()
    communication.init()  # msrun's scheduler process stays in here until the workers end
    return Cluster(communication.get_rank(), communication.get_group_size())
