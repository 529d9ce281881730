"""The objects of Hugging Face's `datasets` package as sources."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..digests import value_digests
from ..errors import DataError
from ..sources import SOURCE_ADAPTERS, IndexSource, Source, Stream
from .source import StreamSource

_ROWS = 1024  # read at a time


class _Rows(IndexSource):
    """A `datasets.Dataset`. Its columns are a sample's entries."""

    data: Any

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        self._has_transform = data.format["type"] == "custom"
        self.classes = None if self._has_transform and "label" not in data[0] else _classes(data)
        if self.classes:
            self.labels = np.asarray(self.column("label"))
            if (is_missing := ~(self.labels >= 0)).any():  # as in the test splits of benchmarks
                raise DataError(f"row {is_missing.argmax()} of this dataset has no label. Take a split that has them.")

    @property
    def is_foreign(self) -> bool:
        return bool(self._has_transform)

    def column(self, key: str) -> Any:
        return self.data.with_format("numpy")[key][:] if key in self.data.column_names else super().column(key)

    def digests(self) -> Any:
        """Of the rows as they are stored, so that no picture is decoded."""
        inputs = [name for name in self.data.column_names if name != "label"] or None
        tables = self.data.with_format("arrow", columns=inputs).iter(_ROWS)
        return value_digests(row for table in tables for row in table.to_pylist())


def _classes(data: Any) -> list[str] | None:
    return getattr((data.features or {}).get("label"), "names", None)


def _as_source(data: Any) -> Source | Stream:
    if isinstance(data, Mapping):  # all its splits together would train on the test data
        raise DataError(f"this {type(data).__name__} has the splits {', '.join(data)}. Take one, as in data['train'].")
    return _Rows(data) if hasattr(data, "__len__") else StreamSource(data, classes=_classes(data))


SOURCE_ADAPTERS["datasets.arrow_dataset"] = SOURCE_ADAPTERS["datasets.iterable_dataset"] = _as_source
SOURCE_ADAPTERS["datasets.dataset_dict"] = _as_source
