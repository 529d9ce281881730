"""The numbers that a run's network and loss took from its training data, such as the size of a vocabulary."""

from __future__ import annotations

import functools
import operator
from collections.abc import Mapping, MutableSequence
from typing import Any

from ..config.errors import ConfigError, NeedsBuilding
from ..config.numbers import Numbers, with_recipes
from ..config.tree import TARGET, parse_path
from ..data.dataset import BaseDataset
from ..data.sources import Source, Stream

_TRAINED = ("model.", "train.loss.")


def with_data_sizes_kept(config: Any, numbers: Numbers) -> Numbers:
    """`numbers`, with those made to stand for their calls in `config` too, though it may name other data.

    Other data gets the run's vocabulary, columns and classes, so the sizes that it has by itself are of no use.
    """
    kept = {
        key: entry["value"]
        for key, entry in numbers.items()
        if key.startswith(_TRAINED) and _reads_data(config, parse_path(key) or (key,))
    }
    return numbers | with_recipes(config, kept)


def _reads_data(config: Any, path: tuple[Any, ...]) -> bool:
    try:
        part = functools.reduce(operator.getitem, path, config)
    except (ConfigError, NeedsBuilding, LookupError, TypeError):  # an override may have removed it
        return False
    if isinstance(part, Mapping):
        if isinstance(target := part.get(TARGET), type) and issubclass(target, (Source, Stream, BaseDataset)):
            return True
        return any(_reads_data(part, (key,)) for key in part)
    return isinstance(part, (MutableSequence, tuple)) and any(_reads_data(part, (at,)) for at in range(len(part)))
