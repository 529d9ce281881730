"""A phase: one optimizer on some parameters, with its losses."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..backend.cluster import Cluster
from ..backend.inner_gradients import InnerGradients
from ..backend.layers import layers_of, statistics_of
from ..backend.precision import LossScale
from ..config.errors import ConfigError
from ..models.model import Model
from ..runs.arrays import Arrays
from ..runs.checkpoints import Checkpoint
from .feed import MicroBatch
from .graph import Graph, Options, Term
from .keys import PhaseSettings
from .optimization import Optimization
from .passes import Passes

_QUICK_SWITCHES, _FEW_STEPS = 5, 40


class Outcome(NamedTuple):
    """Of one update."""

    losses: dict[str, float]  # by term
    gradient_norm: float  # before clipping
    is_applied: bool  # false if the gradient or the batch statistics were not finite
    predictions: list[Any]  # for each part's first batch, if asked for

    @property
    def loss(self) -> float:
        return sum(self.losses.values())


class Phase:
    def __init__(
        self,
        name: str,
        settings: PhaseSettings,
        terms: Sequence[Term],
        model: Model,
        options: Options,
        compile: bool,
        cluster: Cluster,
    ) -> None:
        self.name, self.every, self.terms = name, settings.every, terms
        self._model, self._options, self._compile, self._cluster = model, options, compile, cluster
        self._candidates = _candidates(model, settings.params, terms)
        self._normalisers = [layer for layer in layers_of(model.wrapper).values() if statistics_of(layer)]
        self._trained = self._trainable()
        if not self._trained:
            raise ConfigError("no parameter is left to train.", fix="freeze less, or give the network parameters.")
        self.optimization = Optimization(settings, model.network, self._trained)
        self.loss_scale = LossScale() if options.is_scaled else None
        self.skipped_steps = 0  # in a row
        self.is_sound = True  # false once a failure has come in the middle of changing the weights
        self.eager_reason: str | None = None  # why it has given up compiling
        self._steps_since_switches: list[int] = []
        self._switches: Any = None
        self._loaded: dict[str, Any] | None = None  # a checkpoint's state, until its arrays follow
        self.follow_switches()

    @property
    def is_compiled(self) -> bool:
        return self.passes.update.is_compiled

    def _trainable(self) -> list[Any]:
        return [parameter for parameter in self._candidates if parameter.requires_grad]

    def _read_switches(self) -> list[bool]:
        return [one.requires_grad for one in self._candidates] + [one.training for one in self._normalisers]

    def follow_switches(self) -> bool:
        """Catch up with what has been frozen or unfrozen. False if nothing is left to train for now."""
        if (switches := self._read_switches()) == self._switches:
            return True
        if not (trainable := self._trainable()):
            return False
        if list(map(id, trainable)) != list(map(id, self._trained)):
            self.optimization.retrain(trainable)
        self._switches, self._trained = switches, trainable
        self._make_passes()
        self._count_switch()
        return True

    def _make_passes(self) -> None:
        statistics = [one for layer in self._normalisers if layer.training for one in statistics_of(layer)]
        graph = Graph(self._model, self.terms, self.optimization, statistics, self._options)
        self.passes = Passes(graph, self.terms, self._compile and not self.eager_reason, self._cluster, self.go_eager)

    def _count_switch(self) -> None:
        self._steps_since_switches = [*self._steps_since_switches[-_QUICK_SWITCHES:], 0]
        if len(self._steps_since_switches) > _QUICK_SWITCHES and sum(self._steps_since_switches) < _FEW_STEPS:
            self.go_eager("layers keep being frozen and unfrozen, and each change would compile the step again")

    def go_eager(self, reason: str) -> None:
        if self._compile and not self.eager_reason:
            self.eager_reason = reason
            self.passes.accumulate.is_compiled = self.passes.update.is_compiled = False

    def update(
        self, parts: Sequence[MicroBatch], seed: int, is_alone: bool, check_labels: Callable[[], None]
    ) -> Outcome:
        """Accumulate the gradients of these parts, and apply them. Unless it `is_alone`, other phases run between.

        After a failure all is as it was before the call, if the phase still `is_sound`.
        """
        keys = self._model.randomness.read_keys()
        self.passes.remember_statistics(may_have_changed=not is_alone)
        try:
            outcome = self._outcome(parts, [(seed + index) % 2**32 for index in range(1, len(parts) + 1)])
            if not outcome.is_applied:
                self.passes.restore_statistics()
                if not self.skipped_steps and not math.isfinite(outcome.loss):
                    check_labels()
                self._cluster.meet()  # the cause may be another rank's failure
        except Exception:
            self.passes.restore_statistics()
            self._model.randomness.write_keys(keys)
            raise
        self._steps_since_switches[-1] += 1
        self.skipped_steps = 0 if outcome.is_applied else self.skipped_steps + 1
        if self.loss_scale:
            self.loss_scale.update(outcome.is_applied)
        return outcome

    def _outcome(self, parts: Sequence[MicroBatch], seeds: list[int]) -> Outcome:
        passes, predictions = self.passes, []
        shares = passes.shares.of(parts, seeds) if passes.shares else [None] * len(parts)
        try:
            for index, part in enumerate(parts):
                run = passes.update if index == len(parts) - 1 else passes.accumulate
                with InnerGradients():
                    report, *prediction = run(self._inputs(part, shares[index]), seeds[index])
                self._model.randomness.after_pass()
                predictions += [value.asnumpy().copy() for value in prediction]
            values, count = report.asnumpy(), 1 + len(self.terms)
        except Exception:
            self.is_sound = passes.abandon()
            raise
        if is_applied := math.isfinite(values.sum() if values.size > count else values[0]):
            passes.note_update(statistics=values[count:])
        squared_norm, *losses = values[:count].tolist()
        named = {term.name: loss for term, loss in zip(self.terms, losses, strict=True)}
        return Outcome(named, math.sqrt(squared_norm), is_applied, predictions)

    def _inputs(self, part: MicroBatch, shares: Any) -> list[dict[str, Any]]:
        controls = {} if shares is None else {"shares": shares}
        if self.loss_scale:
            controls["scale"] = np.array([self.loss_scale.value], np.float32)
        return [*part.batches, controls] if controls else part.batches

    def rehearse(self, part: MicroBatch) -> Any:
        """Run the forward pass eagerly, leaving no trace."""
        shares = np.ones(len(self.terms), np.float32) if self._options.is_shared else None
        return self.passes.update.rehearse(self._inputs(part, shares))

    # What a checkpoint keeps

    @property
    def _prefix(self) -> str:
        return f"{self.name}/" if self.name else ""

    def state_dict(self) -> dict[str, Any]:
        return {
            "skipped_steps": self.skipped_steps,
            "loss_scale": self.loss_scale and self.loss_scale.state_dict(),
            "optimization": self.optimization.state_dict(),
            "compiled": [self.passes.accumulate.state_dict(), self.passes.update.state_dict()],
            "eager_reason": self.eager_reason,
            "steps_since_switches": self._steps_since_switches,
            "has_new_switches": self._read_switches() != self._switches,
        }

    def files(self) -> dict[str, Arrays]:
        return {"optimizer": {self._prefix + name: array for name, array in self.optimization.arrays().items()}}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._loaded, self.skipped_steps = state, state["skipped_steps"]
        if self.loss_scale and state["loss_scale"]:
            self.loss_scale.load_state_dict(state["loss_scale"])

    def load_files(self, checkpoint: Checkpoint) -> None:
        if (state := self._loaded) is None:
            return
        self.follow_switches()
        stored, prefix = checkpoint.weights("optimizer"), self._prefix
        arrays = {key.removeprefix(prefix): stored[key] for key in stored if key.startswith(prefix)}
        self.optimization.load(state["optimization"], arrays)
        self._make_passes()
        # Compiled and eager results may differ in their last bit, so each choice must be that of an unbroken run.
        self._steps_since_switches = state.get("steps_since_switches", [0])
        if state.get("has_new_switches"):
            self._count_switch()
        elif "compiled" in state:
            self.passes.accumulate.load_state_dict(state["compiled"][0])
            self.passes.update.load_state_dict(state["compiled"][1])

    def stay_eager(self) -> None:
        """Give up compiling if the loaded run had."""
        if self._loaded and (reason := self._loaded.get("eager_reason")):
            self.go_eager(reason)


def _candidates(model: Model, patterns: Any, terms: Sequence[Term]) -> list[Any]:
    """The parameters that a phase trains while they are not frozen: those that match, and its losses' own."""
    of_wrapper = list(model.wrapper.get_parameters())
    known, chosen = set(map(id, of_wrapper)), set(map(id, model.tensors(patterns) if patterns else of_wrapper))
    of_losses = {id(one): one for term in terms for one in term.loss.get_parameters() if id(one) not in known}
    return [*(parameter for parameter in of_wrapper if id(parameter) in chosen), *of_losses.values()]
