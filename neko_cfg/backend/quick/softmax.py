"""Softmax, whose stock gradient sums slowly along the last of several axes; and the cross-entropy that builds on it."""

from __future__ import annotations

from typing import Any

from mindspore import nn, ops

from .operators import across, reshape, sums

_softmax, _log_softmax = ops.Softmax(), ops.LogSoftmax()


def along_last_axis(x: Any) -> Any:
    return reshape(_of_rows(reshape(x, (-1, x.shape[-1]))), x.shape)


class _OfRows(nn.Cell):
    def construct(self, rows: Any) -> Any:
        return _softmax(rows)

    def bprop(self, rows: Any, output: Any, gradient: Any) -> Any:
        shares = _softmax(rows)  # the compiler shares this with the forward pass
        weighted = gradient * shares
        return (weighted - shares * across(sums(weighted, 1), rows.shape[1]),)


class _CrossEntropies(nn.Cell):
    def construct(self, rows: Any, shares: Any) -> Any:
        return -reshape(sums(_log_softmax(rows) * shares, 1), (-1,))

    def bprop(self, rows: Any, shares: Any, output: Any, gradient: Any) -> Any:
        return (_softmax(rows) - shares) * across(reshape(gradient, (-1, 1)), rows.shape[1]), ops.zeros_like(shares)


_of_rows, cross_entropies = _OfRows(), _CrossEntropies()
