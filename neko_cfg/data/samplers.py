"""Samplers choose a training epoch's samples, afresh each epoch. Give one as `BaseDataset(sampler=...)`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..config.errors import suggest
from .errors import DataError


class Sampler:
    """Draws `length` samples an epoch, by default as many as the dataset has. Subclass it with `weights`."""

    def __init__(self, length: int | None = None) -> None:
        if length is not None and (type(length) is not int or length < 1):
            raise DataError(f"a sampler's length must be a whole number above 0, not {length!r}.")
        self.length = length

    def weights(self, dataset: Any) -> Any:
        """How likely each sample is to be drawn, on any scale."""
        return np.ones(len(dataset))

    def counts(self, dataset: Any) -> list[int]:
        """The draws from each of the bucket's groups. They never vary, so that every epoch has as many batches."""
        weights = np.cumsum([0, *(dataset.sample_weights[group.indices].sum() for group in dataset.groups)])
        return list(np.diff(np.rint(weights / weights[-1] * (self.length or len(dataset))).astype(int)))

    def draw(self, dataset: Any, indices: Any, count: int, ranks: int, generator: np.random.Generator) -> Any:
        """`count` of these indices, in the order in which they are batched."""
        weights = dataset.sample_weights[indices]
        return generator.choice(indices, count, p=weights / weights.sum())


class Weighted(Sampler):
    """Draws with replacement, by a weight for each sample, a weight for each class name, or a function of a sample."""

    def __init__(
        self, weights: Sequence[float] | Mapping[Any, float] | Callable[[Any], float], length: int | None = None
    ) -> None:
        super().__init__(length)
        self._given = weights

    def weights(self, dataset: Any) -> Any:
        given: Any = self._given
        if isinstance(given, Mapping):
            labels = _class_labels(dataset, self)
            classes = dataset.classes or [str(number) for number in range(labels.max() + 1)]
            by_name = {str(name): weight for name, weight in given.items()}
            for unknown in by_name.keys() - classes:
                raise DataError(f"Weighted names the unknown class {unknown!r}; {suggest(unknown, classes)}")
            given = np.array([by_name.get(name, 1.0) for name in classes])[labels]
        elif callable(given):
            given = [given(dataset.source[index]) for index in range(len(dataset))]
        weights = np.asarray(given, np.float64)
        if weights.shape != (len(dataset),):
            raise DataError(f"Weighted has {weights.size} weights for {len(dataset)} samples. Give one for each.")
        if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
            raise DataError("weights must be finite and not negative, and at least one must be above 0.")
        return weights


class ClassBalanced(Sampler):
    """Draws with replacement, each class equally often. A `power` below 1 goes only part of the way."""

    def __init__(self, length: int | None = None, power: float = 1.0) -> None:
        super().__init__(length)
        self.power = power

    def weights(self, dataset: Any) -> Any:
        if dataset.is_multi_label:  # a sample counts as its rarest class, and having none is a class too
            flags = np.column_stack([dataset.labels > 0, ~dataset.labels.any(1)])
            return (flags / np.maximum(flags.sum(0), 1) ** self.power).max(1)
        _, classes, counts = np.unique(_class_labels(dataset, self), return_inverse=True, return_counts=True)
        return counts[classes] ** -float(self.power)


class SamplesPerClass(Sampler):
    """Fills each batch with `count` samples of each of several classes, as triplet and contrastive losses need."""

    def __init__(self, count: int = 4, length: int | None = None) -> None:
        super().__init__(length)
        self.count = count

    def draw(self, dataset: Any, indices: Any, count: int, ranks: int, generator: np.random.Generator) -> Any:
        if self.count < 1 or dataset.batch_size % self.count:
            raise DataError(f"batch_size={dataset.batch_size} is no multiple of SamplesPerClass({self.count}).")
        labels = _class_labels(dataset, self)[indices]
        order = np.argsort(labels, kind="stable")
        members = np.split(indices[order], np.flatnonzero(np.diff(labels[order])) + 1)
        size, batches = dataset.batch_size * ranks, []
        for start in range(0, count, size):
            classes = _spread(np.arange(len(members)), size // self.count, generator)
            batch = np.concatenate([_spread(members[index], self.count, generator) for index in classes])
            # A rank takes every n-th sample of a batch, and must get its classes whole.
            batches.append(batch.reshape(ranks, -1).T.ravel() if start + size <= count else batch[: count - start])
        return np.concatenate(batches)


def _spread(choices: Any, count: int, generator: np.random.Generator) -> Any:
    """`count` random choices, of which none repeats before all have been taken."""
    return np.resize(generator.choice(choices, min(count, len(choices)), replace=False), count)


def _class_labels(dataset: Any, sampler: Sampler) -> Any:
    labels = dataset.labels
    if labels.ndim != 1 or labels.dtype.kind not in "biu":
        raise DataError(f"{type(sampler).__name__} needs one class for each sample. Give Weighted a weight for each.")
    return labels.astype(int, copy=False)
