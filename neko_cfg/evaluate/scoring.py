"""Running a wrapper over a dataset, once for each sample, and scoring what it gives."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ..backend.cluster import Cluster
from ..backend.compiled import Compiled
from ..backend.python_state import PythonState
from ..backend.tensors import put_back
from ..config.errors import ConfigError
from ..data.collate import for_network
from ..data.keymap import pick
from ..data.loader import Batch
from .evaluator import LOSS, Evaluator


class Forward:
    """A wrapper's forward pass. It gives the arrays that `sources` name, and the tally of each of `losses`."""

    def __init__(self, wrapper: Any, sources: Iterable[Any], compile: bool = True, losses: Iterable[Any] = ()) -> None:
        routes, containers = tuple(sources), tuple(losses)

        def forward(batches: Any) -> Any:
            values = {"pred": wrapper(batches[0]), "inputs": batches[0]}
            tallies = [loss.tally(values["pred"], batches[0]) for loss in containers]
            return [pick(values, steps) for steps in routes], tallies

        self._forward = Compiled(forward, compile)

    def __call__(self, batch: Any) -> tuple[list[Any], list[list[float]]]:
        values, tallies = self._forward([for_network(batch)])
        return [value.asnumpy().copy() for value in values], [[float(part) for part in tally] for tally in tallies]


class Scoring:
    """One evaluator on its data. `losses` are the training's own, by name; they count if they apply to this data."""

    def __init__(
        self,
        evaluator: Evaluator,
        loader: Any,
        wrapper: Any,
        losses: Mapping[str, Any],
        compile: bool,
        cluster: Cluster,
    ) -> None:
        self.evaluator, self.loader = evaluator, loader
        self._wrapper, self._losses, self._compile, self._cluster = wrapper, dict(losses), compile, cluster
        positional, keywords = evaluator.arguments if evaluator.metrics else ((), ())
        self._sources, self._keywords = [*positional, *(steps for steps, _ in keywords)], [name for _, name in keywords]
        self._forward: Forward | None = None
        self.needs_loss = evaluator.best == LOSS and LOSS not in evaluator.metrics

    def try_one_batch(self) -> Forward:
        """Fail now and not after the first epoch, and find out whether the losses apply."""
        if self._forward is None:
            with contextlib.closing(self.loader.epoch(0)) as batches:
                batch = next(batches).data
            try:
                self._forward = self._tried(batch)
            except Exception:  # as when a loss needs what only the training steps add
                if not self._losses or self.needs_loss:
                    raise
                self._losses = {}
                self._forward = self._tried(batch)
        return self._forward

    def _tried(self, batch: Any) -> Forward:
        forward = Forward(self._wrapper, self._sources, self._compile, self._losses.values())
        with self._losses_untouched():
            forward(batch)
        return forward

    @contextlib.contextmanager
    def _losses_untouched(self) -> Iterator[None]:
        """A loss of the user's may remember what it sees, and must not carry this data into training."""
        state = PythonState(tuple(self._losses.values()))
        with put_back(state.parameters if state.users_functions else ()), state.put_back():
            yield

    def score(
        self, before_step: Callable[[], None] = lambda: None, after_step: Callable[[Any], None] = lambda values: None
    ) -> dict[str, Any]:
        """Each metric's score, and then the loss. The wrapper must be in evaluation mode."""
        forward, tallies = self.try_one_batch(), np.zeros((len(self._losses), 2))

        def batches() -> Iterator[tuple[list[Any], dict[str, Any]]]:
            for batch in self.loader.epoch(0):
                before_step()
                for *values, tally in self._of_all_ranks(batch, *forward(batch.data)):
                    tallies[...] += tally
                    after_step(values)
                    split = len(values) - len(self._keywords)
                    yield values[:split], dict(zip(self._keywords, values[split:], strict=True))

        with self._losses_untouched():
            scores: dict[str, Any] = self.evaluator.metrics.score(batches())
        means = dict(zip(self._losses, (tallies[:, 0] / np.maximum(tallies[:, 1], 1e-12)).tolist(), strict=True))
        losses = {LOSS: sum(means.values())} if means else {}
        losses |= {f"{LOSS}_{name}": mean for name, mean in means.items() if len(means) > 1}
        scores |= {name: value for name, value in losses.items() if name not in scores}
        if self.evaluator.best and not isinstance(scores.get(self.evaluator.best), (int, float)):
            problem = f"the best checkpoint goes by {self.evaluator.best}, which gives no single number."
            raise ConfigError(problem, fix="name another metric as the Evaluator's `best`, or give best='loss'.")
        return scores

    def _of_all_ranks(self, batch: Batch, values: list[Any], tallies: list[list[float]]) -> list[list[Any]]:
        """A rank that only repeated a sample, to keep step with the others, is left out."""
        pairs = [
            tally if len(tally) == 2 else (tally[0] * (1 if loss.is_sum else batch.size), batch.size)
            for loss, tally in zip(self._losses.values(), tallies, strict=True)
        ]
        own = [*values, np.reshape(pairs, (-1, 2))] if batch.size else []
        return [arrays for arrays in self._cluster.gathered(own) if arrays]
