"""A dataset: sources, the steps that process their samples, and a bucket that groups them."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .bucket import Bucket, Group
from .collate import as_dict, select, stack
from .context import Context, entered, seeded_globals
from .errors import DataError, fail
from .items import common_classes
from .pipeline import Compose, Mapped
from .sources import IndexSource, Joined, Source
from .types import Category


class BaseDataset:
    """`source` is one source or several by name. `handler` acts on each sample, `batch_handler` on each batch."""

    def __init__(
        self,
        source: Any,
        handler: Any = None,
        batch_handler: Any = None,
        bucket: Bucket | None = None,
        batch_size: int = 32,
        loss_weight: float = 1.0,
        drop_last: bool = False,
    ) -> None:
        if type(batch_size) is not int or batch_size < 1:
            raise DataError(f"batch_size must be a whole number above 0, not {batch_size!r}.")
        given = source.values() if isinstance(source, Mapping) else [source]
        built = [part() if isinstance(part, functools.partial) else part for part in given if part is not None]
        self._sources = [part if isinstance(part, Source) else IndexSource(part) for part in built]
        self.use_classes(common_classes([part.classes for part in self._sources if part.classes]))
        if not len(self):
            raise DataError("the dataset has no samples. Check its source, and the size of a Split.")
        self.handler, self.batch_handler = Compose(handler), Compose(batch_handler)
        self.bucket = bucket or Bucket()
        self.batch_size, self.loss_weight, self.drop_last = batch_size, loss_weight, drop_last

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, index: int) -> Any:
        return Mapped(self.source, self.handler)[range(len(self))[index]]  # type: ignore[arg-type]

    @property
    def classes(self) -> list[str] | None:
        return self.source.classes

    @property
    def num_classes(self) -> int:
        return self.source.num_classes

    @property
    def is_multi_label(self) -> bool:
        return any(source.classes and np.ndim(source.labels) == 2 for source in self._sources)

    def use_classes(self, classes: list[str]) -> None:
        """Number the labels by these names, as another dataset does."""
        self.source = Joined(self._sources, classes)

    @functools.cached_property
    def groups(self) -> list[Group]:
        return self.bucket.groups(len(self), self.source.image_size)

    def load(self, indices: Any, context: Context) -> Any:
        """These samples, through the handler, as one batch. `context` has a key for each."""
        singly, together = (Compose(), self.handler) if self.source.is_stacked else self._stages
        try:
            batch = self.source[indices] if self.source.is_stacked else self._one_by_one(singly, indices, context)
            with entered(context):
                return together(batch)
        except DataError as error:
            if error.step:  # go through them singly, to name the sample at fault
                self._one_by_one(self.handler, indices, replace(context, uses={}))
            raise

    @functools.cached_property
    def _stages(self) -> tuple[Compose, Compose]:
        """The steps up to the last that decodes, resizes or is the user's own; and the rest, which take a batch."""
        steps = self.handler.unrolled()
        cut = max((index + 1 for index, step in enumerate(steps) if step.is_foreign or not step.keeps_size), default=0)
        return Compose(steps[:cut]), Compose(steps[cut:])

    def _one_by_one(self, steps: Compose, indices: Any, context: Context) -> Any:
        contexts = [context.of_sample(position) for position in range(len(indices))]
        samples = [self.sample(int(index), own, steps) for index, own in zip(indices, contexts, strict=True)]
        context.uses = contexts[-1].uses
        return stack(samples)

    def sample(self, index: int, context: Context, steps: Compose | None = None) -> Any:
        try:
            context.is_resized_at_once = self._is_resized_at_once
            with entered(context):
                return (self.handler if steps is None else steps)(self._read(index, context))
        except Exception as error:
            fail(error, item=self.source.name(index))

    def _read(self, index: int, context: Context) -> Any:
        if not self.source.is_foreign:
            return self.source[index]
        context.advance("source")
        with seeded_globals(context.seed()):
            return self.source[index]

    @functools.cached_property
    def _is_resized_at_once(self) -> bool:
        steps = self.handler.unrolled()
        return len(steps) > 1 and steps[0].reads_images and steps[1].resizes_to_bucket

    def decode(self, batch: Any, index: int) -> Any:
        """One sample of a batch, back in a form that can be shown."""
        sample = self.handler.decode(self.batch_handler.decode(select(batch, index)))
        if not isinstance(sample, dict) or not self.classes or "label" not in sample:
            return sample
        label = np.asarray(sample["label"])
        if label.ndim > 1:
            return sample
        shares = {self.classes[position]: share for position, share in enumerate(np.atleast_1d(label)) if share > 0}
        names = [name if share == 1 else f"{name} ({share:.0%})" for name, share in shares.items()]
        return as_dict(sample) | {"label": Category(", ".join(names) if label.ndim else self.classes[int(label)])}
