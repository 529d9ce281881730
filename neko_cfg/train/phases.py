"""The phases of a run, from its config: which losses each has on which datasets, and when it is due."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ..backend.cluster import Cluster
from ..config.errors import ConfigError, suggest
from ..data.keymap import call_with
from ..models.model import Model
from ..runs.storage import RunError
from .assembly import Assembly
from .feed import MicroBatch
from .graph import Options, Term
from .keys import PhaseSettings, Settings
from .loss import CrossEntropyLoss, LossGroup
from .phase import Outcome, Phase


class Phases(dict[str, Phase]):
    """By name, in the order in which they run. `say` tells the user."""

    def __init__(
        self,
        assembly: Assembly,
        model: Model,
        settings: Settings,
        loaders: dict[str, Any],
        cluster: Cluster,
        say: Callable[[str], None],
    ) -> None:
        self._assembly, self._model, self._settings, self._say = assembly, model, settings, say
        self._seed, self._has_said_eager = (assembly.seed, cluster.rank), False
        self._done: dict[str, Outcome] = {}  # in the step under way
        own = {name: assembly.phase_settings(name) for name in assembly.losses()}
        self._closing = min(reversed(own), key=lambda name: own[name].every)  # the last of those that run most often
        is_unclaimed = bool(settings.metrics)  # the first phase on the first dataset predicts for those
        for name, group in assembly.losses().items():
            with assembly.blaming(*assembly.phase_key(name, "loss")):
                terms = list(_terms(group, loaders))
            predicts = is_unclaimed and terms[0].dataset == 0
            is_unclaimed &= not predicts
            self[name] = self._phase(name, own[name], terms, predicts, cluster)
        used = {term.dataset for phase in self.values() for term in phase.terms}
        for dataset in (name for index, name in enumerate(loaders) if index not in used):
            with assembly.blaming("train", "loss"):
                raise ConfigError(f"no loss applies to the dataset {dataset!r}.", fix="name it in a loss's `datasets`.")

    def _phase(self, name: str, own: PhaseSettings, terms: list[Term], predicts: bool, cluster: Cluster) -> Phase:
        assembly, settings = self._assembly, self._settings
        options = Options(
            accumulates=settings.gradient_accumulation_steps > 1,
            ranks=cluster.ranks,
            is_scaled=settings.precision == "fp16",
            gives_predictions=predicts,
            max_norm=own.max_grad_norm,
            closes_step=name == self._closing,
            quick_layers=settings.quick_layers,
        )
        with assembly.blaming(*assembly.phase_key(name, "params")):
            self._model.tensors(own.params)
        with assembly.blaming(*assembly.phase_key(name, "layers" if own.layers else "optimizer")):
            return Phase(name, own, terms, self._model, options, settings.compile, cluster)

    @property
    def is_compiled(self) -> bool:
        return all(phase.is_compiled for phase in self.values())

    @property
    def are_sound(self) -> bool:
        return all(phase.is_sound for phase in self.values())

    def prepare(self, step: int, total: int | None, lr_scale: float) -> list[Phase]:
        """The phases that are due after `step` steps, each with the parameters and rates that it is to use."""
        due = [phase for phase in self.values() if (step + 1) % phase.every == 0 and phase.follow_switches()]
        for phase in due:
            phase.optimization.set_step(step, total, lr_scale)
        return due

    def run(self, due: Sequence[Phase], parts: Sequence[MicroBatch], step: int) -> dict[str, Outcome]:
        """Update each. If one fails, a resume goes on with that one."""
        for index, phase in enumerate(due):
            if phase.name not in self._done:
                seed = hash((*self._seed, step, index) if index else (*self._seed, step))
                check_labels = functools.partial(self._check_labels, phase, parts)
                self._done[phase.name] = phase.update(parts, seed, len(self) == 1, check_labels)
            if phase.eager_reason and not self._has_said_eager:
                self._has_said_eager = True
                self._say(f"Training eagerly, which is slower, because {phase.eager_reason}.")
        is_frozen = self._closing not in self._done and (step + 1) % self[self._closing].every == 0
        if is_frozen and any(outcome.is_applied for outcome in self._done.values()):
            self._model.close_step()
        outcomes, self._done = self._done, {}
        return outcomes

    def explain_skips(self, outcomes: dict[str, Outcome], step: int, total: int | None) -> None:
        """Say why an update was not applied, and end the run if that goes on."""
        for name, outcome in outcomes.items():
            if outcome.is_applied:
                continue
            phase = self[name]
            skipped = f"Step {step}{name and f' of {name}'} is skipped"
            if phase.skipped_steps == 1 and math.isfinite(outcome.gradient_norm):
                self._say(f"{skipped}: batch norm got no finite statistics, as from a single sample.")
            elif phase.skipped_steps == 1 and not phase.loss_scale:
                self._say(f"{skipped}: its gradient is not finite (loss {outcome.loss:.4g}).")
            if phase.skipped_steps >= min(self._settings.max_skipped_steps, total or math.inf):
                raise RunError(
                    f"the gradient was not finite for {phase.skipped_steps} steps in a row, up to step {step}. "
                    "None of them changed the weights. Lower the learning rate, or look for NaN in the data."
                )

    def _check_labels(self, phase: Phase, parts: Sequence[MicroBatch]) -> None:
        """A compiled loss can answer a label that does not fit only with NaN. Here it can say why."""
        for term in (term for term in phase.terms if isinstance(term.loss.loss, CrossEntropyLoss)):
            for batch in (part.batches[term.dataset] for part in parts):
                values = {"pred": self._model.outputs(batch), "inputs": batch}
                with self._assembly.blaming(*self._assembly.phase_key(phase.name, "loss")):
                    call_with(term.loss.loss.check, values, term.loss.arguments)

    def unsaved_state(self, part: MicroBatch) -> list[str]:
        """What a step draws on or changes, and no checkpoint holds."""
        rehearsals = [phase.rehearse(part) for phase in self.values()]
        operators = sorted({name for rehearsal in rehearsals for name in rehearsal.random_operators})
        saved = {name.rpartition(".")[2] for name in self._model.wrapper.state_dict()}
        changed = {label for one in rehearsals for label in one.changed if label.rpartition(".")[2] not in saved}
        return [f"a random operator ({', '.join(operators)}; Noise can be saved)"] * bool(operators) + sorted(changed)

    def state_dict(self) -> dict[str, Any]:
        return {"done": {name: list(outcome) for name, outcome in self._done.items()}}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._done = {name: Outcome(*outcome) for name, outcome in state["done"].items() if name in self}


def _terms(group: LossGroup, loaders: dict[str, Any]) -> Iterator[Term]:
    if not group:
        raise ConfigError("there is no loss.", fix="give one, such as CrossEntropyLoss().")
    for unknown in {name for container in group.values() for name in container.datasets} - set(loaders):
        raise ConfigError(f"data_train has no dataset {unknown!r}.", fix=suggest(unknown, loaders))
    for index, (dataset, loader) in enumerate(loaders.items()):
        for name, container in group.items():
            if dataset not in (container.datasets or [dataset]):
                continue
            if type(container.loss) is CrossEntropyLoss and getattr(loader.dataset, "is_multi_label", False):
                raise ConfigError(f"{dataset} has several labels a sample.", fix="use nn.BCEWithLogitsLoss().")
            # A term's label holds only what tells it from the others.
            words = {name: len(group) > 1, dataset: len(container.datasets or loaders) > 1}
            label = "_".join(word for word, is_needed in words.items() if is_needed) or name
            yield Term(label, index, container, getattr(loader.dataset, "loss_weight", 1.0))
