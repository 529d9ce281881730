"""A run's data: its loaders, and what a checkpoint must know about them to use the run again."""

from __future__ import annotations

from typing import Any

from ..backend.cluster import Cluster
from ..config.errors import ConfigError
from ..config.partials import as_object
from ..config.view import error_at
from ..data.collate import for_network
from ..data.items import common_classes
from ..data.lists import as_loader
from ..data.loader import Loader, MindSporeLoader
from .assembly import Assembly


class RunData:
    """Training calls `open_training` and `open_evaluation`; inference loads the state, and opens only the second."""

    def __init__(self, assembly: Assembly, cluster: Cluster) -> None:
        self._assembly = assembly
        self._options = dict(workers=assembly.setting("workers"), **cluster._asdict())
        self.training: dict[str, Loader] = {}
        self.evaluation: dict[str, Loader] = {}  # by the evaluator's name
        self.classes: list[str] | None = None
        self.is_multi_label = False
        self.inputs: dict[str, Any] = {}  # the shape and type of one sample, which is all that exporting needs
        self.notes: list[str] = []  # for the user

    def open_training(self) -> None:
        assembly, loaders = self._assembly, self.training
        for name, path in assembly.named("data_train", "dataset1").items():
            with assembly.blaming(*path):
                if (dataset := as_object(assembly.get(*path))) is not None:
                    loaders[name] = as_loader(dataset, True, seed=(assembly.seed, len(loaders)), **self._options)
                    len(loaders[name])
        if not loaders:
            fix = "add one, such as dataset1=BaseDataset(...)."
            raise error_at(assembly.config, ("data_train",), "there is no dataset.", fix)
        datasets = [loader.dataset for loader in loaders.values()]
        self.classes = common_classes([one.classes for one in datasets if getattr(one, "classes", None)]) or None
        self.is_multi_label = any(getattr(dataset, "is_multi_label", False) for dataset in datasets)
        for loader in loaders.values():
            self._use_classes(loader)

    def open_evaluation(self, name: str, dataset: Any) -> Loader:
        self.evaluation[name] = loader = as_loader(dataset, False, **self._options)
        self._use_classes(loader)
        return loader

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
        return {"classes": self.classes, "is_multi_label": self.is_multi_label, "inputs": self.inputs}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if self.training and self.classes != state["classes"]:
            problem = f"the run cannot go on: its classes changed from {state['classes']} to {self.classes}."
            raise ConfigError(problem, fix="restore them, or start a new run from this one with load_weights.")
        self.classes, self.is_multi_label, self.inputs = state["classes"], state["is_multi_label"], state["inputs"]
