"""The trainer: the life of a run, from its folder to its last line."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ..backend.cluster import OtherRankFailed, join_cluster
from ..backend.environment import batch_scheduling
from ..config.errors import ConfigError, describe
from ..models.weights import Patterns
from ..runs.checkpoints import Checkpoints
from ..runs.folder import RunFolder
from ..runs.format_1 import forget_scheduled_rates
from ..runs.output import forgiving_output
from ..runs.recorder import Recorder, is_picture
from ..runs.signals import Interruption, on_signals
from . import announcements, keeping
from .assembly import Assembly
from .checkpointing import load_parts, save_parts
from .datasets import RunData
from .evaluation import Evaluations
from .feed import Feed, MicroBatch
from .hooks import Hook, standard_hooks
from .hooks.base import Hooks
from .phase import Outcome
from .phases import Phases


class Trainer:
    """Builds all that a config names, and runs it. Hooks see it as `trainer`."""

    def __init__(self, assembly: Assembly, hooks: Iterable[Hook] | Mapping[str, Hook] = ()) -> None:
        self.assembly = assembly
        assembly.select_device()
        self.cluster = cluster = join_cluster()
        self.model = model = assembly.model(cluster)
        self.settings = settings = assembly.settings()
        self.data = RunData(assembly, cluster)
        self.data.open_training(model.wrapper)
        self.feed = Feed(self.data.training, settings.gradient_accumulation_steps)
        losses = assembly.losses()
        model.add_losses(losses.values())
        self.evaluations = Evaluations(assembly, model, self.data, losses, cluster)
        with assembly.blaming("train", "freeze"):
            model.tensors(settings.freeze)
        with assembly.blaming("train", "ema_decay"):
            model.begin_training(settings.freeze, settings.ema_decay)
        self.phases = Phases(assembly, model, settings, self.data.training, cluster, self.say)
        with assembly.blaming("train", "metrics"):
            standard = standard_hooks(self)
        with assembly.blaming("hooks"):
            self.hooks = Hooks(self, standard, assembly.get("hooks", default={}), hooks)

        self.step = 0  # steps done so far
        self.epoch = 0  # the one under way, counted from 1
        self.lr_scale = 1.0  # a factor on every learning rate, over any schedule, for hooks to set
        self.best_step: int | None = None
        self.scored_step: int | None = None  # of the last evaluation
        self.stop_step: int | None = None  # where a hook has asked for an early end
        self.outcomes: dict[str, Outcome] = {}  # of the phases that ran in the last step
        self.parts: list[MicroBatch] = []  # the batches of the current step
        self.status = "new"  # then "running", and at last "finished", "interrupted" or "failed"
        self.recorder = Recorder(RunFolder("."), writes=False)  # until the run has a folder

    # The life cycle

    def run(self, folder: RunFolder | None = None, is_changed: bool = False) -> None:
        """Train in a new run folder, or go on in `folder`. `is_changed` says that its config has been overridden."""
        is_new, is_main = folder is None, self.cluster.rank == 0
        folder = folder or keeping.new_folder(self.assembly, self.cluster)
        self.recorder, interruption = Recorder(folder, writes=is_main), Interruption()
        with contextlib.ExitStack() as stack:
            stack.enter_context(folder.held() if is_main else contextlib.nullcontext())
            notes = [] if is_new else self._restore(is_changed)
            if is_main:
                notes += keeping.keep_config(self, is_new or is_changed)
            for context in (on_signals(interruption), forgiving_output(), batch_scheduling()):
                stack.enter_context(context)
            stack.callback(self.hooks.emit, "close")
            stack.callback(self.feed.close)
            try:
                self._run(notes, interruption)
            except BaseException as error:
                self.status = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
                with contextlib.suppress(OSError):
                    self.recorder.note(f"Failed after step {self.step}. {describe(error)}")
                raise

    def _restore(self, is_changed: bool) -> list[str]:
        """Go back to the newest intact checkpoint, and give what the user should know about that."""
        notes, checkpoints = keeping.code_changes(self.folder), Checkpoints(self.folder.path)
        is_edited = bool(notes)
        checkpoint = checkpoints.newest_intact(lambda damage: notes.append(f"Passing over a checkpoint: {damage}"))
        if checkpoint:
            forget_scheduled_rates(checkpoint.state, self.assembly.overrides)
            load_parts(checkpoint, self._stateful_parts())
            if not (is_changed or is_edited):  # else the step may compile now
                for phase in self.phases.values():
                    phase.stay_eager()
            notes += self.hooks.absent()
        self.cluster.meet()  # no rank may still be reading when the first changes the folder
        if self.cluster.rank == 0:
            checkpoints.set_aside_after(self.step)
        self.recorder.rewind(self.step - self.hooks.is_pending("records"))
        if is_changed:  # the user wants more of a run that may have stopped early
            self.stop_step = None
        if checkpoint:
            self.hooks.emit("after_load")
        return notes

    def _run(self, notes: list[str], interruption: Interruption) -> None:
        self.status, started = "running", time.monotonic()
        first_step, stored_best = self.step, self.best_step
        self._require_length_for_schedules()
        self.hooks.begin_run()
        for line in (*announcements.opening(self), *notes, *self.data.notes):
            self.say(line)
        with self._saving_on_failure():
            self._finish_earlier_work()
            if not self.is_finished:
                with self.model.evaluation_mode():
                    self.evaluations.try_once()
        while not self.is_finished and self.status == "running":
            self._take_step(interruption, is_first=self.step == first_step)
        with self._saving_on_failure():
            # A hook that comes after the checkpoint's may have ended the run, or an override chosen another best.
            is_stale = self.step == first_step and self.best_step != stored_best
            if "checkpoint" in self.hooks and self.step and (is_stale or not self._has_checkpoint()):
                self.save()
            self.cluster.meet()  # the last moment at which another rank can report a failure
        self.status = "finished" if self.is_finished else "interrupted"
        self.hooks.emit("after_run")
        if self.cluster.rank == 0:
            announcements.conclude(self, time.monotonic() - started)

    def _require_length_for_schedules(self) -> None:
        if self.total_steps is None and any(phase.optimization.has_schedule for phase in self.phases.values()):
            self.feed.count_batches(self.say)
            if self.total_steps is None:
                problem = "a schedule needs the run's length, and a stream has none."
                raise ConfigError(problem, fix="set train.train_steps.")

    def _finish_earlier_work(self) -> None:
        """What a failure left undone at the checkpoint's step; and a score, if a shorter length now ends the run."""
        if self.is_finished and self.evaluations and self.scored_step != self.step and not self.hooks.pending:
            self.recorder.reopen(self.step)
            self.hooks.plan("between_steps")
        if self.hooks.pending:
            self.parts = self.feed.peek()
            self.hooks.work_off()

    def _take_step(self, interruption: Interruption, is_first: bool) -> None:
        self.hooks.begin_step()
        with self._saving_on_failure():
            if self.feed.steps == 0:
                self.epoch = self.feed.epochs + 1
                self.hooks.emit("before_train_epoch")
            elif is_first:
                self.hooks.repeat_epoch_start()
            self.parts = self.feed.peek()
            self.hooks.emit("before_train_step")
            if is_first:
                self._inspect_step()
            due = self.phases.prepare(self.step, self.total_steps, self.lr_scale)
            (must_stop,) = self.cluster.summed([interruption.is_wanted])
            self.outcomes = self.phases.run(due, self.parts, self.step)
        self.step += 1
        self.feed.advance()
        self.hooks["records"].note_step(self)  # type: ignore[attr-defined]
        self.phases.explain_skips(self.outcomes, self.step, self.total_steps)
        self.hooks.end_step(self.ends_epoch)
        self.status = "interrupted" if must_stop else "running"
        with self._saving_on_failure():
            self.hooks.work_off()

    def _inspect_step(self) -> None:
        part = self.parts[0]
        self.data.note_inputs(part.batches[0])
        for phase in self.phases.values():
            self.model.randomness.check_recomputed(lambda phase=phase: phase.rehearse(part))  # type: ignore[misc]
        for what in (*self.data.inexact_parts(), *self.phases.unsaved_state(part)) if self.step else ():
            self.say(f"This resume is not exact: no checkpoint can hold the state of {what}.")

    @contextlib.contextmanager
    def _saving_on_failure(self) -> Iterator[None]:
        """So that no training is lost. A resume does what is still pending."""
        try:
            yield
        except Exception as error:
            if not self.phases.are_sound:
                self.say(f"Step {self.step + 1} failed while it changed the weights, so they are not saved.")
                raise
            if not isinstance(error, OtherRankFailed):
                self.cluster.announce_failure()
            is_saved = not self.hooks.pending and self._has_checkpoint()
            if self.cluster.rank == 0 and self.step and "checkpoint" in self.hooks and not is_saved:
                with contextlib.suppress(Exception):  # the first error is the one to report
                    self._write_checkpoint()
                    self.say(f"Saved at step {self.step}. After the repair: {announcements.how_to_resume(self)}")
            self.cluster.meet()  # a launcher stops all ranks as soon as one has ended
            raise

    # What hooks may ask

    @property
    def folder(self) -> RunFolder:
        return self.recorder.folder

    @property
    def config(self) -> Any:
        return self.assembly.written

    @property
    def wrapper(self) -> Any:
        return self.model.wrapper

    @property
    def network(self) -> Any:
        """The network of a `SingleWrapper`; any other wrapper itself."""
        return self.model.network

    @property
    def optimizer(self) -> Any:
        """That of the first phase. Freezing and unfreezing make a new one."""
        return next(iter(self.phases.values())).optimization.optimizer

    @property
    def classes(self) -> list[str] | None:
        return self.data.classes

    @property
    def latest(self) -> dict[str, Any]:
        """The last logged value of each quantity."""
        return self.recorder.latest

    @property
    def loss(self) -> float:
        """Of the last step, added up over the phases that ran."""
        return sum(outcome.loss for outcome in self.outcomes.values())

    @property
    def total_steps(self) -> int | None:
        """None if the run ends with an epoch of a stream, whose length is not known."""
        left = self.feed.steps_until(self.settings.epochs) if self.settings.epochs else None
        by_epochs = None if left is None else self.step + left
        return min((steps for steps in (by_epochs, self.settings.train_steps) if steps is not None), default=None)

    @property
    def ends_epoch(self) -> bool:
        return self.feed.steps == 0

    @property
    def is_finished(self) -> bool:
        limits = (self.settings.train_steps, self.stop_step)
        epochs = self.settings.epochs
        return any(limit and self.step >= limit for limit in limits) or bool(epochs and self.feed.epochs >= epochs)

    def every(self, steps: int | None) -> bool:
        return bool(steps and self.step % steps == 0)

    # What hooks may do

    def log(self, values: Mapping[str, Any]) -> None:
        """Add numbers to this step's record. A Pillow image goes to images/, and to the loggers that take pictures."""
        for name, value in values.items():
            if is_picture(value):
                self.hooks.emit("on_picture", name, self.recorder.save_picture(name, value, self.step))
            else:
                self.recorder.add({name: value})

    def say(self, text: str) -> None:
        """Print a line, and keep it in train.log."""
        self.recorder.note(text)
        self.hooks.emit("on_message", self.folder.redacted(text))

    def stop(self, reason: str) -> None:
        """Finish after this step, or the next if it is too late to score this one. All ranks must call it."""
        if self.stop_step is None:
            is_scored = self.scored_step == self.step or not self.evaluations or "evaluation" not in self.hooks
            is_in_time = self.hooks.is_pending("evaluation") or (is_scored and bool(self.hooks.pending))
            self.stop_step = self.step + (not is_in_time)
            self.say(f"Stopping early: {reason}.")

    def freeze(self, patterns: Patterns) -> None:
        """Stop training what matches these name patterns, batch statistics included."""
        self.model.set_trained(patterns, False)

    def unfreeze(self, patterns: Patterns) -> None:
        """Train what matches these name patterns, from the next step on."""
        self.model.set_trained(patterns, True)

    def averaged_weights(self) -> contextlib.AbstractContextManager[None]:
        """Within `with trainer.averaged_weights():` the network holds its moving average, if the run keeps one."""
        return self.model.averaged_weights()

    @contextlib.contextmanager
    def evaluating(self) -> Iterator[None]:
        """Within this, the network is as an evaluation finds it: averaged, and in evaluation mode."""
        with self.model.averaged_weights(), self.model.evaluation_mode():
            yield

    def evaluate(self, evaluators: Iterable[str] | None = None) -> dict[str, Any]:
        """Score the evaluators of these names, by default all, and log the scores."""
        emit = self.hooks.emit
        with self.evaluating():
            emit("before_eval_epoch")
            scores = self.evaluations.score(
                evaluators,
                self.step,
                self.epoch,
                before_step=lambda: emit("before_eval_step"),
                after_step=lambda values: emit("after_eval_step", values),
            )
        self.log({f"eval/{name}": score for name, score in scores.items()})
        emit("after_eval_epoch", scores)
        return scores

    def save(self) -> Path | None:
        """Write a checkpoint now, on the first rank, and give its folder."""
        if self.cluster.rank:
            return None
        self.hooks.emit("before_save")
        with self.hooks.as_if_done():
            path = self._write_checkpoint()
        self.hooks.emit("after_save", path)
        return path

    # What a checkpoint keeps

    def _has_checkpoint(self) -> bool:
        return self.step in Checkpoints(self.folder.path).steps()

    def _write_checkpoint(self) -> Path:
        checkpoints = Checkpoints(self.folder.path, self.folder.redacted)
        with self.hooks.as_after_last_step():
            path = save_parts(checkpoints, self.step, self._stateful_parts(), self.model.base())
        checkpoints.prune(self.settings.keep_last, self.best_step)
        return path

    def _stateful_parts(self) -> dict[str, Any]:
        """In the order in which they are loaded."""
        parts = dict(progress=self, recorder=self.recorder, data=self.data, feed=self.feed, model=self.model)
        parts |= {f"phase{name and '.'}{name}": phase for name, phase in self.phases.items()}
        return (
            parts
            | dict(phases=self.phases, hooks=self.hooks)
            | {f"hooks.{name}": hook for name, hook in self.hooks.items()}
        )

    def state_dict(self) -> dict[str, Any]:
        names = ("step", "epoch", "lr_scale", "best_step", "scored_step", "stop_step")
        outcomes = {name: list(outcome) for name, outcome in self.outcomes.items()}
        return {name: getattr(self, name) for name in names} | {"outcomes": outcomes}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.outcomes = {name: Outcome(*outcome) for name, outcome in state.get("outcomes", {}).items()}
