"""What each batch of a step counts for, so that accumulation and several ranks equal one large batch."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..backend.cluster import Cluster
from ..backend.compiled import Compiled
from ..backend.python_state import PythonState
from ..backend.tensors import put_back
from .feed import MicroBatch
from .graph import Graph, Term


class Shares:
    """Gives the factor on each term's tally in each part. A count is known for the whole step before any gradient."""

    def __init__(self, graph: Graph, terms: Sequence[Term], compile: bool, cluster: Cluster) -> None:
        self._terms, self._cluster = terms, cluster
        self._counted = [index for index, term in enumerate(terms) if term.loss.label is not None]
        by_labels = tuple((terms[index].loss, terms[index].dataset) for index in self._counted)

        def from_labels(batches: Any) -> Any:
            return [loss.count({"inputs": batches[dataset]}) for loss, dataset in by_labels]

        self._from_labels, self._tallies = Compiled(from_labels, compile), Compiled(graph.tallies, compile)
        self._state = PythonState(graph.tallies)
        self._is_known, self._needs_forward, self._moved = False, False, list[Any]()

    def of(self, parts: Sequence[MicroBatch], seeds: Sequence[int]) -> Any:
        """An array of (parts, terms)."""
        self._find_counted_terms(parts[0])
        own = np.array([[part.sizes[term.dataset] for term in self._terms] for part in parts], np.float64)
        totals = [sum(part.totals[term.dataset] for part in parts) for term in self._terms]
        shares, is_real = own / totals, own > 0
        if self._counted:
            counts = (self._counts(parts, seeds) * is_real[:, self._counted]).sum(0)
            shares[:, self._counted] = is_real[:, self._counted] / np.maximum(self._cluster.summed(counts), 1e-12)
        sums = [index for index, term in enumerate(self._terms) if term.loss.is_sum and index not in self._counted]
        shares[:, sums] = is_real[:, sums]
        return shares.astype(np.float32)

    def _find_counted_terms(self, part: MicroBatch) -> None:
        """A loss of the user's own shows only when it runs whether it gives (sum, count)."""
        losses = [term.loss for term in self._terms]
        if not self._is_known and any(
            loss.may_give_pair() or (loss.label and loss.label[0] == "pred") for loss in losses
        ):
            rehearsal = self._tallies.rehearse(part.batches)
            self._counted = [index for index, tally in enumerate(rehearsal.result) if len(tally) == 2]
            self._needs_forward = any((losses[index].label or ("pred",))[0] == "pred" for index in self._counted)
            self._moved = rehearsal.moved
        self._is_known = True

    def _counts(self, parts: Sequence[MicroBatch], seeds: Sequence[int]) -> Any:
        if not self._needs_forward:
            return np.array([[float(count) for count in self._from_labels(part.batches)] for part in parts])
        with contextlib.ExitStack() as undo:  # the real passes must get the same draws and batch statistics
            undo.enter_context(put_back(self._moved))
            undo.enter_context(self._state.put_back())
            tallies = [self._tallies(part.batches, seed) for part, seed in zip(parts, seeds, strict=True)]
            return np.array([[float(tally[index][1]) for index in self._counted] for tally in tallies])
