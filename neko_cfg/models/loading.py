"""Starting a network from stored weights."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any, TypeVar

from mindspore import nn

from ..backend.tensors import tensors_of
from ..config.errors import ConfigError
from ..runs.inputs import began_in_format_1, outside_fact, outside_file
from .heads import name_outputs
from .key_names import Rename, for_network, not_weights, renamed
from .lora import with_adapters_merged
from .seen import note_seen
from .stem_pool import follow_stem_pool
from .weight_files import copy_weights, locate, open_weights
from .weights import Patterns, fill, listed, matching

Network = TypeVar("Network")


def load_weights(
    network: Network, path: Any, skip: Patterns = (), prefix: str = "", rename: Rename | None = None
) -> Network:
    """Fill `network` from stored weights, and return it. Whatever is missing, extra or misshapen is an error.

    `path` is a run, a checkpoint, a .safetensors or MindSpore .ckpt file, a model's folder (sharded or not), or
    "hf:OWNER/MODEL" on the Hugging Face hub. PyTorch's names, such as `running_mean`, serve for MindSpore's.

    First `prefix` is removed from the file's keys. Then `rename` maps how a key begins to its new beginning, by the
    first entry that fits: `{"fc": "head", "layer*.conv": "blocks.*"}`. It may also be a function from a key to the
    new one, or to None to drop it. At last, keys that match a `skip` pattern are neither loaded nor missed.
    """

    def translate(arrays: dict[str, Any]) -> dict[str, Any]:
        return renamed(renamed(arrays, lambda key: key.removeprefix(prefix)), rename or {})

    return load_translated(network, os.fspath(path), translate, skip)


def load_translated(
    network: Network, source: str, translate: Callable[[dict[str, Any]], dict[str, Any]], skip: Patterns = ()
) -> Network:
    """`translate` turns the file's arrays, which are not yet read, into the network's."""
    if not isinstance(network, nn.Cell):
        raise ConfigError(f"{network!r} is not a network to load weights into.", fix="call its class: Net(), not Net.")
    path = outside_file(source, lambda: locate(source), fills=network, copy=copy_weights)
    opened = functools.cache(lambda: open_weights(path or locate(source)))
    tensors, arrays = tensors_of(network), {}
    if path is not None:
        arrays = for_network(with_adapters_merged(translate(opened().arrays), tensors), network, tensors)
    # Without the file, a pattern for keys that only it has would match nothing.
    skipped = {key for one in listed(skip) for key in matching(one, [*tensors, *(arrays if path else [one])])}
    if path is not None:
        fill(tensors, arrays, source, skipped | not_weights(arrays, tensors, opened().arrays))
        note_seen(network, opened().samples or {})
    if not began_in_format_1():
        notes = outside_fact(f"notes of {source}", lambda: opened().notes)
        follow_stem_pool(network, notes.get("stem_pool"))
        name_outputs(network, notes.get("classes"), source, {id(tensors[key]) for key in skipped if key in tensors})
    return network
