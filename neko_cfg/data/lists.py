"""fastai's way to a loader: items, pipelines and splits. Underneath it is a `BaseDataset`."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from numbers import Integral
from os import PathLike
from typing import Any, Self

from .context import TRAINING, VALIDATION
from .dataset import BaseDataset
from .digests import value_digests
from .errors import DataError
from .loader import Loader, MindSporeLoader
from .pipeline import Compose, Mapped, Parallel, Pipeline
from .show import Panel
from .sources import Source, Stream, Subset, adapted
from .streams.loader import StreamLoader
from .transform import brief


class TfmdLists(Mapped):
    """Items seen through one pipeline, which is fitted to the training split alone, unless `do_setup` is false."""

    step: Compose
    _whole: TfmdLists | None = None  # what this is a split of

    def __init__(
        self,
        items: Sequence[Any],
        tfms: Any = None,
        splits: Sequence[Sequence[int]] | None = None,
        do_setup: bool = True,
    ) -> None:
        super().__init__(items, tfms if isinstance(tfms, Compose) else Pipeline(tfms))
        self.splits, self.do_setup = splits or (range(len(items)), ()), do_setup
        if do_setup:
            self.step.setup(self.train.items)

    def subset(self, split_idx: int) -> Self:
        part = self.over([self.items[index] for index in self.splits[split_idx]])
        part.split_idx, part._whole = split_idx, self
        return part

    def over(self, items: Sequence[Any]) -> Self:
        """The fitted pipeline over other items."""
        other = copy.copy(self)
        other.items, other.splits, other._whole = items, (range(len(items)), ()), None
        return other

    @property
    def train(self) -> Self:
        return self.subset(TRAINING)

    @property
    def valid(self) -> Self:
        return self.subset(VALIDATION)

    def dataloaders(self, bs: int = 64, after_item: Any = None, after_batch: Any = None, **options: Any) -> DataLoaders:
        train = TfmdDL(self.train, bs, after_item, after_batch, **options)
        return DataLoaders(train, train.over(self.valid) if len(self.splits[VALIDATION]) else None)

    def __getattr__(self, name: str) -> Any:
        """`decode`, `show`, and what the steps hold, such as `vocab`."""
        if name.startswith("_") or "step" not in vars(self):
            raise AttributeError(name)
        return getattr(self.step, name)


class Datasets(TfmdLists):
    """Items seen through several pipelines, as tuples."""

    def __init__(
        self,
        items: Sequence[Any],
        tfms: Sequence[Any] = (),
        splits: Sequence[Sequence[int]] | None = None,
        n_inp: int = 1,
        do_setup: bool = True,
    ) -> None:
        self.n_inp = n_inp
        super().__init__(items, Parallel([Pipeline(steps) for steps in tfms or [None]]), splits, do_setup)

    def without_labels(self) -> Self:
        inputs = copy.copy(self)
        inputs.step = Parallel(self.step.steps[: self.n_inp])
        return inputs


def show_at(items: TfmdLists, index: int, **style: Any) -> Panel:
    return items.step.show(items[index], **style)


class _Items(Source):
    gives_labels = False

    def __init__(self, lists: TfmdLists) -> None:
        self.items = lists.items
        vocab = getattr(lists.step, "vocab", None)
        self.classes = None if vocab is None else [str(name) for name in vocab]

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> Any:
        return self.items[index]

    def name(self, index: int) -> str:
        return f"item {index}, {brief(self.items[index])}"

    def sample_names(self) -> list[str] | None:
        return [str(item) for item in self.items] if all(isinstance(item, PathLike) for item in self.items) else None

    def digests(self) -> Any:
        # Bare numbers are positions in data that the steps hold, and say nothing of the content.
        is_known = isinstance(self.items, (list, tuple)) and not isinstance(self.items[0], Integral)
        return value_digests(self.items) if is_known else None


def _as_source(lists: TfmdLists) -> Source:
    whole = lists._whole
    if whole is None or lists.split_idx is None:
        return _Items(lists)
    items = _Items(lists.over(whole.items))
    return Subset(items, whole.splits[lists.split_idx], None if lists.split_idx == TRAINING else whole.splits[TRAINING])


class TfmdDL(Loader):
    """A loader over `TfmdLists` or `Datasets`. It shuffles and augments when those are a training split."""

    def __init__(
        self,
        dataset: Any,
        bs: int = 64,
        after_item: Any = None,
        after_batch: Any = None,
        shuffle: bool | None = None,
        drop_last: bool = False,
        num_workers: int | None = None,
        seed: int = 0,
    ) -> None:
        self.lists = dataset if isinstance(dataset, TfmdLists) else TfmdLists(dataset)
        self.after_item, self.after_batch = Pipeline(after_item), Pipeline(after_batch)
        if self.lists.do_setup and self.lists.split_idx != VALIDATION:
            self.after_item.setup(self.lists)
            self.after_batch.setup(Mapped(self.lists, self.after_item))
        batches = self._dataset(bs, drop_last)
        super().__init__(batches, self.lists.split_idx == TRAINING, seed, num_workers, shuffle=shuffle)

    def over(self, lists: TfmdLists) -> TfmdDL:
        """The same fitted steps over other items, in order and without augmentation."""
        other = copy.copy(self)
        other.lists, other.training, other.shuffle = lists, False, False
        other.dataset = other._dataset(self.dataset.batch_size, drop_last=False)
        return other

    def test_dl(self, items: Sequence[Any], with_labels: bool = False) -> TfmdDL:
        """New items through the validation steps. Of a `Datasets`, only the inputs, unless `with_labels`."""
        lists = self.lists.over(items)
        return self.over(lists if with_labels or not isinstance(lists, Datasets) else lists.without_labels())

    def _dataset(self, batch_size: int, drop_last: bool) -> BaseDataset:
        steps = [self.lists.step, self.after_item]
        return BaseDataset(_as_source(self.lists), steps, self.after_batch, batch_size=batch_size, drop_last=drop_last)


class DataLoaders:
    def __init__(self, train: TfmdDL, valid: TfmdDL | None = None) -> None:
        self.train, self.valid = train, valid
        self.one_batch, self.show_batch, self.test_dl = train.one_batch, train.show_batch, train.test_dl

    def __getitem__(self, split_idx: int) -> TfmdDL | None:
        return (self.train, self.valid)[split_idx]

    @property
    def vocab(self) -> Any:
        return self.train.lists.vocab


def as_loader(data: Any, training: bool, **options: Any) -> Loader:
    """A loader for anything that a config may give as a dataset."""
    if isinstance(data, TfmdLists):
        data = data.dataloaders() if training or len(data.splits[VALIDATION]) else TfmdDL(data.over(data.items))
    if isinstance(data, DataLoaders):
        data = data.train if training else data.valid
    if isinstance(data, Loader):
        data, options = data.dataset, options | {"shuffle": data.shuffle if training else None}
    if isinstance(data := adapted(data), (Source, Stream)):
        data = BaseDataset(data)
    if isinstance(data, BaseDataset):
        return (StreamLoader if data.stream else Loader)(data, training, **options)
    if hasattr(data, "create_tuple_iterator"):
        return MindSporeLoader(data, training, **options)
    kinds = "a BaseDataset, a source, a Datasets or TfmdLists with that split, or a mindspore.dataset object"
    raise DataError(f"{type(data).__name__} is not a dataset. Give {kinds}.")
