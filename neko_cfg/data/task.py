"""What a trained run needs to know of its data to predict: how to take raw samples, and what its outputs mean."""

from __future__ import annotations

import dataclasses
import os
import pkgutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol

import numpy as np
from PIL import Image

from .errors import DataError
from .files import IMAGE_SUFFIXES, file_names
from .sources import IndexSource, Source

if TYPE_CHECKING:
    from .bucket import Bucket
    from .dataset import BaseDataset


class TrainedRun(Protocol):
    """What the predictor lends a task."""

    network: Any
    classes: list[str] | None
    is_multi_label: bool
    inputs: dict[str, Any]  # the shape and type of each entry of a training sample, as the network saw it
    fitted: dict[str, Any]  # the state of each part that was fitted in training, by name

    def dataset(self, source: Source) -> BaseDataset:
        """The run's evaluation steps, as they were fitted, over these samples."""

    def outputs(self, source: Source) -> Sequence[Any]:
        """The network's output for each sample, in order."""

    def logits(self, outputs: Any) -> Any:
        """Those outputs as logits, also if the network ends in a sigmoid for its loss."""

    def note(self, text: str, subject: str) -> None:
        """Tell the user something, once for each subject."""


class Piece(NamedTuple):
    """Some of what was given, few enough to hold with their outputs."""

    source: Source  # raw samples, with no labels
    names: Sequence[str] | None = None  # of files, as they were given, or of prompts
    table: Any = None  # the rows that the samples came from, to be written beside their predictions


class Decoded(NamedTuple):
    """Each has an entry for each sample of a piece."""

    values: Sequence[Any]  # class names, numbers, texts or Pillow images
    outputs: Sequence[Any] | None = None
    probabilities: Any = None  # a column for each class


@dataclasses.dataclass
class Task:
    """Takes images, arrays or dict samples, and gives classes if the run has them, else the outputs.

    For another kind, subclass it as a dataclass, and give an instance as the `task` of a source or a step.
    The run stores its fields, which must be JSON values.
    """

    piece_size: ClassVar[int | None] = None  # all at once, so that a bucket sees every image
    batch_size: ClassVar[int | None] = None  # the evaluation dataset's

    def trained_on(self, dataset: BaseDataset) -> Task:
        """The task to store, with whatever it needs to know of this training dataset."""
        return self

    def bucket(self, dataset: BaseDataset) -> Bucket:
        """How to batch the samples to predict, given the evaluation dataset over them."""
        return dataset.bucket

    def pieces(self, given: Any, run: TrainedRun) -> Iterator[Piece]:
        """`given` is what the user passed: one thing, or a list."""
        key = "input" if "input" in run.inputs and "image" not in run.inputs else "image"
        samples = [sample for one in self._listed(given, run.inputs.get(key)) for sample in _opened(one)]
        if not samples:
            raise DataError("there is no image to predict. Give image files, or folders that hold some.")
        if key != "image" and isinstance(samples[0], Path):
            raise DataError("this run's source does not read files. In Python, give load_run(run) arrays or dicts.")
        for start in range(0, len(samples), size := self.piece_size or len(samples)):
            part = samples[start : start + size]
            yield Piece(RawSamples(part, key), list(map(str, part)) if isinstance(part[0], Path) else None)

    def decode(self, source: Source, run: TrainedRun, **options: Any) -> Decoded:
        """The predictions for a piece. `options` are the user's keywords."""
        if options:
            raise DataError(f"this run takes no option {next(iter(options))!r} when it predicts.")
        outputs = run.outputs(source)
        shape, classes = np.shape(outputs[0]), np.array(run.classes or (), object)
        if not len(classes) or (shape != classes.shape and (shape, len(classes)) != ((1,), 2)):
            return Decoded(list(np.ravel(outputs)) if shape in ((), (1,)) else list(outputs), outputs)
        logits = run.logits(np.array(outputs, np.float64))
        logits = logits if shape == classes.shape else np.hstack([np.zeros_like(logits), logits])
        if run.is_multi_label:
            return Decoded([list(classes[row > 0]) for row in logits], outputs, np.exp(-np.logaddexp(0, -logits)))
        shares = np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))
        return Decoded(list(classes[logits.argmax(1)]), outputs, shares)

    @staticmethod
    def _listed(given: Any, trained_on: Any) -> list[Any]:
        if isinstance(given, np.ndarray):  # an image may be grey, and so have an axis fewer than the network saw
            return [given] if given.ndim <= len(trained_on[0] if trained_on else ()) else list(given)
        return [given] if isinstance(given, (str, bytes, os.PathLike, Mapping, Image.Image)) else list(given)

    def state_dict(self) -> dict[str, Any]:
        return {"type": f"{type(self).__module__}:{type(self).__qualname__}", "fields": dataclasses.asdict(self)}

    @staticmethod
    def restored(state: dict[str, Any]) -> Task:
        return pkgutil.resolve_name(state["type"])(**state["fields"])


class RawSamples(IndexSource):
    """Each value as the entry `key` of a sample, unless it is a dict already."""

    def __init__(self, values: Sequence[Any], key: str) -> None:
        super().__init__([dict(value) if isinstance(value, Mapping) else {key: value} for value in values])
        self.values = values

    def name(self, index: int) -> str:
        value = self.values[index]
        return str(value)[:200] if isinstance(value, (str, Path)) else super().name(index)


def _opened(given: Any) -> list[Any]:
    if not isinstance(given, (str, os.PathLike)):
        return [given]
    path = Path(os.path.expanduser(given))
    return [path / name for name in file_names(str(path), IMAGE_SUFFIXES)] if os.path.isdir(path) else [path]


def task_of(dataset: Any) -> Task | None:
    """The first that a source of the dataset declares or, failing that, a step."""
    parts = [source.origin()[0] for source in getattr(dataset, "sources", {}).values()]
    parts += [getattr(dataset, "source", None)]
    parts += dataset.all_steps() if hasattr(dataset, "all_steps") else []
    task = next((part.task for part in parts if isinstance(getattr(part, "task", None), Task)), None)
    return task.trained_on(dataset) if task and hasattr(dataset, "bucket") else task
