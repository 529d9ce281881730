"""Predicting with a stored run. What differs between kinds of data is in the run's `Task`."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..data.dataset import BaseDataset
from ..data.sources import Source
from ..data.task import Decoded, Piece, Task
from ..evaluate.classification import as_logits
from .outputs import Outputs
from .steps import EvaluationSteps
from .stored import StoredRun, opened


@dataclass
class Answer:
    """What a run predicts for one sample."""

    value: Any  # a class's name, or a list of them; a number; a text; or a Pillow image, such as a mask
    probabilities: dict[str, float]  # by class name, likeliest first; empty if the run has no classes
    output: Any  # the array that the network gave, where there is one
    name: str | None  # the file or the prompt


@dataclass
class Answers:
    """Those for one piece of what was given."""

    piece: Piece
    decoded: Decoded
    classes: list[str] | None

    def __iter__(self) -> Iterator[Answer]:
        (values, outputs, shares), names = self.decoded, self.piece.names
        for index, value in enumerate(values):
            pairs = () if shares is None else zip(self.classes or (), shares[index].tolist(), strict=True)
            yield Answer(
                value.item() if isinstance(value, np.generic) else value,
                dict(sorted(pairs, key=lambda pair: -pair[1])),
                None if outputs is None else outputs[index],
                names[index] if names else None,
            )


class Predictor:
    """A trained run. Call it with raw samples, of the kind that it was trained on, for a list of `Answer`s.

    `network` is the trained cell, in evaluation mode, and `classes` are the names of its outputs, or None.
    """

    def __init__(self, stored: StoredRun) -> None:
        data = stored.data
        self.network, self.classes, self.is_multi_label = stored.model.network, data.classes, data.is_multi_label
        self.inputs, self.fitted = data.inputs, data.fitted
        self.task = Task.restored(data.task) if data.task else Task()
        self._stored, self._noted = stored, set[str]()
        self._steps = EvaluationSteps(stored, self.task)

    def __call__(self, samples: Any, **options: Any) -> list[Answer]:
        """`options` belong to the kind of run, as `max_tokens` does to a language model."""
        return [answer for answers in self.stream(samples, **options) for answer in answers]

    def stream(self, samples: Any, **options: Any) -> Iterator[Answers]:
        """The answers, a piece at a time, so that a table need not fit in memory."""
        for piece in self.task.pieces(samples, self):
            yield Answers(piece, self.task.decode(piece.source, self, **options), self.classes)

    # What a task may use

    def dataset(self, source: Source) -> BaseDataset:
        return self._steps.over(source)

    def outputs(self, source: Source) -> Sequence[Any]:
        return self._outputs(source)

    def logits(self, outputs: Any) -> Any:
        are_probabilities = self._stored.checkpoint.state.get("model", {}).get("gives_probabilities")
        return as_logits(outputs) if are_probabilities else outputs

    def note(self, text: str, subject: str) -> None:
        if subject not in self._noted:
            self._noted.add(subject)
            self._stored.tell([text])

    @functools.cached_property
    def _outputs(self) -> Outputs:
        assembly = self._stored.assembly
        return Outputs(
            self._stored.model.wrapper, self.dataset, assembly.setting("compile"), assembly.setting("workers")
        )


def load_run(run: Any, checkpoint: str = "last", config: Any = None) -> Predictor:
    """The predictor of the checkpoint `last`, `best` or `step-N`. It needs no label, and no training data."""
    with opened(run, checkpoint, config) as stored:
        return Predictor(stored)


class Prediction(NamedTuple):
    file: str
    probabilities: dict[str, float]  # by class name, likeliest first; empty if the run has no classes
    output: list[Any]  # as the network gave it

    @classmethod
    def of(cls, answer: Answer) -> Prediction:
        return cls(answer.name or "", answer.probabilities, np.asarray(answer.output).tolist())


def predict(run: Any, files: Any, checkpoint: str = "last", config: Any = None) -> list[Prediction]:
    """Run images, or folders of them, through the run's evaluation steps and its network. See also `load_run`."""
    return list(map(Prediction.of, load_run(run, checkpoint, config)(files)))
