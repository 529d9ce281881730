"""A stored run's evaluation steps, over other samples than its own."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

from ..config.errors import ConfigError
from ..config.partials import as_object
from ..config.tree import TARGET
from ..data.dataset import BaseDataset
from ..data.lists import DataLoaders, TfmdDL, TfmdLists
from ..data.sources import Source, Stream
from ..data.task import RawSamples, Task
from .stored import StoredRun


class EvaluationSteps:
    """Those of the first evaluator's dataset or, failing that, of the first training one."""

    def __init__(self, stored: StoredRun, task: Task) -> None:
        self._stored, self._task, self._is_built = stored, task, False

    def over(self, source: Source) -> BaseDataset:
        # The steps are built once, and may then read files by paths that start where the run began.
        with contextlib.nullcontext() if self._is_built else self._stored.folder.working_directory():
            dataset = self._built(source)
        self._is_built, dataset.batch_size = True, self._task.batch_size or dataset.batch_size
        dataset.use_fitted(self._stored.data.fitted)
        dataset.bucket = self._task.bucket(dataset)
        return dataset

    def _built(self, source: Source) -> BaseDataset:
        assembly, recipe = self._stored.assembly, self._recipe()
        target = recipe.get(TARGET) if isinstance(recipe, Mapping) else None
        if isinstance(target, type) and issubclass(target, (Source, Stream)):  # a bare source has no steps
            return BaseDataset(source)
        keywords = dict(source=source) if isinstance(recipe, Mapping) and "source" in recipe else {}
        with assembly.inputs.building():
            data = as_object(assembly.build(recipe, **keywords))
        data = data.dataloaders() if isinstance(data, TfmdLists) else data
        if isinstance(data, (TfmdDL, DataLoaders)) and isinstance(source, RawSamples):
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

    def _recipe(self) -> Any:
        config = self._stored.assembly.config
        evaluator = _first(config.get("evaluator"))
        return evaluator.get("dataset") if isinstance(evaluator, Mapping) else _first(config.data_train)


def _first(section: Any) -> Any:
    """Of a section that holds one call, or several by name."""
    if isinstance(section, Mapping) and TARGET not in section:
        return next((entry for entry in section.values() if entry is not None), None)
    return section
