"""Sources over image files. They hold only the names."""

from __future__ import annotations

import functools
import os
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np

from ...config.errors import nearest
from ...runs.inputs import began_in_format_1
from ..digests import file_digests, value_digests
from ..errors import DataError
from ..files import IMAGE_SUFFIXES, existing_folder, file_names
from ..items import in_class_order
from ..sources import Sample, Source
from ..tables.labels import read_labels


def get_image_files(path: Any, recurse: bool = True) -> list[Path]:
    folder = existing_folder(path)
    return [Path(folder, name) for name in file_names(folder, IMAGE_SUFFIXES, recurse)]


class UnlabelledSource(Source):
    """Every image in a folder and its subfolders."""

    def __init__(self, root: Any) -> None:
        self.root = self.place = existing_folder(root)
        self.names = list(file_names(self.root, IMAGE_SUFFIXES))
        if not self.names:
            raise DataError(f"{self.root} holds no image (.jpg, .png, or another format that Pillow reads).")

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: int) -> Sample:
        return {"image": self.name(index)} | ({} if self.labels is None else {"label": self.labels[index]})

    def name(self, index: int) -> str:
        return os.path.join(self.root, self.names[index])

    def sample_names(self) -> list[str]:
        return [_composed(name) for name in self.names]

    def digests(self) -> Any:
        return file_digests(map(self.name, range(len(self))))

    def copies(self) -> Any:
        return None if began_in_format_1() else self._contents  # such a run keeps the split that it had

    @functools.cached_property
    def _contents(self) -> Any:
        """A digest is of some pieces of a file, so those that share one are read whole."""
        digests = self.identity[1].copy()
        _, kinds, counts = np.unique(digests, return_inverse=True, return_counts=True)
        alike = np.flatnonzero(counts[kinds] > 1)
        digests[alike] = value_digests(Path(self.name(index)).read_bytes() for index in alike)
        return digests

    def _set_classes(self, labels: list[Any]) -> None:
        """Each label is a class name or, for all samples alike, a list of them."""
        is_multiple = isinstance(labels[0], list)
        self.classes = in_class_order((name for names in labels for name in names) if is_multiple else labels)
        indices = {name: index for index, name in enumerate(self.classes)}
        if not is_multiple:
            self.labels = np.array([indices[name] for name in labels], np.int32)
            return
        self.labels = np.zeros((len(labels), len(indices)), np.float32)
        for row, names in zip(self.labels, labels, strict=True):
            row[[indices[name] for name in names]] = 1


class ImageFolderSource(UnlabelledSource):
    """A folder for each class, named after it."""

    def __init__(self, root: Any) -> None:
        super().__init__(root)
        loose = [name for name in self.names if "/" not in name]
        if loose:
            problem = f"{os.path.join(self.root, loose[0])} is in no class folder."
            raise DataError(f"{problem} Move each image into a folder named after its class.")
        self._set_classes([_composed(name.partition("/")[0]) for name in self.names])
        if {"train"} < {name.lower() for name in self.classes or ()} <= {"train", "val", "valid", "validation", "test"}:
            raise DataError(f"{self.root} holds splits, not classes. Point to {os.path.join(self.root, 'train')}.")


class ImageLabelSource(UnlabelledSource):
    """The images that a CSV, JSON or JSON Lines file lists, with their labels.

    A list of labels, or a `label_separator`, makes the task multi-label.
    """

    def __init__(
        self,
        root: Any,
        label_file: Any,
        image_column: str | None = None,
        label_column: str | None = None,
        label_separator: str | None = None,
    ) -> None:
        super().__init__(root)
        known = {_composed(name): name for name in self.names}
        stems = [os.path.splitext(name)[0] for name in known]
        if len(set(stems)) == len(stems):  # label files often leave the suffix out
            known = dict(zip(stems, self.names, strict=True)) | known

        def find(text: str) -> str | None:
            name = _composed(text).replace("\\", "/").removeprefix("./")
            return known.get(name) or (name if os.path.isabs(name) and os.path.isfile(name) else None)

        found: dict[str, Any] = {}
        for where, text, label in read_labels(label_file, find, image_column, label_column, label_separator):
            if (name := find(text)) is None:
                hint = "".join(f" Did you mean {close!r}?" for close in nearest(text, known)[:1])
                raise DataError(f"{where}: there is no image {text!r} in {self.root}.{hint}")
            if found.setdefault(name, label) != label:
                raise DataError(f"{where}: {text!r} is listed before with another label. For several, use one row.")
        self.names = list(found)
        self._set_classes(list(found.values()))


def _composed(name: str) -> str:
    """macOS stores accents apart from their letters; a spreadsheet does not."""
    return unicodedata.normalize("NFC", name)
