"""LoRA (Hu et al., 2021): a frozen weight W acts as W + scale * B @ A, and only the two thin matrices train."""

from __future__ import annotations

import functools
import math
from collections.abc import Container
from types import MethodType
from typing import Any, NamedTuple

import mindspore
import numpy as np
from mindspore import nn, ops

from ..backend.attention import attend
from ..backend.layers import layers_of
from ..backend.plugin import Plugin
from ..backend.tensors import tensors_of, variable
from ..config.errors import ConfigError
from ..runs.arrays import Arrays
from .weight_files import LazyArray
from .weights import Patterns, listed, matching

_TENSORS = ("lora_A", "lora_B", "lora_scale")
_BESIDE = "_adapter"  # an adapter of attention's own weight is the attribute of that name, followed by this
_PROJECTIONS = ("in_proj_weight", "q_proj_weight", "k_proj_weight", "v_proj_weight")  # the first, or the other three


class _Adapter(nn.Cell):
    """The change to one weight. It may stand in for the `operator` by which a layer applies that weight.

    Either way the layer keeps its class and its keys.
    """

    def __init__(self, operator: Any, weight: Any, rank: int, scale: float) -> None:
        super().__init__()
        outputs, inputs = weight.shape[0], math.prod(weight.shape[1:])
        first = np.random.uniform(-1, 1, (rank, inputs)) / math.sqrt(inputs)
        self.operator = operator
        self.lora_A = mindspore.Parameter(mindspore.Tensor(first, weight.dtype))
        self.lora_B = mindspore.Parameter(mindspore.Tensor(np.zeros((outputs, rank)), weight.dtype))
        self.lora_scale = variable("lora_scale", scale, weight.dtype)  # stored, so that a checkpoint can be merged

    def changed(self, weight: Any) -> Any:
        return weight + ops.MatMul()(self.lora_B * self.lora_scale, self.lora_A).reshape(weight.shape)


class _DenseAdapter(_Adapter):
    def construct(self, x: Any, weight: Any) -> Any:
        return self.operator(x, weight) + self.operator(self.operator(x, self.lora_A), self.lora_B * self.lora_scale)


class _ConvolutionAdapter(_Adapter):
    """It changes the kernel, which is right for any groups, stride, padding and dilation."""

    def construct(self, x: Any, weight: Any) -> Any:
        return self.operator(x, self.changed(weight))


class _Site(NamedTuple):
    """A weight that can be adapted."""

    layer: Any
    weight_name: str
    holder: str  # the attribute of the layer that is to hold the adapter
    kind: type[_Adapter]

    @property
    def weight(self) -> Any:
        return getattr(self.layer, self.weight_name)

    @property
    def adapter(self) -> Any:
        held = getattr(self.layer, self.holder, None)
        return held if isinstance(held, _Adapter) else None

    def hold(self, value: Any) -> None:
        if hasattr(self.layer, self.holder):
            delattr(self.layer, self.holder)
        setattr(self.layer, self.holder, value)


def _sites(layer: Any) -> list[_Site]:
    if isinstance(layer, nn.Dense):
        return [_Site(layer, "weight", "matmul", _DenseAdapter)]
    if isinstance(layer, nn.Conv2d):
        return [_Site(layer, "weight", "conv2d", _ConvolutionAdapter)]
    names = _PROJECTIONS if isinstance(layer, nn.MultiheadAttention) else ()
    return [_Site(layer, name, name + _BESIDE, _Adapter) for name in names if getattr(layer, name) is not None]


def _changed(weight: Any, adapter: Any) -> Any:
    return adapter.changed(weight) if isinstance(adapter, _Adapter) else weight


def _adapted_attention(
    self: Any,
    query: Any,
    key: Any,
    value: Any,
    key_padding_mask: Any = None,
    need_weights: bool = True,
    attn_mask: Any = None,
    average_attn_weights: bool = True,
) -> Any:
    """In place of the `construct` of nn.MultiheadAttention, which reads its weights itself and calls no layer."""
    projections = (
        _changed(self.in_proj_weight, self.in_proj_weight_adapter),
        _changed(self.q_proj_weight, self.q_proj_weight_adapter),
        _changed(self.k_proj_weight, self.k_proj_weight_adapter),
        _changed(self.v_proj_weight, self.v_proj_weight_adapter),
        _changed(self.out_proj.weight, self.out_proj.matmul),
    )
    return attend(self, projections, query, key, value, key_padding_mask, need_weights, attn_mask, average_attn_weights)


def _use_adapters(name: str, attention: Any) -> None:
    if type(attention).construct is not nn.MultiheadAttention.construct:
        problem = f"{name or 'the network'} is an attention with a `construct` of its own, which would pass LoRA by."
        raise ConfigError(problem, fix="leave it out of `layers`, or train it whole with `also_train`.")
    for holder in (weight + _BESIDE for weight in _PROJECTIONS):
        if not hasattr(attention, holder):
            setattr(attention, holder, None)
    attention.construct = MethodType(_adapted_attention, attention)


class LoRA(Plugin):
    """Trains a change of low `rank` to each Dense, Conv2d and MultiheadAttention in `layers`, and freezes all else.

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
        sites = [(name, site) for name in self._named(layers) for site in _sites(layers[name])]
        sites = [(name, site) for name, site in sites if id(site.weight) not in whole]
        if not sites:
            raise ConfigError("LoRA has no layer to adapt.", fix="name one in `layers` that `also_train` does not.")
        if twice := [name for name, site in sites if site.adapter is not None]:
            raise ConfigError(f"{twice[0]} has a LoRA already.", fix="give each LoRA layers of its own.")
        if not any(isinstance(layer, _Adapter) for layer in layers.values()):
            for parameter in network.get_parameters():
                parameter.requires_grad = parameter.requires_grad and id(parameter) in whole
        elif whole:
            raise ConfigError("an earlier LoRA has frozen the network.", fix="give `also_train` to the first one.")
        adapted = {id(site.layer) for _, site in sites}
        for name, layer in layers.items():
            if isinstance(layer, nn.MultiheadAttention) and adapted & {id(layer), id(layer.out_proj)}:
                _use_adapters(name, layer)
        for name, site in sites:
            site.hold(site.kind(getattr(site.layer, site.holder), site.weight, self.rank, self.alpha / self.rank))
            for tensor in _TENSORS:  # two parameters of one name cannot be in one graph
                getattr(site.adapter, tensor).name = f"{name}.{site.holder}.{tensor}".lstrip(".")

    def _named(self, layers: dict[str, Any]) -> list[str]:
        adaptable = [name for name, layer in layers.items() if _sites(layer)]
        try:
            names = {name for pattern in self.layers for name in matching(pattern, adaptable)}
        except ConfigError as error:
            raise ConfigError(f"among the layers that LoRA can adapt, {error.problem}", fix=error.fix) from None
        return [name for name in adaptable if name in names]

    def merge(self, network: Any) -> None:
        for layer in layers_of(network).values():
            for site in _sites(layer):
                if (adapter := site.adapter) is not None:
                    weight = _merged(site.weight.asnumpy(), *(getattr(adapter, one).asnumpy() for one in _TENSORS))
                    # A new parameter, since another layer may share the old one.
                    tensor, name = mindspore.Tensor(weight, site.weight.dtype), f"{adapter.lora_A.name}.merged"
                    setattr(layer, site.weight_name, mindspore.Parameter(tensor, name))
                    site.hold(adapter.operator)
            if getattr(layer.construct, "__func__", None) is _adapted_attention:
                del layer.construct


def _merged(weight: Any, first: Any, second: Any, scale: Any) -> Any:
    change = (np.asarray(second, np.float32) * np.asarray(scale)) @ np.asarray(first, np.float32)
    return np.asarray(weight) + change.reshape(weight.shape)


def with_adapters_merged(arrays: Arrays, kept: Container[str]) -> dict[str, Any]:
    """Stored weights with each adapter folded into its layer's, but for those whose keys are `kept`."""
    merged = dict(arrays)
    for key in arrays:
        if key.endswith(f".{_TENSORS[0]}") and key not in kept:
            *layer, holder, _ = key.split(".")
            weight = ".".join([*layer, holder.removesuffix(_BESIDE) if holder.endswith(_BESIDE) else "weight"])
            parts = [".".join([*layer, holder, tensor]) for tensor in _TENSORS]
            if all(one in arrays for one in (weight, *parts)):
                read = functools.partial(_merged, arrays[weight], *map(merged.pop, parts))
                merged[weight] = LazyArray(arrays[weight].shape, read)
    return merged
