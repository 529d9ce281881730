"""A stored run's evaluation steps, over other samples than its own."""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Mapping
from typing import Any

from ..config.errors import ConfigError
from ..config.partials import as_object
from ..config.tree import ARGS, SELF, TARGET
from ..data.dataset import BaseDataset
from ..data.lists import DataLoaders, Datasets, TfmdDL, TfmdLists
from ..data.sources import Source, Stream
from ..data.task import RawSamples, Task
from ..train.assembly import Assembly
from .stored import StoredRun


class EvaluationSteps:
    """Those of the first evaluator's dataset or, failing that, of the first training one."""

    def __init__(self, stored: StoredRun, task: Task) -> None:
        self._stored, self._task, self._is_built = stored, task, False
        self._role, self._name, self._recipe = _first_dataset(stored.assembly)

    def over(self, source: Source) -> BaseDataset:
        # The steps are built once, and may then read files by paths that start where the run began.
        with contextlib.nullcontext() if self._is_built else self._stored.folder.working_directory():
            dataset = self._built(source)
        self._is_built, dataset.batch_size = True, self._task.batch_size or dataset.batch_size
        dataset.use_fitted(self._stored.data.fitted)
        dataset.bucket = self._task.bucket(dataset)
        return dataset

    def _built(self, source: Source) -> BaseDataset:
        assembly, recipe = self._stored.assembly, self._recipe
        target = recipe.get(TARGET) if isinstance(recipe, Mapping) else None
        if isinstance(target, type) and issubclass(target, (Source, Stream)):  # a bare source has no steps
            return BaseDataset(source)
        keywords = dict(source=source) if isinstance(recipe, Mapping) and "source" in recipe else {}
        with assembly.inputs.building():
            if not self._is_built and (lists := _lists_in(recipe)) is not None and self._has_all_learnt():
                assembly.build(lists, items=[None], splits=([0], [0]), do_setup=False)  # the calls around it get this
            data = as_object(assembly.build(recipe, **keywords))
        data = data.dataloaders() if isinstance(data, TfmdLists) else data
        data = data.train if isinstance(data, DataLoaders) else data
        if not keywords:
            self._stored.data.use_learnt(self._role, self._name, getattr(data, "dataset", data))
        if isinstance(data, TfmdDL) and isinstance(source, RawSamples):
            return data.test_dl(source.values).dataset
        if isinstance(data, BaseDataset):
            return data if keywords else BaseDataset(source, data.handler, data.batch_handler, data.bucket)
        if hasattr(data, "handler") and hasattr(data, "batch_handler"):
            return BaseDataset(source, data.handler, data.batch_handler)
        if isinstance(data, (Source, Stream)):
            return BaseDataset(source)
        raise ConfigError(
            "the run's dataset does not say how to read a sample.", fix="evaluate with a BaseDataset or a Datasets."
        )

    def _has_all_learnt(self) -> bool:
        """Whether the run has stored all that `setups` would find in the training items. Format 1 stored none."""
        steps = self._stored.data.learnt[self._role].get(self._name, {}).get("steps", {})
        return "learnt" in self._stored.checkpoint.state["data"] and None not in steps.values()


def _first_dataset(assembly: Assembly) -> tuple[str, str, Any]:
    """Its role, its name and its place in the config."""
    for role, key, default in (("evaluation", "evaluator", ""), ("training", "data_train", "dataset1")):
        for name, path in assembly.named(key, default).items():
            entry = functools.reduce(operator.getitem, path, assembly.config)
            if role == "training" or isinstance(entry, Mapping):
                return role, name, entry.get("dataset") if role == "evaluation" else entry
    raise ConfigError("the run's config has no dataset to take the steps from.", fix="restore its data_train.")


def _lists_in(recipe: Any) -> Any:
    """The call of `Datasets` or `TfmdLists`, also behind `.valid` or `.dataloaders()`, or in a `TfmdDL`; or None."""
    if not isinstance(recipe, Mapping):
        return None
    if recipe.get(TARGET) in (TfmdLists, Datasets):
        return recipe
    if recipe.get(TARGET) is TfmdDL:
        return _lists_in(recipe["dataset"] if "dataset" in recipe else recipe[ARGS][0])
    return _lists_in(recipe.get(SELF))
