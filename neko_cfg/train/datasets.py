"""A run's data: its loaders, and what a checkpoint must know about them to use the run again."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..backend.cluster import Cluster
from ..config.errors import ConfigError
from ..config.partials import as_object
from ..config.view import error_at
from ..data.collate import for_network
from ..data.dataset import BaseDataset
from ..data.errors import DataError
from ..data.items import common_classes
from ..data.learnt import learnt_by, restore_learnt
from ..data.lists import as_loader
from ..data.loader import Loader, MindSporeLoader
from ..data.overlap import leave_out_trained
from ..data.roster import OtherSide, Roster
from ..data.task import task_of
from ..models.heads import classes_for
from ..models.seen import seen_by
from ..runs.inputs import began_in_format_1
from .assembly import Assembly


def _sources(dataset: Any) -> list[Any]:
    return list(dataset.sources.values()) if isinstance(dataset, BaseDataset) else []


def _digest_of_items(dataset: BaseDataset) -> int:
    digests = (source.origin()[0].identity[1] for source in dataset.sources.values())
    return sum(int(some.sum()) for some in digests if some is not None)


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
        self._seen_before: list[Roster] = []  # what the loaded weights were trained on
        self.learnt: dict[str, dict[str, Any]] = {"training": {}, "evaluation": {}}  # in `setups`, by each dataset

    def open_training(self, wrapper: Any = None) -> None:
        """A head that `wrapper` has loaded from a run decides how the classes are numbered."""
        assembly, loaders = self._assembly, self.training
        for name, path in assembly.named("data_train", "dataset1").items():
            with assembly.blaming(*path):
                if (dataset := as_object(assembly.get(*path))) is not None:
                    loaders[name] = self._loader(dataset, True, seed=(assembly.seed, len(loaders)))
                    self._fit(loaders[name].dataset)
                    self.use_learnt("training", name, loaders[name].dataset)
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
        loader.require_end()
        if isinstance(loader.dataset, BaseDataset) and not (loader.dataset.allow_overlap or began_in_format_1()):
            training = [source for one in self.training.values() for source in _sources(one.dataset)]
            self._note("evaluation", name, leave_out_trained(loader.dataset, training, self._seen_before))
        self._restore("evaluation", name, loader)
        return loader

    def _note(self, role: str, name: str, remarks: Iterable[str]) -> None:
        self.notes += [f"The {role} data{name and ' '}{name}: {remark}" for remark in remarks]

    def use_learnt(self, role: str, name: str, dataset: Any) -> None:
        """Give a dataset's steps what their `setups` learnt when the run began, or note that if this is the time."""
        if not isinstance(dataset, BaseDataset):
            return
        steps, stored = dataset.all_steps(), self.learnt[role].get(name)
        if stored is None:
            if learnt := learnt_by(steps):
                self.learnt[role][name] = {"steps": learnt, "items": _digest_of_items(dataset)}
            return
        unstored = [step for step, values in stored["steps"].items() if values is None]
        if unstored and stored["items"] != _digest_of_items(dataset):
            problem = f"the items have changed, and the run could not store what {unstored[0]}.setups learnt from them."
            fix = "Restore them. For later runs, have it keep numbers, texts and arrays, or lists and dicts of them."
            raise DataError(f"{problem} {fix}")
        restore_learnt(steps, stored["steps"])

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
            changes = dataset.use_rosters(self._rosters[role].get(name, {}), self._other_side(role, dataset))
            self._note(role, name, (f"{change}." for change in changes))
        elif isinstance(dataset, BaseDataset) and self._format_1_samples is not None:
            self._require_same_split(dataset, self._format_1_samples)
        self._use_classes(loader)
        self.use_learnt(role, name, dataset)
        if hasattr(dataset, "use_fitted"):
            dataset.use_fitted(self.fitted, fit_others=role == "training" or self._format_1_samples is not None)

    def _other_side(self, role: str, dataset: BaseDataset) -> OtherSide:
        """Training data is restored first, so what it has now counts against the evaluation data."""
        if dataset.allow_overlap:
            return OtherSide()
        others = self._rosters["evaluation"] if role == "training" else self._current_rosters("training")
        used = [roster.used_digests for rosters in others.values() for roster in rosters.values()]
        side = OtherSide(np.concatenate([np.zeros(0, np.uint64), *used]))
        return side if role == "training" else side._replace(has_lost_files=self._has_lost_training_files)

    def _has_lost_training_files(self) -> bool:
        try:
            loaders = self.with_training().training
            if not self.training:
                for name, loader in loaders.items():
                    if isinstance(loader.dataset, BaseDataset):
                        loader.dataset.use_rosters(self._rosters["training"].get(name, {}), OtherSide())
        except (ConfigError, DataError):  # they are gone altogether
            return True
        return any(getattr(loader.dataset, "has_lost_files", False) for loader in loaders.values())

    def with_training(self) -> RunData:
        """This or, in inference, another that has opened the training data."""
        if self.training:
            return self
        data = RunData(self._assembly, self._cluster)
        data.open_training()
        return data

    def _require_same_split(self, dataset: BaseDataset, counts: list[int]) -> None:
        """Format 1 stored only how many samples there were. A split of any other number would be another split."""
        parts = [source for source in dataset.sources.values() if source.is_part]
        if not parts or (not self.training and sum(len(part.training_part()) for part in parts) in counts):
            return
        loaders = self.with_training().training.values()
        now = [len(loader.dataset) for loader in loaders if isinstance(loader.dataset, BaseDataset)]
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
        parts = []
        for name, loader in self.training.items():
            if isinstance(loader, MindSporeLoader):
                parts.append(f"the mindspore.dataset object {name}")
            elif loader.is_stream and not loader.dataset.stream.repeatable:
                parts.append(f"the stream {name}")
        return parts

    def state_dict(self) -> dict[str, Any]:
        state = {"classes": self.classes, "is_multi_label": self.is_multi_label, "inputs": self.inputs}
        return state | {
            "fitted": self.fitted,
            "learnt": self.learnt,
            "task": self.task,
            "loaders": {name: loader.state_dict() for name, loader in self.training.items()},
            "samples": {role: self._samples(role) for role in self._rosters},
        }

    def _samples(self, role: str) -> dict[str, Any]:
        rosters = self._current_rosters(role)
        return {name: {key: roster._asdict() for key, roster in own.items()} for name, own in rosters.items()}

    def _current_rosters(self, role: str) -> dict[str, dict[str, Roster]]:
        """A dataset that the config no longer has stays on record, since it was trained on or held out."""
        rosters = dict(self._rosters[role])
        for name, loader in getattr(self, role).items():
            if isinstance(loader.dataset, BaseDataset):
                rosters[name] = rosters.get(name, {}) | loader.dataset.rosters()
        return rosters

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if self.training and not set(self.classes or ()) <= set(state["classes"] or ()):
            problem = f"the run cannot go on: its classes changed from {state['classes']} to {self.classes}."
            raise ConfigError(problem, fix="restore them, or start a new run from this one with load_weights.")
        self.classes, self.is_multi_label, self.inputs = state["classes"], state["is_multi_label"], state["inputs"]
        self.fitted, self._format_1_samples = self.fitted | state.get("fitted", {}), state.get("format_1_samples")
        self.task, self.learnt = state.get("task") or self.task, state.get("learnt", self.learnt)
        for name, loader in self.training.items():
            loader.load_state_dict(state.get("loaders", {}).get(name, {}))
        for role, datasets in state.get("samples", {}).items():
            self._rosters[role] = {
                name: {key: Roster(**roster) for key, roster in own.items()} for name, own in datasets.items()
            }
        for role in self._rosters:
            for name, loader in getattr(self, role).items():
                self._restore(role, name, loader)
