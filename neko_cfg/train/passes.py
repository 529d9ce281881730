"""A phase's graph as the functions that run it, and what they need to undo an update that was not made."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..backend.cluster import Cluster
from ..backend.compiled import Compiled
from ..backend.quick.suitability import is_on_cpu
from ..backend.tensors import assign
from .graph import Graph, Term
from .shares import Shares


class Passes:
    """`accumulate` adds up the gradients of a step's earlier parts, and `update` takes its last part."""

    def __init__(
        self, graph: Graph, terms: Sequence[Term], compile: bool, cluster: Cluster, on_eager: Callable[[str], None]
    ) -> None:

        def compiled(function: Any, first_loss: int) -> Compiled:
            can_compare = cluster.ranks == 1 and is_on_cpu()  # other ranks' losses are in the result, and not known
            tolerance = 5e-2 if graph.is_scaled else 1e-3
            agrees = functools.partial(_has_same_losses, first_loss, tolerance) if can_compare else None
            return Compiled(function, compile, on_eager, graph.users_code, graph.is_quick, agrees)

        self.accumulate, self.update = compiled(graph.accumulate, 0), compiled(graph.update, 1)
        self.shares = Shares(graph, terms, compile, cluster) if graph.is_shared else None
        self._graph, self._updates = graph, 0
        self._statistics: Any = None  # their last sound values

    def remember_statistics(self, may_have_changed: bool) -> None:
        if may_have_changed or self._statistics is None:
            self._statistics = np.concatenate([[], *(one.asnumpy().ravel() for one in self._graph.statistics)])

    def restore_statistics(self) -> None:
        """The forward pass changes batch norm's statistics before anything is known to be finite."""
        start = 0
        for statistic in self._graph.statistics:
            assign(statistic, self._statistics[start : start + statistic.size].reshape(statistic.shape))
            start += statistic.size

    def note_update(self, statistics: Any) -> None:
        self._updates, self._statistics = self._updates + 1, statistics.copy()

    def abandon(self) -> bool:
        """After a failure in a pass. True if the optimizer had not yet begun."""
        if is_untouched := int(self._graph.begun_updates) == self._updates:
            self._graph.spoil_exchange()
        return is_untouched


def _has_same_losses(first_loss: int, tolerance: float, rehearsed: list[Any], result: Any) -> bool:
    """A net for any way in which compiling changes what the user's code means."""
    losses = result[0].asnumpy()[first_loss : first_loss + len(rehearsed[0])]
    return bool(np.allclose(losses, rehearsed[0], tolerance, tolerance / 100, equal_nan=True))
