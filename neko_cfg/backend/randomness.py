"""Dropout whose random state is a parameter, so that a checkpoint holds it.

MindSpore's CPU kernels keep theirs out of reach, and none takes a seed as input. So each element gets a fixed
random odd number, which every call multiplies by a new odd key. The product, modulo 2**32, is uniform.
"""

from __future__ import annotations

from typing import Any

import mindspore
import numpy as np
from mindspore import nn, ops

# Each kind of layer, the attribute that holds its operator, and how many leading axes get their own draw.
_LAYERS = {nn.Dropout: ("dropout", 99), nn.Dropout2d: ("dropout2d", 2), nn.Dropout3d: ("dropout3d", 2)}
_MULTIPLIER = 741103597  # a good one for a multiplicative generator modulo 2**32 (L'Ecuyer, 1999)


@ops.constexpr
def _odd_numbers(shape: tuple[int, ...], seed: tuple[int, ...]) -> Any:
    return mindspore.Tensor(np.random.default_rng(seed).integers(-(2**31), 2**31, shape, np.int32) | np.int32(1))


def make_restorable(network: Any, seed: int, rank: int) -> list[Any]:
    """Replace the operator of each dropout layer, and give the parameters that now hold their state."""
    keys: list[Any] = []
    for _, layer in network.cells_and_names():
        if type(layer) in _LAYERS:
            attribute, axes = _LAYERS[type(layer)]
            kept = layer.keep_prob if getattr(layer, "p", None) is None else 1 - layer.p
            if 0 < kept < 1:
                keys.append(mindspore.Parameter(mindspore.Tensor(1, mindspore.int32), f"dropout_{len(keys)}", False))
                delattr(layer, attribute)
                setattr(layer, attribute, _operator(keys[-1], kept, axes, (seed, rank, len(keys))))
    return keys


def _operator(key: Any, kept: float, axes: int, seed: tuple[int, ...]) -> Any:
    threshold = mindspore.Tensor(int(kept * 2**32) - 2**31, mindspore.int32)
    multiplier = mindspore.Tensor(_MULTIPLIER, mindspore.int32)

    def drop(x: Any) -> Any:
        new_key = key * multiplier
        ops.assign(key, new_key)
        mask = _odd_numbers(x.shape[:axes] + (1,) * len(x.shape[axes:]), seed) * new_key < threshold
        return x * (mask.astype(x.dtype) * (1 / kept)), mask

    return drop
