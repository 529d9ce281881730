"""Running a wrapper over a dataset, once for each sample, and scoring what it gives."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ..backend.cluster import Cluster
from ..backend.compiled import Compiled
from ..backend.python_state import PythonState
from ..backend.tensors import put_back
from ..config.errors import ConfigError
from ..data.collate import as_dict, for_network, select
from ..data.keymap import pick
from ..data.loader import Batch
from .evaluator import LOSS, Evaluator

_BATCHES_FOR_A_COMPILATION = 16  # fewer of one shape are done sooner eagerly
_TRIAL_SAMPLES = 2


class Forward:
    """A wrapper's forward pass. It gives the arrays that `sources` name, and the tally of each of `losses`."""

    def __init__(self, wrapper: Any, sources: Iterable[Any], compile: bool = True, losses: Iterable[Any] = ()) -> None:
        routes, containers = tuple(sources), tuple(losses)

        def forward(batches: Any) -> Any:
            values = {"pred": wrapper(batches[0]), "inputs": batches[0]}
            tallies = [loss.tally(values["pred"], batches[0]) for loss in containers]
            return [pick(values, steps) for steps in routes], tallies

        self._usual, self._eager = Compiled(forward, compile), Compiled(forward, compile=False)

    def __call__(self, batch: Any, is_rare: bool = False) -> tuple[list[Any], list[list[float]]]:
        """A batch whose shape `is_rare` is not worth a compilation."""
        values, tallies = (self._eager if is_rare else self._usual)([for_network(batch)])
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
        self._wrapper, self._losses, self._cluster = wrapper, dict(losses), cluster
        positional, keywords = evaluator.arguments if evaluator.metrics else ((), ())
        sources, self._keywords = [*positional, *(steps for steps, _ in keywords)], [name for _, name in keywords]
        self._with_losses = Forward(wrapper, sources, compile, losses.values()) if losses else None
        self._without_losses = Forward(wrapper, sources, compile)
        self._is_tried = False
        self.needs_loss = evaluator.best == LOSS and LOSS not in evaluator.metrics

    def try_once(self) -> None:
        """Fail now and not after the first epoch. A few samples will do, unless the network wants a whole batch."""
        if not self._is_tried:
            with contextlib.closing(self.loader.epoch(0)) as batches:
                batch = next(batches).data
            with self._losses_untouched(), PythonState(self._wrapper).put_back():  # it may cache a batch's size
                if not self._runs_on_few(batch):
                    self._forward(batch, is_rare=True)
            self._is_tried = True

    def _runs_on_few(self, batch: Any) -> bool:
        try:
            (self._with_losses or self._without_losses)(select(batch, slice(_TRIAL_SAMPLES)), is_rare=True)
        except Exception:  # the whole batch decides, and its error is the one to report
            return False
        return True

    def _forward(self, batch: Any, is_rare: bool) -> tuple[list[Any], list[list[float]]]:
        if self._with_losses:
            try:
                return self._with_losses(batch, is_rare)
            except Exception:  # as when a loss needs what only the training steps add
                if self.needs_loss:
                    raise
        result = self._without_losses(batch, is_rare)
        self._with_losses = None
        return result

    @contextlib.contextmanager
    def _losses_untouched(self) -> Iterator[None]:
        """A loss of the user's may remember what it sees, and must not carry this data into training."""
        state = PythonState(tuple(self._losses.values()))
        with put_back(state.parameters if state.users_functions else ()), state.put_back():
            yield

    def score(
        self,
        passes: int = 1,
        before_step: Callable[[], None] = lambda: None,
        after_step: Callable[[Any], None] = lambda values: None,
    ) -> dict[str, Any]:
        """Each metric's score, and then the loss. The wrapper must be in evaluation mode.

        `passes` says how often the run has scored this data, with this time. The more often, the more is compiled.
        """
        tallies: list[Any] = []

        def batches() -> Iterator[tuple[list[Any], dict[str, Any]]]:
            for batch, count in self._counted_batches():
                before_step()
                own = self._forward(batch.data, is_rare=count * passes < _BATCHES_FOR_A_COMPILATION)
                for *values, tally in self._of_all_ranks(batch, *own):
                    tallies.append(tally)
                    after_step(values)
                    split = len(values) - len(self._keywords)
                    yield values[:split], dict(zip(self._keywords, values[split:], strict=True))

        with self._losses_untouched():
            scores: dict[str, Any] = self.evaluator.metrics.score(batches())
        scores |= {name: value for name, value in self._mean_losses(tallies).items() if name not in scores}
        if self.evaluator.best and not isinstance(scores.get(self.evaluator.best), (int, float)):
            problem = f"the best checkpoint goes by {self.evaluator.best}, which gives no single number."
            raise ConfigError(problem, fix="name another metric as the Evaluator's `best`, or give best='loss'.")
        return scores

    def _mean_losses(self, tallies: list[Any]) -> dict[str, float]:
        """From each batch's (sum, count) of each loss. Empty if any batch had to do without the losses."""
        if not self._losses or not all(map(len, tallies)):
            return {}
        sums, counts = sum(tallies, np.zeros((len(self._losses), 2))).T
        means = dict(zip(self._losses, (sums / np.maximum(counts, 1e-12)).tolist(), strict=True))
        return {LOSS: sum(means.values())} | {f"{LOSS}_{name}": mean for name, mean in means.items() if len(means) > 1}

    def _counted_batches(self) -> Iterator[tuple[Batch, int]]:
        """Each with how many of this pass have had its shape. All but the last are taken to be like the first."""
        counts = Counter[Any]()
        for batch in self.loader.epoch(0):
            shapes = tuple(getattr(part, "shape", None) for part in as_dict(batch.data).values())
            counts[shapes] += 1 if counts or self.loader.is_stream else max(len(self.loader) - 1, 1)
            yield batch, counts[shapes]

    def _of_all_ranks(self, batch: Batch, values: list[Any], tallies: list[list[float]]) -> list[list[Any]]:
        """A rank that only repeated a sample, to keep step with the others, is left out."""
        pairs = [
            tally if len(tally) == 2 else (tally[0] * (1 if loss.is_sum else batch.size), batch.size)
            for loss, tally in zip(self._losses.values(), tallies, strict=False)
        ]
        own = [*values, np.reshape(pairs, (-1, 2))] if batch.size else []
        return [arrays for arrays in self._cluster.gathered(own) if arrays]
