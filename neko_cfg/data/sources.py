"""Sources over what is already in memory, and parts and unions of other sources."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from .collate import as_dict
from .errors import DataError
from .items import class_index
from .types import channels_last, read_image, with_masks

Sample = dict[str, Any]


class Source:
    """Subclass it with `__len__` and `__getitem__`."""

    classes: list[str] | None = None  # what the labels index, if they are classes
    labels: Any = None  # all of them, where they are known without reading the samples
    gives_labels = True  # false if steps make them, so that they cannot be renumbered here
    is_stacked = False  # whether `__getitem__` also takes an array of indices, and gives a batch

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

    def image_size(self, index: int) -> tuple[int, int]:
        """(height, width) as the image will load, from its header alone if it is a file."""
        image = as_dict(self[index])["image"]
        if isinstance(image, (np.ndarray, Image.Image)):
            return channels_last(image).shape[:2]
        try:
            with Image.open(image) as header:
                is_turned = header.getexif().get(ExifTags.Base.Orientation, 1) > 4
                return header.size if is_turned else header.size[::-1]
        except (OSError, ValueError):
            return read_image(image).size[::-1]  # bytes; or a broken file, which this reports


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


class IndexSource(Source):
    """Any sequence of dicts, of (image, label) pairs or of images; another source too."""

    def __init__(self, data: Any) -> None:
        if not (hasattr(data, "__len__") and hasattr(data, "__getitem__")):
            raise DataError(
                f"IndexSource needs a sequence, with a length and items by index, not {type(data).__name__}."
            )
        self.data = ArraySource(image=data) if isinstance(data, np.ndarray) else data
        if isinstance(self.data, Source):
            self.labels, self.is_stacked = self.data.labels, self.data.is_stacked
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


class Split(IndexSource):
    """The training or the validation part of a source. Each class is split in the same proportion."""

    def __init__(self, data: Any, train: bool = True, valid_fraction: float = 0.2, seed: int = 0) -> None:
        super().__init__(data)
        if not 0 < valid_fraction < 1:
            raise DataError(f"valid_fraction must lie between 0 and 1, not {valid_fraction}.")
        # RandomState's streams are frozen, so a run keeps its split under any later NumPy.
        order = np.random.RandomState(seed).permutation(len(self.data))
        if self.classes and np.ndim(self.labels) == 1:
            order = order[np.argsort(self.labels[order], kind="stable")]
        held_out = np.diff(np.floor(np.arange(len(order) + 1) * valid_fraction + 1e-9)) > 0
        self.indices = np.sort(order[held_out != train])
        self.labels = None if self.labels is None else self.labels[self.indices]

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: Any) -> Any:
        inner = self.indices[index]
        return super().__getitem__(inner if np.ndim(inner) else int(inner))

    def name(self, index: int) -> str:
        return super().name(int(self.indices[index]))


class Joined(Source):
    """Sources end to end, with labels renumbered so that each class name has one index."""

    def __init__(self, sources: Sequence[Source], classes: list[str]) -> None:
        self.sources, self.classes = sources, classes or None
        self._starts = np.cumsum([0, *map(len, sources)])
        self._renumbering = [_renumbering(source, classes) for source in sources]
        self.is_stacked = len(sources) == 1 and sources[0].is_stacked and not sources[0].is_foreign

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __getitem__(self, index: Any) -> Any:
        which, inner = (0, index) if np.ndim(index) else self._locate(index)
        sample, new_indices = self.sources[which][inner], self._renumbering[which]
        if new_indices is None or "label" not in sample:
            return sample
        label = np.asarray(sample["label"])
        if label.ndim == np.ndim(index):
            return sample | {"label": new_indices[label]}
        return sample | {"label": label @ (new_indices[:, None] == np.arange(self.num_classes)).astype(label.dtype)}

    def name(self, index: int) -> str:
        which, inner = self._locate(index)
        return self.sources[which].name(inner)

    @property
    def is_foreign(self) -> bool:
        return any(source.is_foreign for source in self.sources)

    def _locate(self, index: int) -> tuple[int, int]:
        which = int(np.searchsorted(self._starts, index, side="right")) - 1
        return which, int(index - self._starts[which])


def _renumbering(source: Source, classes: list[str]) -> Any:
    if not source.classes or source.classes == classes:
        return None
    if not source.gives_labels:
        raise DataError(f"this vocab, {source.classes}, is not the training one, {classes}. Use Categorize(vocab=...).")
    indices = {name: index for index, name in enumerate(classes)}
    return np.array([class_index(name, indices) for name in source.classes], np.int32)
