"""The processes that train together under msrun. Alone, everything here does nothing."""

from __future__ import annotations

import contextlib
import functools
import io
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import mindspore
import numpy as np
from mindspore import communication, ops

from ..runs.storage import RunError

_BLOCK = 32


class OtherRankFailed(RunError):
    pass


class Cluster(NamedTuple):
    """Every exchange begins with a block of one size, so a rank that has failed can say so in place of any."""

    rank: int = 0
    ranks: int = 1

    def summed(self, numbers: Sequence[float]) -> list[float]:
        """Each number, added up over the ranks."""
        if self.ranks == 1:
            return list(numbers)
        starts = range(0, len(numbers), _BLOCK)
        return [total for at in starts for total in self._blocks(numbers[at : at + _BLOCK]).sum(0).tolist()]

    def meet(self) -> None:
        """Wait for all ranks, and so learn of one that has failed."""
        self.summed([0])

    def gathered(self, arrays: Sequence[Any]) -> list[list[Any]]:
        """The arrays of every rank, of any shapes and types, on every rank."""
        if self.ranks == 1:
            return [list(arrays)]
        np.savez(stream := io.BytesIO(), *arrays)
        content = stream.getvalue()
        sizes = self._blocks([len(content)])[:, 0].astype(int)
        pieces = self._from_all(content.ljust(-(-sizes.max() // 4) * 4))
        return [list(np.load(io.BytesIO(piece[:size])).values()) for piece, size in zip(pieces, sizes, strict=True)]

    def announce_failure(self) -> None:
        """The other ranks get an OtherRankFailed from their next exchange."""
        if self.ranks > 1:
            with contextlib.suppress(OtherRankFailed):
                self._blocks([], has_failed=True)

    def _blocks(self, numbers: Sequence[float], has_failed: bool = False) -> Any:
        block = np.zeros(_BLOCK + 1)
        block[: len(numbers)], block[-1] = numbers, has_failed
        blocks = np.array([np.frombuffer(piece) for piece in self._from_all(block.tobytes())])
        if blocks[:, -1].any():
            raise OtherRankFailed(f"rank {blocks[:, -1].argmax()} has failed.")
        return blocks[:, : len(numbers)]

    def _from_all(self, content: bytes) -> list[bytes]:
        """A CPU exchanges only floats, but gathering them leaves their bits alone."""
        floats = mindspore.Tensor(np.frombuffer(content, np.float32)[None].copy())
        return [row.tobytes() for row in ops.AllGather()(floats).asnumpy()]


@functools.cache
def join_cluster() -> Cluster:
    if "MS_ROLE" not in os.environ:
        return Cluster()
    communication.init()  # msrun's scheduler process stays in here until the workers end
    return Cluster(communication.get_rank(), communication.get_group_size())
