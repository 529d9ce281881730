"""GPT-2, with the weights that transformers publishes."""

from __future__ import annotations

import functools
import os
import re
from typing import Any

import numpy as np

from ..config.errors import ConfigError
from .gpt import GPT
from .key_names import renamed
from .loading import load_translated
from .weight_files import LazyArray, published_config

# Each argument of GPT, its name in config.json, and its value in the smallest GPT-2.
_SIZES = {
    "vocab_size": ("vocab_size", 50257),
    "context": ("n_positions", 1024),
    "width": ("n_embd", 768),
    "depth": ("n_layer", 12),
    "heads": ("n_head", 12),
}
# Settings that change what the same weights compute, and the values that GPT has.
_FIXED: dict[str, list[Any]] = {
    "model_type": ["gpt2"],
    "activation_function": ["gelu_new", "gelu_pytorch_tanh"],
    "layer_norm_epsilon": [1e-5],
    "scale_attn_weights": [True],
    "scale_attn_by_inverse_layer_idx": [False],
}
_NAMES = {
    "wte": "token_embedding",
    "wpe": "position_embedding",
    "ln_f": "norm",
    "h.*.ln_1": "blocks.*.attention_norm",
    "h.*.attn.c_attn": "blocks.*.attention.qkv",
    "h.*.attn.c_proj": "blocks.*.attention.output",
    "h.*.ln_2": "blocks.*.mlp_norm",
    "h.*.mlp.c_fc": "blocks.*.mlp.hidden",
    "h.*.mlp.c_proj": "blocks.*.mlp.output",
}
_MASK = re.compile(r"h\.\d+\.attn\.(masked_)?bias")


def gpt2(pretrained: str | os.PathLike[str] | bool | None = None, dropout: float = 0.0) -> GPT:
    """A `GPT` of the size and with the weights of `pretrained`, such as "hf:distilbert/distilgpt2", or a folder.

    True stands for "hf:openai-community/gpt2". With None it has that one's size, and new weights.
    """
    if not pretrained:
        return GPT(**{name: size for name, (_, size) in _SIZES.items()}, dropout=dropout)
    source = "hf:openai-community/gpt2" if pretrained is True else os.fspath(pretrained)
    if not (config := published_config(source)):
        fix = "give a folder that transformers saved. For a run's weights, use load_weights(gpt2(...), run)."
        raise ConfigError(f"{source} has no config.json.", fix=fix)
    for key, values in _FIXED.items():
        if config.get(key, values[0]) not in values:
            raise ConfigError(f"{source} has {key}={config[key]!r}, where GPT-2 has {values[0]!r}.")
    network = GPT(**{name: config.get(*entry) for name, entry in _SIZES.items()}, dropout=dropout)
    return load_translated(network, source, _translated)


def _translated(stored: dict[str, Any]) -> dict[str, Any]:
    arrays = renamed(stored, lambda key: None if _MASK.search(key) else key.removeprefix("transformer."))
    head, embedding = arrays.get("lm_head.weight"), arrays.get("wte.weight")
    if head is not None and embedding is not None and np.array_equal(head, embedding):
        del arrays["lm_head.weight"]
    for key, array in arrays.items():
        if re.search(r"\.c_\w+\.weight$", key):  # transformers keeps these as (inputs, outputs)
            arrays[key] = LazyArray(array.shape[::-1], functools.partial(np.transpose, array))
    return renamed(arrays, _NAMES)
