"""From the keys of a file to those of a network. Only names decide, never positions or shapes."""

from __future__ import annotations

import functools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from mindspore import nn

from ..backend.layers import layers_of
from ..config.errors import ConfigError, suggest
from ..runs.arrays import Arrays
from .weight_files import LazyArray

Rename = Mapping[str, str] | Callable[[str], str | None]

# MindSpore's layers that name their tensors otherwise, and what PyTorch calls those.
_RENAMING = (
    *(nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.SyncBatchNorm, nn.GroupNorm, nn.LayerNorm),
    *(nn.InstanceNorm1d, nn.InstanceNorm2d, nn.InstanceNorm3d, nn.Embedding, nn.EmbeddingLookup, nn.PReLU),
)
_IN_PYTORCH = {
    "gamma": "weight",
    "beta": "bias",
    "moving_mean": "running_mean",
    "moving_variance": "running_var",
    "embedding_table": "weight",
    "w": "weight",
}
# What MindSpore's optimizers and its ModelCheckpoint save beside a network: a slot for each parameter, and counters.
_SLOT = re.compile(
    r"(moment[12s]?|v_?hat|adam_[mv]|accum(_update)?|stat|mean_(square|grad)|linear|exp_avg(_sq)?|max_exp_avg_sq)\.(.+)"
)
_COUNTER = re.compile(
    r"global_step|step|momentum|beta[12]_power|learning_rate(_group_\d+)?|(epoch|step)_num|loss_scale|scale_sense"
    r"|current_iterator_step|last_overflow_iterator_step"
)


def renamed(arrays: Arrays, rename: Rename) -> dict[str, Any]:
    """A function gives each key's new name, or None to drop it. For a dict, see `load_weights`."""
    new_name = rename if callable(rename) else _by_rules(rename, arrays)
    sources: dict[str, str] = {}
    for key in arrays:
        if (name := new_name(key)) is not None and sources.setdefault(name, key) != key:
            raise ConfigError(f"both {sources[name]} and {key} would be loaded as {name}.", fix="rename one of them.")
    return {name: arrays[key] for name, key in sources.items()}


def _by_rules(rules: Mapping[str, str], keys: Iterable[str]) -> Callable[[str], str]:
    compiled = []
    for old, new in rules.items():
        pattern = re.compile("([^.]*)".join(map(re.escape, old.rstrip(".").split("*"))) + r"(?:\.|$)" if old else "")
        if not any(map(pattern.match, keys)):
            starts = dict.fromkeys(key.rsplit(".", depth)[0] for depth in (9, 1, 0) for key in keys)
            raise ConfigError(f"rename has {old!r}, and no key of the file begins so.", fix=suggest(old, starts))
        if new.count("*") > old.count("*"):
            raise ConfigError(f"rename has more stars in {new!r} than in {old!r}.", fix="give both as many.")
        compiled.append((pattern, new.rstrip(".")))

    def new_name(key: str) -> str:
        for pattern, new in compiled:
            if found := pattern.match(key):
                for piece in found.groups():
                    new = new.replace("*", piece, 1)
                return ".".join(filter(None, [new, key[found.end() :]]))
        return key

    return new_name


def for_network(arrays: Arrays, network: Any, tensors: dict[str, Any]) -> dict[str, Any]:
    """The arrays under the keys of `tensors`, where they have another name that means the same."""
    aliases = _aliases(network, tensors)
    arrays = renamed(arrays, lambda key: key if key in tensors else aliases.get(key, key))
    for name, layer in layers_of(network).items():
        key = f"{name}.weight".lstrip(".")
        if isinstance(layer, (nn.Conv1d, nn.Conv1dTranspose)) and key in arrays and len(arrays[key].shape) == 3:
            *channels, width = arrays[key].shape  # MindSpore keeps it as a picture of one row
            arrays[key] = LazyArray((*channels, 1, width), arrays[key].__array__)
    return arrays


def _aliases(network: Any, tensors: dict[str, Any]) -> dict[str, str]:
    # MindSpore's own files go by the parameters' names, which need not be their places.
    names = {tensor.name: key for key, tensor in tensors.items() if hasattr(tensor, "name")}
    uses = Counter(one.name for one in {id(one): one for one in tensors.values()}.values() if hasattr(one, "name"))
    aliases = {name: key for name, key in names.items() if uses[name] == 1}
    for key in tensors:
        *place, name = key.split(".")
        if isinstance(functools.reduce(lambda cell, step: cell._cells.get(step, cell), place, network), _RENAMING):
            aliases[".".join([*place, _IN_PYTORCH.get(name, name)])] = key
    return aliases


def not_weights(arrays: Arrays, tensors: dict[str, Any], file_keys: Iterable[str]) -> set[str]:
    """What trainers save beside the weights: counters, an optimizer's slots for `file_keys`, and notes."""
    known = set(file_keys)

    def is_bookkeeping(key: str) -> bool:
        slot = _SLOT.fullmatch(key)
        is_counter = _COUNTER.fullmatch(key) or key.rpartition(".")[2] == "num_batches_tracked"
        return bool(is_counter or 0 in arrays[key].shape or (slot and slot.groups()[-1] in known))

    return {key for key in arrays if key not in tensors and is_bookkeeping(key)}
