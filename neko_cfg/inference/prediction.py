"""Predicting with a stored run."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..config.errors import ConfigError
from ..config.partials import as_object
from ..config.tree import TARGET
from ..data.dataset import BaseDataset
from ..data.lists import DataLoaders, TfmdDL, TfmdLists, as_loader
from ..data.loader import Loader
from ..data.sources import IndexSource
from ..data.vision.folders import get_image_files
from ..evaluate.scoring import Forward
from ..train.assembly import Assembly
from .stored import StoredRun, opened


class Prediction(NamedTuple):
    file: str
    probabilities: dict[str, float]  # by class name, likeliest first; empty if the run has no classes
    output: list[Any]  # as the network gave it


def predict(run: Any, files: Any, checkpoint: str = "last", config: Any = None) -> list[Prediction]:
    """Run images, or folders of them, through the run's evaluation steps and its network."""
    given = [files] if isinstance(files, (str, os.PathLike)) else files
    names = [str(file) for path in given for file in (get_image_files(path) if os.path.isdir(path) else [path])]
    if not names:
        raise ConfigError("there is no image to predict.", fix="give image files, or folders that hold some.")
    paths = [Path(name).absolute() for name in names]
    with opened(run, checkpoint, config) as stored:
        loader = _loader_over(stored.assembly, paths)
        forward = Forward(stored.model.wrapper, [("pred", "pred")], stored.assembly.setting("compile"))
        outputs = np.concatenate([forward(batch.data)[0][0] for batch in loader.epoch(0)])
    in_order = outputs[np.argsort(loader.order())]
    return [
        Prediction(name, _probabilities(row, stored), row.tolist()) for name, row in zip(names, in_order, strict=True)
    ]


class _Files(IndexSource):
    def __getitem__(self, index: int) -> Any:
        return {"image": self.data[index], "label": 0}  # a step may expect a label

    def name(self, index: int) -> str:
        return str(self.data[index])


def _loader_over(assembly: Assembly, files: list[Path]) -> Loader:
    """The evaluation dataset or, failing that, the first training one, with `files` in place of its own samples."""
    config = assembly.config
    evaluator = config.get("evaluator")
    if isinstance(evaluator, Mapping) and TARGET not in evaluator:
        evaluator = next(iter(evaluator.values()), None)
    recipe = evaluator.get("dataset") if isinstance(evaluator, Mapping) else config.data_train
    if isinstance(recipe, Mapping) and TARGET not in recipe:
        recipe = next(iter(recipe.values()))
    if isinstance(recipe, Mapping) and "source" in recipe:
        return as_loader(as_object(assembly.build(recipe, source=_Files(files))), training=False)
    data = as_object(assembly.build(recipe))
    data = data.dataloaders() if isinstance(data, TfmdLists) else data
    if isinstance(data, (TfmdDL, DataLoaders)):
        return data.test_dl(files)
    if isinstance(data, BaseDataset):
        return Loader(BaseDataset(_Files(files), data.handler, data.batch_handler, data.bucket), training=False)
    raise ConfigError(
        "the run's dataset does not say how to read a file.", fix="evaluate with a BaseDataset or a Datasets."
    )


def _probabilities(logits: Any, stored: StoredRun) -> dict[str, float]:
    logits, classes = logits.astype(np.float64), stored.data.classes or []
    if logits.shape == (1,) and len(classes) == 2:
        logits = np.array([0, logits[0]])
    if logits.shape != (len(classes),):
        return {}
    totals = np.logaddexp(0, logits) if stored.data.is_multi_label else np.logaddexp.reduce(logits)
    return dict(sorted(zip(classes, np.exp(logits - totals).tolist(), strict=True), key=lambda pair: -pair[1]))
