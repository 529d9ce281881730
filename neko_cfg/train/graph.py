"""One update, from batches to new weights, as a function that MindSpore compiles whole."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import mindspore
import numpy as np
from mindspore import nn, ops

from ..backend.quick.layers import QuickLayers
from ..backend.tensors import Unowned, each, variable
from .loss import LossContainer, weighted


class Term(NamedTuple):
    """One loss on one dataset."""

    name: str
    dataset: int
    loss: LossContainer
    weight: float


class Options(NamedTuple):
    accumulates: bool
    ranks: int
    is_scaled: bool  # for 16-bit gradients
    gives_predictions: bool
    max_norm: float | None = None
    closes_step: bool = False  # whether the wrapper's `after_update` and the moving average follow this update
    quick_layers: bool = False  # for the optimizer, the losses and MindSpore's functions

    @property
    def is_shared(self) -> bool:
        """Whether one batch is only a share of what the loss is a mean over."""
        return self.accumulates or self.ranks > 1


class Graph(nn.Cell):
    """Every `if` on an attribute is settled when compiling, so an unused feature costs nothing.

    After the datasets' batches comes a dict with each term's `shares` and the loss `scale`, where those are needed.
    """

    def __init__(
        self, model: Any, terms: Sequence[Term], optimization: Any, statistics: Sequence[Any], options: Options
    ) -> None:
        super().__init__(auto_prefix=False)
        self.wrapper, self.optimizer, self.ema = model.wrapper, optimization.updater, model.average
        self.has_stock_optimizer = type(optimization.optimizer).construct.__module__.startswith("mindspore.")
        self.begun_updates = variable("begun_updates", 0, mindspore.int32)
        self.losses = tuple(term.loss for term in terms)
        for cell in (self.optimizer, *self.losses) if options.quick_layers else ():
            QuickLayers().apply(cell)
        self.is_quick = options.quick_layers
        self.datasets, self.weights = tuple(term.dataset for term in terms), tuple(term.weight for term in terms)
        self.used = tuple(dict.fromkeys(self.datasets))
        self.ranks, self.max_norm, self.closes_step = options.ranks, options.max_norm, options.closes_step
        self.is_shared, self.is_scaled = options.is_shared, options.is_scaled
        self.gives_predictions, self.optimizer_scale = options.gives_predictions, optimization.loss_scale
        self.statistics = mindspore.ParameterTuple(statistics)

        trained = mindspore.ParameterTuple(self.optimizer.parameters)
        self.trained, self.gradient = Unowned(trained), mindspore.grad(self.objective, None, trained, has_aux=True)
        # Many small gradients cost more in operators than one copy of them all does.
        is_small = sum(one.size for one in trained) < 2**22 and all(one.dtype == mindspore.float32 for one in trained)
        self.joins_gradients = options.quick_layers and is_small and len(trained) > 16
        shapes = [*(parameter.shape for parameter in trained), (len(terms),)] if options.accumulates else []
        self.sums = mindspore.ParameterTuple(variable(f"sum_{at}", np.zeros(shape)) for at, shape in enumerate(shapes))
        self.all_reduce = ops.AllReduce() if self.ranks > 1 else None
        exchanged = [*(one.size for one in trained), len(terms), *(one.size for one in statistics)]
        *starts, self.exchanged = itertools.accumulate(exchanged, initial=0)
        self.starts = tuple(starts)

    def outputs(self, batches: Any) -> Any:
        """For each term, what the wrapper gives on its dataset."""
        outputs = {}
        for dataset in self.used:
            outputs[str(dataset)] = self.wrapper(batches[dataset])
        return [outputs[str(dataset)] for dataset in self.datasets]

    def objective(self, batches: Any) -> Any:
        outputs = self.outputs(batches)
        values: tuple[Any, ...] = ()
        for index in range(len(self.losses)):
            loss, batch = self.losses[index], batches[self.datasets[index]]
            value = loss.tally(outputs[index], batch)[0] if self.is_shared else loss(outputs[index], batch)
            value = weighted(value, self.weights[index])
            values += (value * batches[-1]["shares"][index] if self.is_shared else value,)
        total = values[0] if len(values) == 1 else ops.addn(values)
        report = values[0].reshape(1) if len(values) == 1 else ops.stack(values)
        total = total * batches[-1]["scale"].reshape(()) if self.is_scaled else total
        return (total, report, outputs[0]["pred"]) if self.gives_predictions else (total, report)

    def tallies(self, batches: Any) -> Any:
        outputs = self.outputs(batches)
        return [self.losses[at].tally(outputs[at], batches[self.datasets[at]]) for at in range(len(self.losses))]

    def summed(self, batches: Any) -> Any:
        """The gradients and, last, the losses, of this step's parts so far; and the predictions."""
        gradients, extras = self.gradient(batches)
        values = gradients + extras[:1]
        if self.sums:
            values = each(ops.add, values, self.sums)
        return values, extras[1:]

    def accumulate(self, batches: Any) -> Any:
        values, predictions = self.summed(batches)
        each(ops.assign, self.sums, values)
        return values[-1:] + predictions

    def update(self, batches: Any) -> Any:
        """Gives the gradient's squared norm, the losses and the batch statistics in one row; and the predictions."""
        values, predictions = self.summed(batches)
        if self.sums:
            each(_clear, self.sums)
        gradients, losses = values[:-1], values[-1]
        if self.ranks > 1:
            gradients, losses = self.across_ranks(gradients, losses)
        if self.is_scaled:
            gradients = each(ops.partial(_times, 1 / batches[-1]["scale"].reshape(())), gradients)
        pieces = (ops.concat(each(_flat, gradients)),) if self.joins_gradients else gradients
        squares = ops.addn(each(_squared_norm, pieces)).reshape(1)
        if self.max_norm is not None:
            shrink = ops.minimum(self.max_norm / (squares.sqrt().reshape(()) + 1e-6), 1.0)
            gradients = each(ops.partial(_times, shrink), gradients)
        if self.optimizer_scale != 1:
            gradients = each(ops.partial(_times, self.optimizer_scale), gradients)
        report = ops.concat((squares, losses) + each(_flat, self.statistics))
        if ops.isfinite(report.sum() if self.statistics else squares):
            ops.assign_add(self.begun_updates, _ONE)
            self.optimizer(gradients)
            if self.closes_step:
                self.wrapper.after_update()
                if self.ema is not None:
                    self.ema()
        return (report,) + predictions

    def across_ranks(self, gradients: Any, losses: Any) -> Any:
        """Sum gradients and losses, and average the batch statistics, in one exchange."""
        values = gradients + (losses,) + each(ops.partial(_times, 1 / self.ranks), self.statistics)
        flat = self.all_reduce(ops.concat(each(_flat, values)))  # type: ignore[misc]
        pieces = each(ops.partial(_piece, flat), self.starts, values)
        each(ops.assign, self.statistics, pieces[len(gradients) + 1 :])
        return pieces[: len(gradients)], pieces[len(gradients)]

    def spoil_exchange(self) -> None:
        """In place of `across_ranks`, on a rank that has failed: the others wait there, and must not update."""
        if self.all_reduce is not None:
            self.all_reduce(mindspore.Tensor(np.full(self.exchanged, np.nan, np.float32))).asnumpy()

    def users_code(self, batches: Any) -> Any:
        """All of an update that a user may have written, for a rehearsal. It gives the step's losses so far first."""
        total, losses, *predictions = self.objective(batches)
        if not self.has_stock_optimizer:
            self.optimizer(tuple(map(ops.zeros_like, self.trained.value)))
        if self.closes_step:
            self.wrapper.after_update()
        return losses + self.sums[-1] if self.sums else losses, total, predictions


_ONE = mindspore.Tensor(1, mindspore.int32)
_row_product = ops.MatMul(transpose_b=True)


def _squared_norm(gradient: Any) -> Any:
    """A matrix product is the CPU's quickest way to a sum of squares."""
    row = ops.cast(ops.reshape(gradient, (1, -1)), mindspore.float32)
    return _row_product(row, row)


def _times(factor: Any, value: Any) -> Any:
    return value * factor


def _flat(value: Any) -> Any:
    return ops.reshape(value, (-1,))


def _piece(flat: Any, start: int, model: Any) -> Any:
    return ops.reshape(flat[start : start + model.size], model.shape)


def _clear(total: Any) -> Any:
    return ops.assign(total, ops.zeros_like(total))
