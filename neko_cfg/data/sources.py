"""Sources over what is already in memory, and parts and unions of other sources."""

from __future__ import annotations

import bisect
import copy
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..config.errors import suggest
from .collate import as_dict
from .digests import row_digests, value_digests
from .errors import DataError
from .items import class_index
from .pictures import upright_size
from .types import Boxes, like, size_of, with_masks

Sample = dict[str, Any]


class Source:
    """Subclass it with `__len__` and `__getitem__`."""

    classes: list[str] | None = None  # what the labels index, if they are classes
    labels: Any = None  # all of them, where they are known without reading the samples
    gives_labels = True  # false if steps make them, so that they cannot be renumbered here
    is_stacked = False  # whether `__getitem__` also takes an array of indices, and gives a batch
    is_part = False  # whether it was split from a larger source
    place: str | None = None  # the folder, if its samples are the files in one

    def __len__(self) -> int:
        raise NotImplementedError

    def __getitem__(self, index: Any) -> Any:
        raise NotImplementedError

    @property
    def num_classes(self) -> int:
        if self.classes is None:
            raise DataError(f"{type(self).__name__} has no classes to count.")
        return len(self.classes)

    @property
    def is_foreign(self) -> bool:
        """Whether reading a sample runs the user's code, which may draw from the global generators."""
        return not type(self).__getitem__.__module__.startswith("neko_cfg.")

    def name(self, index: int) -> str:
        """How an error refers to a sample."""
        return f"sample {index}"

    def column(self, key: str) -> Any:
        """One entry of every sample."""
        samples = (as_dict(self[index]) for index in range(len(self)))
        return [_entry(sample, key) for sample in samples]

    def sample_names(self) -> list[str] | None:
        """A lasting name for each sample, by which a run knows it after others are added or removed."""
        return None

    def digests(self) -> Any:
        """A number for each sample's content, without its label, by which a run knows it under any name."""
        return None

    def copies(self) -> Any:
        """A value for each sample that its copies share, so that a `Split` keeps them on one side."""
        return None

    def check_edits(self, is_edited: Any, is_used: Any) -> None:
        """Refuse edits after which a sample's name no longer tells on which side of a run's split it was."""

    @functools.cached_property
    def identity(self) -> tuple[list[str] | None, Any]:
        names = self.sample_names()
        return None if names is None else [str(name) for name in names], self.digests()

    def origin(self) -> tuple[Source, Any]:
        """The source that holds the samples, and their indices in it."""
        return self, np.arange(len(self))

    def over(self, indices: Any) -> Source:
        """This source with other samples of its origin; with None, all of them."""
        if indices is None:
            return self
        fewer = Subset(self, indices)
        fewer.is_part = False  # no other part has the rest
        return fewer

    def admits(self, is_left_out: Any) -> Any:
        """Which samples of the origin could join this source if they were new, given those that it must leave out."""
        return np.ones(len(is_left_out), bool)

    def training_part(self) -> Source:
        """What to fit to: this source, or the other part if this one is held out."""
        return self

    def image_size(self, index: int) -> tuple[int, int]:
        """(height, width) as the image will load, from its header alone if it is a file."""
        image = as_dict(self[index])["image"]
        return size_of(image, False) if isinstance(image, np.ndarray) else upright_size(image)


class Stream:
    """Samples that are read from the start, with no index and no count. `StreamSource` is the one to use."""

    classes: list[str] | None = None

    def head(self, count: int = ...) -> Source:
        """The first samples; by default as many as steps are fitted to."""
        raise NotImplementedError


# What makes a source or a stream of another library's dataset, by the module that defines its class.
SOURCE_ADAPTERS: dict[str, Callable[[Any], Source | Stream]] = {}


def adapted(data: Any) -> Any:
    adapter = SOURCE_ADAPTERS.get(type(data).__module__)
    return data if adapter is None else adapter(data)


def _entry(sample: Sample, key: str) -> Any:
    if key not in sample:
        raise DataError(f"the samples have no entry {key!r}; {suggest(key, sample)}")
    return sample[key]


def _inputs(sample: Sample) -> Sample:
    """A sample stays the same one when its label is corrected or renumbered."""
    return {key: sample[key] for key in sorted(sample, key=str) if key != "label"} or sample


class ArraySource(Source):
    """Arrays of one length, by key: `ArraySource(image=x, label=y)`."""

    is_stacked = True

    def __init__(self, classes: Sequence[Any] | None = None, **arrays: Any) -> None:
        self.arrays = with_masks({key: np.asanyarray(array) for key, array in arrays.items()}, is_batch=True)
        lengths = {key: len(array) for key, array in self.arrays.items()}
        if len(set(lengths.values())) != 1:
            raise DataError(f"ArraySource needs arrays of one length, but got {lengths}.")
        self.labels = self.arrays.get("label")
        self.classes = None if classes is None else [str(name) for name in classes]

    def __len__(self) -> int:
        return len(next(iter(self.arrays.values())))

    def __getitem__(self, index: Any) -> Sample:
        return {key: array[index] for key, array in self.arrays.items()}

    def column(self, key: str) -> Any:
        return _entry(self.arrays, key)

    def digests(self) -> Any:
        return row_digests(list(_inputs(self.arrays).values()))


class IndexSource(Source):
    """Any sequence of dicts, of (image, label) pairs or of images; another source too."""

    def __init__(self, data: Any) -> None:
        if not (hasattr(data, "__len__") and hasattr(data, "__getitem__")):
            raise DataError(
                f"IndexSource needs a sequence, with a length and items by index, not {type(data).__name__}."
            )
        self.data = ArraySource(image=data) if isinstance(data, np.ndarray) else data
        if isinstance(self.data, Source):
            self.labels, self.is_stacked, self.is_part = self.data.labels, self.data.is_stacked, self.data.is_part
        classes = getattr(data, "classes", None)
        self.classes = None if classes is None else [str(name) for name in classes]

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: Any) -> Any:
        sample = as_dict(self.data[index])
        return sample if isinstance(self.data, Source) and not self.is_foreign else with_masks(sample)

    @property
    def is_foreign(self) -> bool:
        is_plain = isinstance(self.data, (list, tuple)) or (isinstance(self.data, Source) and not self.data.is_foreign)
        return super().is_foreign or not is_plain

    def name(self, index: int) -> str:
        return self.data.name(index) if isinstance(self.data, Source) else super().name(index)

    @property
    def _inner(self) -> Source | None:
        """The source that this one stands for, sample by sample."""
        return self.data if isinstance(self.data, Source) and len(self.data) == len(self) else None

    def column(self, key: str) -> Any:
        return self._inner.column(key) if self._inner and not self.is_foreign else super().column(key)

    def digests(self) -> Any:
        if isinstance(self.data, (list, tuple)):  # any other sequence may be slow to read, or random
            return value_digests(_inputs(as_dict(sample)) for sample in self.data)
        return None

    def origin(self) -> tuple[Source, Any]:
        return self._inner.origin() if self._inner else super().origin()

    def over(self, indices: Any) -> Source:
        return self._around(self._inner.over(indices)) if self._inner else super().over(indices)

    def admits(self, is_left_out: Any) -> Any:
        return self._inner.admits(is_left_out) if self._inner else super().admits(is_left_out)

    def training_part(self) -> Source:
        return self._around(self._inner.training_part()) if self._inner else self

    def _around(self, data: Source) -> Source:
        other = copy.copy(self)
        other.data, other.labels = data, data.labels
        return other


class Subset(Source):
    """Some samples of a source. If they are held out, `training` has the indices of those that are not."""

    is_part = True

    def __init__(self, data: Source, indices: Any, training: Any = None) -> None:
        self.data, self.indices, self._training = data, np.asarray(indices, int), training
        self.classes, self.gives_labels, self.is_stacked = data.classes, data.gives_labels, data.is_stacked
        self.labels = None if data.labels is None else np.asarray(data.labels)[self.indices]
        self._reader = data if not data.is_foreign or not data.gives_labels else IndexSource(data)

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: Any) -> Any:
        inner = self.indices[index]
        return self._reader[inner if np.ndim(inner) else int(inner)]

    @property
    def is_foreign(self) -> bool:
        return super().is_foreign or self.data.is_foreign

    def name(self, index: int) -> str:
        return self.data.name(int(self.indices[index]))

    def column(self, key: str) -> Any:
        return np.asarray(self.data.column(key))[self.indices]

    def image_size(self, index: int) -> tuple[int, int]:
        return self.data.image_size(int(self.indices[index]))

    def origin(self) -> tuple[Source, Any]:
        whole, indices = self.data.origin()
        return whole, indices[self.indices]

    def over(self, indices: Any) -> Source:
        data = self.data.over(None)
        if indices is None:
            return self._of(data, np.arange(len(data)))
        return self._of(data, indices, None if self._training is None else self.data.origin()[1][self._training])

    def admits(self, is_left_out: Any) -> Any:
        return self.data.admits(is_left_out) & (self._training is None)

    def training_part(self) -> Source:
        return self if self._training is None else self._of(self.data, self._training)

    def _of(self, data: Source, indices: Any, training: Any = None) -> Source:
        other = copy.copy(self)  # of the same class, in case that is the user's
        Subset.__init__(other, data, indices, training)
        return other


class Joined(Source):
    """Sources end to end, with labels renumbered so that each class name has one index."""

    def __init__(self, sources: Sequence[Source], classes: list[str]) -> None:
        self.sources, self.classes = sources, classes or None
        self._starts = list(itertools.accumulate(map(len, sources), initial=0))
        self._renumbering = [_renumbering(source, classes) for source in sources]
        self.is_stacked = len(sources) == 1 and sources[0].is_stacked and not sources[0].is_foreign

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: Any) -> Any:
        which, inner = (0, index) if type(index) is not int and np.ndim(index) else self._locate(index)
        sample = self.sources[which][inner]
        if self._renumbering[which] is None or "label" not in sample:
            return sample
        has_box_labels = any(isinstance(part, Boxes) and "label" in part.labels for part in sample.values())
        flag_axes = None if has_box_labels else np.ndim(index) + 1
        return sample | {"label": self._renumbered(np.asanyarray(sample["label"]), which, flag_axes)}

    def _renumbered(self, label: Any, which: int, flag_axes: int | None) -> Any:
        """A label with `flag_axes` axes may be a flag or a share for each class. Any other holds class indices."""
        new_indices = self._renumbering[which]
        if new_indices is None or not label.size:
            return label
        if label.ndim == flag_axes and label.shape[-1] == len(new_indices) and 0 <= label.min() <= label.max() <= 1:
            return label @ (new_indices[:, None] == np.arange(self.num_classes)).astype(label.dtype)
        is_class = (label >= 0) & (label < len(new_indices))  # other values, such as -100, mean that there is none
        return like(label, np.where(is_class, new_indices[np.where(is_class, label, 0)], label))[()]

    def name(self, index: int) -> str:
        which, inner = self._locate(index)
        return self.sources[which].name(inner)

    def image_size(self, index: int) -> tuple[int, int]:
        which, inner = self._locate(index)
        return self.sources[which].image_size(inner)

    def column(self, key: str) -> Any:
        if key != "label":
            return np.concatenate([source.column(key) for source in self.sources])
        labels = (source.column(key) if source.labels is None else source.labels for source in self.sources)
        return np.concatenate([self._renumbered(np.asarray(part), which, 2) for which, part in enumerate(labels)])

    @property
    def is_foreign(self) -> bool:
        return any(source.is_foreign for source in self.sources)

    def _locate(self, index: int) -> tuple[int, int]:
        which = bisect.bisect_right(self._starts, index) - 1
        return which, int(index - self._starts[which])


def _renumbering(source: Source, classes: list[str]) -> Any:
    if not source.classes or source.classes == classes:
        return None
    if not source.gives_labels:
        raise DataError(f"this vocab, {source.classes}, is not the training one, {classes}. Use Categorize(vocab=...).")
    indices = {name: index for index, name in enumerate(classes)}
    # A class of which this part has no sample needs no index.
    present = set(np.unique(source.labels)) if np.ndim(source.labels) == 1 else range(len(source.classes))
    numbered = enumerate(source.classes)
    return np.array([class_index(name, indices) if own in present else -1 for own, name in numbered], np.int32)
