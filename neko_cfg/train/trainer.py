"""The loop."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mindspore

from ..backend.cluster import join_cluster
from ..backend.precision import apply_precision
from ..backend.quick_layers import speed_up_pooling
from ..backend.randomness import make_restorable
from ..config.view import Config
from ..data.context import seeded_globals
from ..data.keymap import call_with
from ..evaluate.evaluator import Inference
from ..evaluate.metrics import as_plain
from ..runs.folder import RunFolder
from ..runs.storage import RunError
from . import state
from .feed import Feed
from .hooks import CheckpointHook, EvaluationHook, JsonLinesLogger, PlotHook, TerminalLogger
from .hooks.base import Hooks
from .hooks.summary import SummaryHook
from .optimization import Optimization, freeze
from .parts import Parts
from .step import Outcome, Part, TrainingStep


class Trainer:
    """Builds all that a config names, and runs it. Hooks see it as `trainer`."""

    folder: RunFolder
    parts: list[Part]  # the batches of the current step
    samples: int  # how many those hold, on all ranks
    outcome: Outcome

    def __init__(self, config: Config, is_restoring: bool = False) -> None:
        self.config = config
        self.built = built = Parts(config)
        built.select_device()
        self.cluster = cluster = join_cluster()

        self.wrapper = built.wrapper(is_restoring)
        self.network = self.wrapper.model
        self.settings = settings = built.settings()
        loaders = built.loaders(settings.workers, cluster)
        self.classes = built.classes(loaders)
        self.feed = Feed(loaders, settings.gradient_accumulation_steps)
        self.terms = built.terms(settings.loss, loaders)
        self.evaluator, self._evaluation_data = built.evaluator(self.classes, settings.workers, cluster)

        with built.blaming("train", "freeze"):
            self._frozen_layers = freeze(self.network, settings.freeze)
        with built.blaming("train", "precision"):
            apply_precision(self.wrapper, settings.precision)
        speed_up_pooling(self.wrapper)
        self.dropout_keys = make_restorable(self.wrapper, built.seed, cluster.rank)
        self.enter_training_mode()
        with built.blaming("train", "layers" if settings.layers else "optimizer"):
            cells = [self.wrapper, *(term.loss for term in self.terms)]
            trainable = {id(parameter): parameter for cell in cells for parameter in cell.trainable_params()}
            self.optimization = Optimization(settings, self.network, list(trainable.values()))
            self.optimizer = self.optimization.optimizer
        with built.blaming("train"):
            self.training_step = TrainingStep(
                self.wrapper, self.terms, self.optimizer, settings, cluster, self._on_eager
            )
            summary = SummaryHook(settings.metrics)
            summary.metrics.suit(next(iter(loaders.values())).dataset)
        sources = self.evaluator.sources if self.evaluator else ()
        self._inference = Inference(self.wrapper, sources, lambda reason: None, settings.compile)

        standard = dict(terminal=TerminalLogger(), json=JsonLinesLogger(), plot=PlotHook(), summary=summary)
        standard |= dict(evaluation=EvaluationHook(), checkpoint=CheckpointHook())
        with built.blaming("hooks"):
            self.hooks = Hooks(standard | built.get("hooks", default={}), cluster.rank == 0)

        by_epochs = settings.train_epochs and settings.train_epochs * self.feed.steps_per_epoch
        self.total_steps = min(steps for steps in (by_epochs, settings.train_steps) if steps)
        self.total_epochs = math.ceil(self.total_steps / self.feed.steps_per_epoch)
        self.step = 0  # optimizer updates so far
        self.epoch = 0  # the one under way, counted from 1
        self.skipped_steps = 0  # in a row, for a gradient that was not finite
        self.best_step: int | None = None
        self.stop_step: int | None = None  # where a hook has asked for an early end
        self.earliest_stop = 0  # the first step that can still be evaluated
        self.record: dict[str, Any] = {}  # what will be logged for this step
        self.latest: dict[str, Any] = {}  # the last logged value of each quantity
        self.wants_interrupt = self.is_interrupted = False

    def run(self) -> None:
        """Train from `self.step` until the run is finished or interrupted."""
        first = self.step
        if self.evaluator and not self.is_finished:  # better to fail now than after the first epoch
            next(self._inference.over(self._evaluation_data.epoch(0)))
            self.enter_training_mode()
        with contextlib.closing(self.feed.steps(first)) as steps:
            while not (self.is_finished or self.is_interrupted):
                if self.step % self.feed.steps_per_epoch == 0:
                    self._begin_epoch(is_repeat=False)
                elif self.step == first:
                    self._begin_epoch(is_repeat=True)
                self.parts, self.samples = next(steps)
                self.optimization.set_step(self.step, self.total_steps)
                self.emit("before_train_step")
                self.outcome = self.training_step(self.parts, self._step_seed(), self.wants_interrupt)
                self.step += 1
                self._watch_gradient()
                self.emit("after_train_step")
                if self.ends_epoch:
                    self.emit("after_train_epoch")
                self.is_interrupted = self.outcome.must_stop and not self.is_finished
                self.emit("between_steps")

    # What hooks may ask and do

    @property
    def ends_epoch(self) -> bool:
        return self.every(self.feed.steps_per_epoch)

    @property
    def is_finished(self) -> bool:
        return self.step >= self.total_steps or (self.stop_step is not None and self.step >= self.stop_step)

    @property
    def loss(self) -> float:
        return sum(self.outcome.losses)

    def every(self, steps: int | None) -> bool:
        return bool(steps and self.step % steps == 0)

    def log(self, values: dict[str, Any]) -> None:
        """Add to this step's record."""
        self.record |= {name: as_plain(value) for name, value in values.items()}

    def say(self, text: str) -> None:
        self.emit("on_message", text)

    def stop(self, reason: str) -> None:
        """Finish after this step, or the next if it is too late to evaluate this one. All ranks must call it."""
        if self.stop_step is None:
            self.stop_step = max(self.step, self.earliest_stop)
            self.say(f"Stopping early: {reason}.")

    def evaluate(self) -> dict[str, Any]:
        with state.averaged_weights(self):
            self.emit("before_eval_epoch")
            scores: dict[str, Any] = self.evaluator.metrics.score(self._evaluation_steps())
        self.enter_training_mode()
        self.log({f"eval/{name}": score for name, score in scores.items()})
        self.emit("after_eval_epoch", scores)
        return scores

    def save(self) -> Path:
        self.emit("before_save")
        path = state.save_checkpoint(self)
        self.emit("after_save", path)
        return path

    def forward_eagerly(self, batch: dict[str, Any], training: bool) -> dict[str, Any]:
        """The wrapper's outputs for a batch of arrays, without compiling."""
        if not training:
            self.wrapper.set_train(False)
        with seeded_globals(0):
            outputs: dict[str, Any] = self.wrapper({key: mindspore.Tensor(array) for key, array in batch.items()})
        self.enter_training_mode()
        return outputs

    def enter_training_mode(self) -> None:
        # The network is told too, since it may have a set_train of its own.
        for cell in (self.wrapper, self.network, *(term.loss for term in self.terms)):
            cell.set_train()
        for layer in self._frozen_layers:
            layer.set_train(False)

    def emit(self, event: str, *arguments: Any) -> None:
        for listener in self.hooks.listeners[event]:
            listener(self, *arguments)

    def _begin_epoch(self, is_repeat: bool) -> None:
        """After a resume in mid-epoch, a hook without state needs the call again; one with state has had it."""
        self.epoch = self.step // self.feed.steps_per_epoch + 1
        for hook in self.hooks.values():
            if not (is_repeat and hook.state_dict()):
                hook.before_train_epoch(self)

    def _evaluation_steps(self) -> Iterator[list[Any]]:
        results = self._inference.over(self._evaluation_data.epoch(0))
        for _ in range(len(self._evaluation_data)):
            self.emit("before_eval_step")
            values = self.cluster.gathered(next(results))
            self.emit("after_eval_step", values)
            yield values

    def _step_seed(self) -> int:
        return hash((self.built.seed, self.cluster.rank, self.step))

    def _watch_gradient(self) -> None:
        self.skipped_steps = 0 if self.outcome.is_applied else self.skipped_steps + 1
        if self.skipped_steps == 1 and not math.isfinite(self.loss):
            self._check_labels()
        if self.skipped_steps == 1 and math.isfinite(self.outcome.gradient_norm):
            self.say(f"Step {self.step} is skipped: batch norm got no finite statistics, as from a single sample.")
        elif self.skipped_steps == 1 and not self.training_step.loss_scale:
            self.say(f"Step {self.step} is skipped: its gradient is not finite (loss {self.loss:.4g}).")
        if self.skipped_steps >= min(self.settings.max_skipped_steps, self.total_steps):
            raise RunError(
                f"the gradient was not finite for {self.skipped_steps} steps in a row, up to step {self.step}. "
                "None of them changed the weights. Lower the learning rate, or look for NaN in the data."
            )

    def _check_labels(self) -> None:
        """A compiled loss can answer a label that does not fit only with NaN. Here it can say why."""
        for term in self.terms:
            for batch in (part.batches[term.dataset] for part in self.parts if hasattr(term.loss.loss, "check")):
                values = {"pred": self.forward_eagerly(batch, training=False), "inputs": batch}
                with self.built.blaming("train", "loss"):
                    call_with(term.loss.loss.check, values, term.loss.arguments)

    def _on_eager(self, reason: str) -> None:
        self.say(f"Training eagerly, which is slower, because the step cannot be compiled: {reason}.")
