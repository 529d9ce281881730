"""A network's outputs for samples that have no labels."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ..config.errors import ConfigError
from ..data.collate import as_dict, for_network
from ..data.dataset import BaseDataset
from ..data.errors import DataError
from ..data.loader import Loader
from ..data.sources import IndexSource, Source
from ..evaluate.scoring import Forward


class Outputs:
    """`steps` gives the evaluation dataset over a source."""

    def __init__(
        self, wrapper: Any, steps: Callable[[Source], BaseDataset], compile: bool, workers: int | None
    ) -> None:
        self._forward, self._steps, self._workers = Forward(wrapper, [("pred", "pred")], compile), steps, workers

    def __call__(self, source: Source) -> Sequence[Any]:
        """One for each sample, in order: an array or, if their shapes differ, a list."""
        try:
            loader = self._loader(source)
            outputs = [self._output(batch.data) for batch in loader.epoch(0)]
        except DataError as error:
            if not (error.step and "label" in error.problem):
                raise
            loader, other = (self._loader(_StandIn(source, label)) for label in (0, 1))
            try:
                outputs = list(map(self._output, _alike(loader, other)))
            except ConfigError:  # the network asks for an entry that is gone
                problem = "the run's steps make the network's input from the label, which a new sample lacks."
                raise DataError(f"{problem} Let the step work without one.", error.step) from None
        places = np.argsort(loader.order())
        if len({output.shape[1:] for output in outputs}) == 1:
            return np.concatenate(outputs)[places]
        rows = [row for output in outputs for row in output]
        return [rows[place] for place in places]

    def _loader(self, source: Source) -> Loader:
        return Loader(self._steps(source), training=False, workers=self._workers)

    def _output(self, batch: Any) -> Any:
        return self._forward(batch)[0][0]


class _StandIn(IndexSource):
    """For steps that fail without a label, as one does that changes its type. See `_alike`."""

    def __init__(self, source: Source, label: int) -> None:
        super().__init__(source)
        self._label = label

    def __getitem__(self, index: Any) -> Any:
        return as_dict(super().__getitem__(index)) | {"label": np.full(np.shape(index), self._label)[()]}


def _alike(first: Loader, second: Loader) -> Iterator[dict[str, Any]]:
    """Only the entries that two different stand-ins leave the same, so that no answer rests on an invented label."""
    for batches in zip(first.epoch(0), second.epoch(0), strict=True):
        one, other = (for_network(batch.data) for batch in batches)
        yield {key: one[key] for key in one if key != "label" and np.array_equal(one[key], other[key], equal_nan=True)}
