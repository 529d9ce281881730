"""LoRA (Hu et al., 2021): a frozen weight W acts as W + scale * B @ A, and only the two thin matrices train."""

from __future__ import annotations

import functools
import math
from collections.abc import Container
from typing import Any

import mindspore
import numpy as np
from mindspore import nn, ops

from ..backend.layers import layers_of
from ..backend.plugin import Plugin
from ..backend.tensors import tensors_of, variable
from ..config.errors import ConfigError
from ..runs.arrays import Arrays
from .weight_files import LazyArray
from .weights import Patterns, listed, matching

_PARTS = ("lora_A", "lora_B", "lora_scale")


class _Adapter(nn.Cell):
    """Stands in for the operator by which a layer applies its weight, so the layer keeps its class and its keys."""

    def __init__(self, operator: Any, weight: Any, rank: int, scale: float) -> None:
        super().__init__()
        outputs, inputs = weight.shape[0], math.prod(weight.shape[1:])
        first = np.random.uniform(-1, 1, (rank, inputs)) / math.sqrt(inputs)
        self.operator = operator
        self.lora_A = mindspore.Parameter(mindspore.Tensor(first, weight.dtype))
        self.lora_B = mindspore.Parameter(mindspore.Tensor(np.zeros((outputs, rank)), weight.dtype))
        self.lora_scale = variable("lora_scale", scale, weight.dtype)  # stored, so that a checkpoint can be merged


class _DenseAdapter(_Adapter):
    def construct(self, x: Any, weight: Any) -> Any:
        return self.operator(x, weight) + self.operator(self.operator(x, self.lora_A), self.lora_B * self.lora_scale)


class _ConvolutionAdapter(_Adapter):
    """It changes the kernel, which is right for any groups, stride, padding and dilation."""

    def construct(self, x: Any, weight: Any) -> Any:
        change = ops.MatMul()(self.lora_B * self.lora_scale, self.lora_A)
        return self.operator(x, weight + change.reshape(weight.shape))


# Each kind of layer, the attribute that holds its operator, and what takes that one's place.
_KINDS = {nn.Dense: ("matmul", _DenseAdapter), nn.Conv2d: ("conv2d", _ConvolutionAdapter)}


class LoRA(Plugin):
    """Trains a change of low `rank` to each Dense and Conv2d that `layers` names, and freezes all else.

    The change starts at zero, and counts `alpha / rank` times; by default, once. What `also_train` names, such as a
    new head, is trained whole instead. Both take name patterns.
    """

    is_adapter = True

    def __init__(
        self, layers: Patterns = "*", rank: int = 8, alpha: float | None = None, also_train: Patterns = ()
    ) -> None:
        if type(rank) is not int or rank < 1:
            raise ConfigError(f"LoRA cannot have the rank {rank!r}.", fix="give a whole number above 0, such as 8.")
        self.layers, self.also_train = listed(layers), listed(also_train)
        self.rank, self.alpha = rank, rank if alpha is None else alpha

    def describe(self) -> str:
        return f"LoRA(rank={self.rank}, alpha={self.alpha:g})"

    def apply(self, network: Any) -> None:
        tensors, layers = tensors_of(network), layers_of(network)
        whole = {id(tensors[key]) for pattern in self.also_train for key in matching(pattern, tensors)}
        chosen = {name: layer for name, layer in self._named(layers).items() if id(layer.weight) not in whole}
        if not chosen:
            raise ConfigError("LoRA has no layer to adapt.", fix="name one in `layers` that `also_train` does not.")
        if twice := [name for name, layer in chosen.items() if _adapter_of(layer) is not None]:
            raise ConfigError(f"{twice[0]} has a LoRA already.", fix="give each LoRA layers of its own.")
        if not any(isinstance(layer, _Adapter) for layer in layers.values()):
            for parameter in network.get_parameters():
                parameter.requires_grad = parameter.requires_grad and id(parameter) in whole
        elif whole:
            raise ConfigError("an earlier LoRA has frozen the network.", fix="give `also_train` to the first one.")
        for name, layer in chosen.items():
            attribute, kind = _kind_of(layer)
            adapter = kind(getattr(layer, attribute), layer.weight, self.rank, self.alpha / self.rank)
            _set_operator(layer, adapter)
            for part in _PARTS:  # two parameters of one name cannot be in one graph
                getattr(adapter, part).name = f"{name}.{attribute}.{part}".lstrip(".")

    def _named(self, layers: dict[str, Any]) -> dict[str, Any]:
        # That attention reads its output layer's weight itself, and would pass the adapter by.
        unused = {id(layer.out_proj) for layer in layers.values() if isinstance(layer, nn.MultiheadAttention)}
        adaptable = [
            name for name, layer in layers.items() if isinstance(layer, tuple(_KINDS)) and id(layer) not in unused
        ]
        try:
            names = {name for pattern in self.layers for name in matching(pattern, adaptable)}
        except ConfigError as error:
            raise ConfigError(f"among the layers that LoRA can adapt, {error.problem}", fix=error.fix) from None
        return {name: layers[name] for name in adaptable if name in names}

    def merge(self, network: Any) -> None:
        for layer in layers_of(network).values():
            if (adapter := _adapter_of(layer)) is not None:
                weight = _merged(layer.weight.asnumpy(), *(getattr(adapter, part).asnumpy() for part in _PARTS))
                # A new parameter, since another layer may share the old one.
                tensor, name = mindspore.Tensor(weight, layer.weight.dtype), f"{adapter.lora_A.name}.merged"
                layer.weight = mindspore.Parameter(tensor, name)
                _set_operator(layer, adapter.operator)


def _kind_of(layer: Any) -> Any:
    return next((entry for kind, entry in _KINDS.items() if isinstance(layer, kind)), None)


def _adapter_of(layer: Any) -> Any:
    operator = getattr(layer, kind[0]) if (kind := _kind_of(layer)) else None
    return operator if isinstance(operator, _Adapter) else None


def _set_operator(layer: Any, operator: Any) -> None:
    attribute, _ = _kind_of(layer)
    delattr(layer, attribute)
    setattr(layer, attribute, operator)


def _merged(weight: Any, first: Any, second: Any, scale: Any) -> Any:
    change = (np.asarray(second, np.float32) * np.asarray(scale)) @ np.asarray(first, np.float32)
    return np.asarray(weight) + change.reshape(weight.shape)


def with_adapters_merged(arrays: Arrays, kept: Container[str]) -> dict[str, Any]:
    """Stored weights with each adapter folded into its layer's, but for those whose keys are `kept`."""
    merged = dict(arrays)
    for key in arrays:
        if key.endswith(f".{_PARTS[0]}") and key not in kept:
            *layer, operator, _ = key.split(".")
            weight, parts = ".".join([*layer, "weight"]), [".".join([*layer, operator, part]) for part in _PARTS]
            if all(one in arrays for one in (weight, *parts)):
                read = functools.partial(_merged, arrays[weight], *map(merged.pop, parts))
                merged[weight] = LazyArray(arrays[weight].shape, read)
    return merged
