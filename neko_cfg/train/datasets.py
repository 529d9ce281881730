"""A run's data: its loaders, and what a checkpoint must know about them to use the run again."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..backend.cluster import Cluster
from ..config.errors import ConfigError
from ..config.partials import as_object
from ..config.view import error_at
from ..data.collate import for_network
from ..data.dataset import BaseDataset
from ..data.items import common_classes
from ..data.lists import as_loader
from ..data.loader import Loader, MindSporeLoader
from ..data.overlap import trained_on, unseen
from ..data.roster import Roster
from ..data.task import task_of
from ..models.heads import classes_for
from ..models.seen import seen_by
from ..runs.inputs import began_in_format_1
from .assembly import Assembly


def _sources(dataset: Any) -> list[Any]:
    return list(dataset.sources.values()) if isinstance(dataset, BaseDataset) else []


class RunData:
    """Training calls `open_training` and `open_evaluation`; inference loads the state, and opens only the second."""

    def __init__(self, assembly: Assembly, cluster: Cluster) -> None:
        self._assembly, self._cluster = assembly, cluster
        self._options = dict(workers=assembly.setting("workers"), summed=cluster.summed, **cluster._asdict())
        self.training: dict[str, Loader] = {}
        self.evaluation: dict[str, Loader] = {}  # by the evaluator's name
        self.classes: list[str] | None = None
        self.is_multi_label = False
        self.inputs: dict[str, Any] = {}  # the shape and type of one sample, which is all that exporting needs
        self.notes: list[str] = []  # for the user
        self.fitted: dict[str, Any] = {}  # what each source and step learnt from the training data
        self.task: dict[str, Any] | None = None  # how to predict for new samples, if the data says
        self._rosters: dict[str, dict[str, dict[str, Roster]]] = {"training": {}, "evaluation": {}}  # as stored
        self._format_1_samples: list[int] | None = None
        self._seen_before: list[Any] = []  # digests of what the loaded weights were trained on

    def open_training(self, wrapper: Any = None) -> None:
        """A head that `wrapper` has loaded from a run decides how the classes are numbered."""
        assembly, loaders = self._assembly, self.training
        for name, path in assembly.named("data_train", "dataset1").items():
            with assembly.blaming(*path):
                if (dataset := as_object(assembly.get(*path))) is not None:
                    loaders[name] = self._loader(dataset, True, seed=(assembly.seed, len(loaders)))
                    self._fit(loaders[name].dataset)
                    if not loaders[name].is_stream:
                        len(loaders[name])
        if not loaders:
            fix = "add one, such as dataset1=BaseDataset(...)."
            raise error_at(assembly.config, ("data_train",), "there is no dataset.", fix)
        datasets = [loader.dataset for loader in loaders.values()]
        self.classes = common_classes([one.classes for one in datasets if getattr(one, "classes", None)]) or None
        if wrapper is not None:
            with assembly.blaming("model", "wrapper"):
                self.classes = classes_for(wrapper, self.classes)
            self._seen_before = seen_by(wrapper)
        self.task = next((task.state_dict() for task in map(task_of, datasets) if task), None)
        self.is_multi_label = any(getattr(dataset, "is_multi_label", False) for dataset in datasets)
        for loader in loaders.values():
            self._use_classes(loader)

    def open_evaluation(self, name: str, dataset: Any) -> Loader:
        self.evaluation[name] = loader = self._loader(dataset, False)
        if not began_in_format_1():  # such a run must open as it was
            self._look_for_leaks(name, loader.dataset)
        self._restore("evaluation", name, loader)
        return loader

    def _look_for_leaks(self, name: str, dataset: Any) -> None:
        if self._seen_before and _sources(dataset):
            count, digests = len(dataset), np.concatenate(self._seen_before)
            dataset.sources = {key: unseen(source, digests) for key, source in dataset.sources.items()}
            dataset.use_classes(dataset.classes or [])
            if len(dataset) < count:
                problem = f"the loaded weights were trained on {count - len(dataset)} of its {count} samples"
                self.notes.append(f"The evaluation data {name} is cut short: {problem}.".replace("  ", " "))
        training = [source for loader in self.training.values() for source in _sources(loader.dataset)]
        if shared := [sample for source in _sources(dataset) for sample in trained_on(source, training)]:
            problem = f"{len(shared)} of its {len(dataset)} samples are trained on, such as {shared[0]}"
            self.notes.append(f"The evaluation data {name} will score too well: {problem}.".replace("  ", " "))

    def _loader(self, dataset: Any, training: bool, **options: Any) -> Loader:
        return as_loader(dataset, training, **options, **self._options)

    def _fit(self, dataset: Any) -> None:
        """Training datasets share what the first of them learnt, so that a token or a category has one number."""
        if hasattr(dataset, "use_fitted"):
            dataset.use_fitted(self.fitted, fit_others=True)
            self.fitted = dataset.fitted_state() | self.fitted
            self.notes += [part.note for part in getattr(dataset, "fitted", {}).values() if part.note]

    def _restore(self, role: str, name: str, loader: Loader) -> None:
        """Give a dataset the run's samples, classes and fitted state."""
        dataset = loader.dataset
        if isinstance(dataset, BaseDataset) and self._rosters["training"]:
            others = self._rosters["evaluation" if role == "training" else "training"].values()
            used = [roster.used_digests for rosters in others for roster in rosters.values()]
            barred = np.concatenate([np.zeros(0, np.uint64), *used])
            for changes in dataset.use_rosters(self._rosters[role].get(name, {}), barred):
                self.notes.append(f"The {role} data {name} has changed: {changes}.".replace("  ", " "))
        elif isinstance(dataset, BaseDataset) and self._format_1_samples is not None:
            self._require_same_split(dataset, self._format_1_samples)
        self._use_classes(loader)
        if hasattr(dataset, "use_fitted"):
            dataset.use_fitted(self.fitted, fit_others=role == "training" or self._format_1_samples is not None)

    def _require_same_split(self, dataset: BaseDataset, counts: list[int]) -> None:
        """Format 1 stored only how many samples there were. A split of any other number would be another split."""
        parts = [source for source in dataset.sources.values() if source.is_part]
        if not parts or (not self.training and sum(len(part.training_part()) for part in parts) in counts):
            return
        data = self if self.training else RunData(self._assembly, self._cluster)
        if not data.training:
            data.open_training()
        now = [len(loader.dataset) for loader in data.training.values() if isinstance(loader.dataset, BaseDataset)]
        if now != counts:
            problem = (
                f"the run trained on {counts} samples and there are now {now}, so its split cannot be found again."
            )
            raise ConfigError(problem, fix="restore the data, or give datasets that are not split.")

    def _use_classes(self, loader: Loader) -> None:
        """Every dataset numbers its labels by the run's class names."""
        if self.classes and getattr(loader.dataset, "classes", None) not in (None, self.classes):
            loader.dataset.use_classes(self.classes)

    def note_inputs(self, batch: Any) -> None:
        self.inputs = {key: [list(array.shape[1:]), str(array.dtype)] for key, array in for_network(batch).items()}

    def inexact_parts(self) -> list[str]:
        """What has random state that no checkpoint can hold."""
        names = [name for name, loader in self.training.items() if isinstance(loader, MindSporeLoader)]
        return [f"the mindspore.dataset object {name}" for name in names]

    def state_dict(self) -> dict[str, Any]:
        state = {"classes": self.classes, "is_multi_label": self.is_multi_label, "inputs": self.inputs}
        return state | {
            "fitted": self.fitted,
            "task": self.task,
            "samples": {role: self._samples(role) for role in self._rosters},
        }

    def _samples(self, role: str) -> dict[str, Any]:
        """A dataset that the config no longer has stays on record, since it was trained on or held out."""
        rosters = dict(self._rosters[role])
        for name, loader in getattr(self, role).items():
            if isinstance(loader.dataset, BaseDataset):
                rosters[name] = rosters.get(name, {}) | loader.dataset.rosters()
        return {name: {key: roster._asdict() for key, roster in own.items()} for name, own in rosters.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if self.training and not set(self.classes or ()) <= set(state["classes"] or ()):
            problem = f"the run cannot go on: its classes changed from {state['classes']} to {self.classes}."
            raise ConfigError(problem, fix="restore them, or start a new run from this one with load_weights.")
        self.classes, self.is_multi_label, self.inputs = state["classes"], state["is_multi_label"], state["inputs"]
        self.fitted, self._format_1_samples = self.fitted | state.get("fitted", {}), state.get("format_1_samples")
        self.task = state.get("task") or self.task
        for role, datasets in state.get("samples", {}).items():
            self._rosters[role] = {
                name: {key: Roster(**roster) for key, roster in own.items()} for name, own in datasets.items()
            }
        for role in self._rosters:
            for name, loader in getattr(self, role).items():
                self._restore(role, name, loader)
