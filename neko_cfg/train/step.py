"""The training step, from batches to updated weights, as one function that MindSpore compiles whole."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import mindspore
import numpy as np
from mindspore import nn, ops

from ..backend.cluster import Cluster
from ..backend.compiled import Batches, Compiled, each
from ..backend.precision import LossScale
from ..models.ema import MovingAverage
from ..models.weights import Storage, assign
from .optimization import Knob
from .settings import Settings


class Term(NamedTuple):
    """One loss on one dataset."""

    name: str
    dataset: int
    loss: Any
    weight: float


class Part(NamedTuple):
    """One batch from each dataset, and the share of its step's samples that each holds."""

    batches: Batches
    shares: Sequence[float]


class Outcome(NamedTuple):
    losses: list[float]  # one for each term
    gradient_norm: float  # before clipping
    is_applied: bool  # false if the gradient or the batch statistics were not finite
    predictions: list[Any]  # for each part's first batch, if asked for
    must_stop: bool  # on any rank


def shadow(parameter: Any, prefix: str, value: Any = None) -> Any:
    """A parameter that is not trained, shaped like another."""
    content = parameter.asnumpy().copy() if value is None else np.full(parameter.shape, value, np.float32)
    return mindspore.Parameter(mindspore.Tensor(content), f"{prefix}.{parameter.name}", requires_grad=False)


class TrainingStep:
    def __init__(
        self,
        wrapper: Any,
        terms: Sequence[Term],
        optimizer: Any,
        settings: Settings,
        cluster: Cluster,
        on_eager: Callable[[str], None],
    ) -> None:
        self.loss_scale = LossScale() if settings.precision == "fp16" else None
        self._is_weighted = settings.gradient_accumulation_steps > 1 or cluster.ranks > 1
        self.graph = graph = _Graph(wrapper, terms, optimizer, settings, cluster.ranks, self._is_weighted)
        self._storage: Storage | None = None
        self._accumulate = Compiled(graph.accumulate, lambda reason: None, settings.compile)
        self._update = Compiled(graph.update, on_eager, settings.compile)

    @property
    def is_compiled(self) -> bool:
        return self._update.is_compiled

    def __call__(self, parts: Sequence[Part], seed: int, wants_stop: bool) -> Outcome:
        graph, predictions = self.graph, []
        if self._storage:
            self._storage.reclaim()
        else:
            self._statistics = np.concatenate([[], *(statistic.asnumpy().ravel() for statistic in graph.statistics)])
        graph.knobs["stop"].set(wants_stop)
        graph.knobs["scale"].set(self.loss_scale.value if self.loss_scale else 1)
        for index, part in enumerate(parts, 1):
            for dataset, share in enumerate(part.shares if self._is_weighted else ()):
                graph.knobs[dataset].set(share)
            run = self._update if index == len(parts) else self._accumulate
            report, *prediction = run(part.batches, (seed + index) % 2**32)
            predictions += [value.asnumpy().copy() for value in prediction]
        self._storage = self._storage or Storage(graph.get_parameters())
        values, count = report.asnumpy(), 1 + len(graph.losses) + (graph.ranks > 1)
        is_applied = math.isfinite(values.sum() if graph.statistics else values[0])
        self._guard_statistics(values[count:] if is_applied else None)
        squared_norm, *losses = values[:count].tolist()
        if graph.ranks > 1:
            wants_stop = losses.pop() > 0
        if self.loss_scale:
            self.loss_scale.update(is_applied)
        return Outcome(losses, math.sqrt(squared_norm), is_applied, predictions, wants_stop)

    def _guard_statistics(self, new: Any) -> None:
        """The forward pass changes batch norm's statistics before anything is known to be finite."""
        if new is not None:
            self._statistics = new.copy()
            return
        start = 0
        for statistic in self.graph.statistics:
            assign(statistic, self._statistics[start : start + statistic.size].reshape(statistic.shape))
            start += statistic.size


class _Graph(nn.Cell):
    """Every `if` on an attribute is settled when compiling, so an unused feature costs nothing."""

    def __init__(
        self, wrapper: Any, terms: Sequence[Term], optimizer: Any, settings: Settings, ranks: int, is_weighted: bool
    ) -> None:
        super().__init__(auto_prefix=False)
        self.wrapper, self.optimizer = wrapper, optimizer
        self.losses = tuple(term.loss for term in terms)
        self.datasets, self.weights = tuple(term.dataset for term in terms), tuple(term.weight for term in terms)
        self.ranks, self.is_weighted, self.max_norm = ranks, is_weighted, settings.max_grad_norm
        self.is_scaled, self.gives_predictions = settings.precision == "fp16", bool(settings.metrics)

        shares = range(max(self.datasets) + 1)
        self.knobs = {key: Knob.named(f"knob_{key}", 1) for key in ("stop", "scale", *shares)}
        self.stop, self.scale = self.knobs["stop"].parameter, self.knobs["scale"].parameter
        self.shares = mindspore.ParameterTuple(self.knobs[index].parameter for index in shares)

        trained = tuple(optimizer.parameters)
        self.gradient = mindspore.grad(self.objective, None, mindspore.ParameterTuple(trained), has_aux=True)
        report = mindspore.Parameter(np.zeros(len(terms), np.float32), "losses")
        sums = (*trained, report) if settings.gradient_accumulation_steps > 1 else ()
        self.sums = mindspore.ParameterTuple(shadow(parameter, "sum", 0) for parameter in sums)

        layers = [
            layer for _, layer in wrapper.cells_and_names() if layer.training and hasattr(layer, "moving_variance")
        ]
        statistics = [parameter for layer in layers for parameter in (layer.moving_mean, layer.moving_variance)]
        self.statistics = mindspore.ParameterTuple(statistics)

        sources = list(wrapper.model.get_parameters()) if settings.ema_decay is not None else []
        self.averages = mindspore.ParameterTuple(shadow(parameter, "ema") for parameter in sources)
        self.ema = MovingAverage(sources, self.averages, settings.ema_decay or 0, "ema") if sources else None
        self.all_reduce = ops.AllReduce() if ranks > 1 else None
        exchanged = [*(one.size for one in trained), len(terms) + 1, *(one.size for one in statistics)]
        self.starts = tuple(itertools.accumulate(exchanged[:-1], initial=0))

    def objective(self, batches: Any) -> Any:
        outputs = [self.wrapper(batch) for batch in batches]
        values: tuple[Any, ...] = ()
        for index in range(len(self.losses)):
            dataset = self.datasets[index]
            value = self.losses[index](outputs[dataset], batches[dataset]).astype(mindspore.float32)
            value = value if self.weights[index] == 1 else value * self.weights[index]
            values += (value * self.shares[dataset] if self.is_weighted else value,)
        total = values[0] if len(values) == 1 else ops.addn(values)
        report = values[0].reshape(1) if len(values) == 1 else ops.stack(values)
        total = total * self.scale if self.is_scaled else total
        return (total, report, outputs[0]["pred"]) if self.gives_predictions else (total, report)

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
        values, predictions = self.summed(batches)
        if self.sums:
            each(_clear, self.sums)
        gradients, losses = values[:-1], values[-1]
        if self.ranks > 1:
            gradients, losses = self.across_ranks(gradients, ops.concat((losses, self.stop.reshape(1))))
        if self.is_scaled:
            gradients = each(ops.partial(_times, 1 / self.scale), gradients)
        squares = ops.addn(each(_squared_norm, gradients)).reshape(1)
        if self.max_norm is not None:
            shrink = ops.minimum(self.max_norm / (squares.sqrt().reshape(()) + 1e-6), 1.0)
            gradients = each(ops.partial(_times, shrink), gradients)
        report = ops.concat((squares, losses) + each(_flat, self.statistics))
        if ops.isfinite(report.sum() if self.statistics else squares):
            self.optimizer(gradients)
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
