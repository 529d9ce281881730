"""Random draws whose state is a parameter, so that a checkpoint holds it.

MindSpore's CPU kernels keep theirs out of reach, and none takes a seed as input. So each element gets a fixed
random odd number, which every call multiplies by a new odd key. The product, modulo 2**32, is uniform.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator
from types import MethodType
from typing import Any

import mindspore
import numpy as np
from mindspore import nn, ops

from ..config.errors import ConfigError
from .attention import mend_attention
from .plugin import Plugin
from .tensors import Unowned, assign, put_back, variable

# Each kind of layer, the attribute that holds its operator, and how many leading axes get their own draw.
_DROPOUTS = {nn.Dropout: ("dropout", 99), nn.Dropout2d: ("dropout2d", 2), nn.Dropout3d: ("dropout3d", 2)}
_MULTIPLIER = 741103597  # a good one for a multiplicative generator modulo 2**32 (L'Ecuyer, 1999)
_serial = itertools.count()


@functools.lru_cache(maxsize=64)  # an eager step asks on each call
def _drawn(shape: tuple[int, ...], seed: tuple[int, ...]) -> Any:
    return mindspore.Tensor(np.random.default_rng(seed).integers(-(2**31), 2**31, shape, np.int32) | np.int32(1))


@ops.constexpr
def _odd_numbers(shape: tuple[int, ...], seed: tuple[int, ...]) -> Any:
    return _drawn(shape, seed)


def _whole_numbers(key: Any, seed: tuple[int, ...], advances: bool) -> Callable[[Any], Any]:
    """A function from a shape to uniform 32-bit numbers."""
    multiplier = mindspore.Tensor(_MULTIPLIER, mindspore.int32)

    def draw(shape: Any) -> Any:
        new_key = key * multiplier
        if advances:
            ops.assign(key, new_key)
        return _odd_numbers(shape, seed) * new_key

    return draw


class Noise(nn.Cell):
    """Random tensors for use inside `construct`. They compile, follow the run's seed, and resume exactly.

    Make it an attribute of a network or a loss: `self.noise = Noise()`, then `self.noise.normal(x.shape)`.
    """

    def __init__(self) -> None:
        super().__init__()
        key = variable(f"unattached_noise_{next(_serial)}", 1, mindspore.int32)
        self.source = Unowned(_whole_numbers(key, (mindspore.get_seed() or 0, next(_serial)), advances=True))

    def uniform(self, shape: Any) -> Any:
        """Floats between 0 and 1, and never either."""
        bits = self.source.value(tuple(shape))
        bits = bits * (bits * 2 + 1)  # one to one, and ends the linear relation between two elements
        return bits.astype(mindspore.float32) * ((1 - 2.0**-22) / 2**32) + 0.5

    def normal(self, shape: Any) -> Any:
        """Floats with a mean of 0 and a standard deviation of 1."""
        radius, angle = self.uniform(shape), self.uniform(shape)
        return ops.sqrt(ops.log(radius) * -2) * ops.cos(angle * (2 * math.pi))

    def integers(self, high: int, shape: Any) -> Any:
        """Whole numbers from 0 up to, but not including, `high`, which may be at most a million."""
        _require_small(high)
        return (self.uniform(shape) * high).astype(mindspore.int32)


@ops.constexpr(check=False)
def _require_small(high: Any) -> bool:
    if isinstance(high, int) and not 0 < high <= 2**20:
        raise ConfigError(f"Noise cannot draw whole numbers below {high}.", fix="give from 1 to 1,048,576.")
    return True


class Randomness(Plugin):
    """Gives each dropout layer and each `Noise` a key of its own, and keeps those keys."""

    def __init__(self, seed: int, rank: int) -> None:
        self.keys: dict[str, Any] = {}
        self._seed, self._counts, self._done = (seed, rank), Counter[str](), dict[int, Any]()
        self._recomputed: list[tuple[Any, Any]] = []

    def change(self, name: str, layer: Any) -> None:
        if id(layer) in self._done:  # a loss may hold a part of the network
            return
        self._done[id(layer)] = layer
        if isinstance(layer, Noise):
            layer.source = Unowned(self._source("noise", layer, 1))
        elif isinstance(layer, nn.MultiheadAttention):
            mend_attention()
            layer.k_is_v = layer.q_is_k = False
            if layer.dropout:
                layer.drop_weights = _dropout_at_any_rate(self._source("attention", layer, 2))
        elif type(layer) is nn.Dropout1d and 0 < layer.prob < 1:
            layer.drop_channels = _dropout_at_any_rate(self._source("channels", layer, 3), shared_axes=1)
            layer.construct = MethodType(_dropout_1d, layer)
        elif kind := next((kind for kind in _DROPOUTS if isinstance(layer, kind)), None):
            attribute, axes = _DROPOUTS[kind]
            kept = layer.keep_prob if getattr(layer, "p", None) is None else 1 - layer.p
            if 0 < kept < 1 and attribute in layer._primitives:
                delattr(layer, attribute)
                setattr(layer, attribute, _dropout(self._source("dropout", layer), kept, axes))

    def _source(self, kind: str, layer: Any, *salt: int) -> Callable[[Any], Any]:
        name = f"{kind}_{self._counts[kind]}"
        self._counts[kind] += 1
        self.keys[name] = variable(name, 1, mindspore.int32)
        # The backward pass runs a recomputed layer again, and must get the same draw.
        if layer._has_config_recompute:
            self._recomputed.append((layer, self.keys[name]))
        return _whole_numbers(
            self.keys[name], (*self._seed, self._counts[kind], *salt), not layer._has_config_recompute
        )

    def read_keys(self) -> list[Any]:
        return [key.asnumpy().item() for key in self.keys.values()]

    def write_keys(self, values: list[Any]) -> None:
        for key, value in zip(self.keys.values(), values, strict=True):
            assign(key, value)

    def after_pass(self) -> None:
        """Move on the keys that a pass cannot move itself."""
        for _, key in self._recomputed:
            assign(key, np.multiply(key.asnumpy(), np.int32(_MULTIPLIER)))

    def check_recomputed(self, forward: Callable[[], Any]) -> None:
        """Such a layer has one draw for each pass, so it may be called only once."""
        if not self._recomputed:
            return
        layers = [layer for layer, _ in self._recomputed]
        calls = {id(layer): itertools.count() for layer in layers}  # unlike a number, a rehearsal cannot undo these

        def count(layer: Any, inputs: Any) -> None:
            next(calls[id(layer)])

        with contextlib.ExitStack() as undo:
            for layer in layers:
                undo.callback(layer.register_forward_pre_hook(count).remove)
            forward()
        if max(map(next, calls.values())) > 1 or any(isinstance(layer, Noise) for layer in layers):
            problem = "a cell under recompute() draws more than once in a step, and would get one draw for all."
            raise ConfigError(problem, fix="give each use its own dropout layer, and draw Noise outside that cell.")

    @contextlib.contextmanager
    def from_the_start(self) -> Iterator[None]:
        """Each evaluation gets the same draws, and leaves those of training alone."""
        with put_back(self.keys.values()):
            for key in self.keys.values():
                assign(key, 1)
            yield


def _dropout(draw: Callable[[Any], Any], kept: float, axes: int) -> Any:
    """In the place of a dropout operator, which also gives its mask."""

    def drop(x: Any) -> Any:
        return _dropped(x, draw(x.shape[:axes] + (1,) * len(x.shape[axes:])), kept)

    return drop


def _dropout_at_any_rate(draw: Callable[[Any], Any], shared_axes: int = 0) -> Any:
    """For a layer that reads its rate on each call. The last `shared_axes` axes share one draw."""

    def drop(x: Any, rate: float) -> Any:
        return _dropped(x, draw(x.shape[: x.ndim - shared_axes] + (1,) * shared_axes), 1 - rate)[0]

    return drop


def _dropout_1d(self: Any, x: Any) -> Any:
    if self.training and x.ndim in (2, 3):
        return self.drop_channels(x, self.prob)
    return nn.Dropout1d.construct(self, x)


def _dropped(x: Any, numbers: Any, kept: float) -> Any:
    mask = numbers < _threshold(kept)
    return x * (mask.astype(x.dtype) * (1 / kept if kept else 0.0)), mask


@ops.constexpr(check=False)
def _threshold(kept: float) -> Any:
    return mindspore.Tensor(min(int(kept * 2**32), 2**32 - 1) - 2**31, mindspore.int32)
