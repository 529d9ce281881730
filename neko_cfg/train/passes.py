"""A phase's graph as the functions that run it, and what they need to undo an update that was not made."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..backend.cluster import Cluster
from ..backend.compiled import Compiled
from ..backend.tensors import assign
from .graph import Graph, Term
from .shares import Shares


class Passes:
    """`accumulate` adds up the gradients of a step's earlier parts, and `update` takes its last part."""

    def __init__(
        self, graph: Graph, terms: Sequence[Term], compile: bool, cluster: Cluster, on_eager: Callable[[str], None]
    ) -> None:
        self.accumulate = Compiled(graph.accumulate, compile, on_eager, graph.users_code, graph.is_quick)
        self.update = Compiled(graph.update, compile, on_eager, graph.users_code, graph.is_quick)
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
