"""From files to items and labels: finding, splitting and naming them."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Sized
from pathlib import Path
from typing import Any

import numpy as np

from ..config.errors import suggest
from .errors import DataError
from .transform import Transform
from .types import Category, TensorCategory


def parent_label(path: Any) -> str:
    return Path(path).parent.name


class RegexLabeller:
    """Labels an item with the first group of `pat`."""

    def __init__(self, pat: str, match: bool = False) -> None:
        self._find = re.compile(pat).match if match else re.compile(pat).search
        self.pat = pat

    def __call__(self, item: Any) -> str:
        found = self._find(str(item).replace(os.sep, "/"))
        if found is None:
            raise DataError(f"the pattern {self.pat!r} does not match {str(item)!r}.")
        return found[1]


def using_attr(function: Callable[[Any], Any], name: str) -> Callable[[Any], Any]:
    return lambda item: function(getattr(item, name))


class RandomSplitter:
    """Gives the indices of a training and a validation part. They repeat unless `seed` is None."""

    def __init__(self, valid_pct: float = 0.2, seed: int | None = 0) -> None:
        self.valid_pct, self.seed = valid_pct, seed

    def __call__(self, items: Sized) -> tuple[list[int], list[int]]:
        shuffled = np.random.RandomState(self.seed).permutation(len(items)).tolist()
        cut = int(self.valid_pct * len(items))
        return shuffled[cut:], shuffled[:cut]


def in_class_order(names: Iterable[Any]) -> list[Any]:
    """Distinct names, sorted; by value if all are whole numbers, so that class "10" keeps index 10."""
    distinct = set(names)
    return sorted(distinct, key=int if all(re.fullmatch(r"-?\d+", str(name)) for name in distinct) else str)


def common_classes(lists: list[list[str]]) -> list[str]:
    """The classes of several sources together: in their own order if they agree."""
    if lists and all(names == lists[0] for names in lists):
        return lists[0]
    return in_class_order(name for names in lists for name in names)


def uniqueify(values: Iterable[Any], sort: bool = False, bidir: bool = False) -> Any:
    distinct = sorted(set(values)) if sort else list(dict.fromkeys(values))
    return (distinct, {value: index for index, value in enumerate(distinct)}) if bidir else distinct


def class_index(name: Any, indices: dict[Any, int]) -> int:
    if name not in indices:
        raise DataError(f"the label {name!r} is not among the training classes; {suggest(name, indices)}")
    return indices[name]


class Categorize(Transform):
    """From a label to its index in `vocab`, which is fitted to the training items unless it is given."""

    order = 1

    def __init__(self, vocab: Iterable[Any] | None = None) -> None:
        self.vocab, self.o2i = uniqueify(() if vocab is None else vocab, bidir=True)

    def setups(self, items: Any) -> None:
        if not self.vocab and items is not None:
            self.vocab, self.o2i = uniqueify(in_class_order(items), bidir=True)

    def encodes(self, label: Any) -> TensorCategory:
        return np.array(class_index(label, self.o2i), np.int32).view(TensorCategory)

    def decodes(self, index: Any) -> Category:
        return Category(self.vocab[int(index)])
