"""Embeddings with sparse gradients, which an eager step gets wrong, and which cannot be clipped or added up."""

from __future__ import annotations

from typing import Any

from mindspore import ops

from .plugin import Plugin


class DenseGradients(Plugin):
    def change(self, name: str, layer: Any) -> None:
        for attribute, operator in list(layer._primitives.items()):
            if isinstance(operator, (ops.EmbeddingLookup, ops.SparseGatherV2)):
                delattr(layer, attribute)
                setattr(layer, attribute, _look_up if isinstance(operator, ops.EmbeddingLookup) else ops.Gather())


def _look_up(table: Any, indices: Any, offset: Any) -> Any:
    """As the operator does, this gives zeros for a row that the table lacks."""
    rows = indices - offset
    is_there = ops.logical_and(rows >= 0, rows < table.shape[0])
    return ops.gather(table, rows * is_there.astype(rows.dtype), 0) * is_there.astype(table.dtype).expand_dims(-1)
