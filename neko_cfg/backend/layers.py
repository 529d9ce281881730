"""The layers of a network: their names, their training modes, and their batch statistics."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

_STATISTICS = ("moving_mean", "moving_variance", "running_mean", "running_var")


def layers_of(network: Any) -> dict[str, Any]:
    """Each cell once, parents before their children, by its first place in the network. The root's is ''."""
    return dict(network.cells_and_names())


def statistics_of(layer: Any) -> list[Any]:
    """What this layer itself, such as a batch norm, learns from the batches that it sees in training mode."""
    own = layer._params | layer._buffers
    return [own[name] for name in _STATISTICS if own.get(name) is not None]


def set_modes(modes: Iterable[tuple[Any, bool]]) -> None:
    """Put each layer in training mode or out of it. A parent must come first, since it also sets its children."""
    for layer, mode in modes:
        if layer.training != mode:
            layer.set_train(mode)


def is_frozen(network: Any) -> bool:
    """Whether none of its parameters is trained, because its maker wanted it so.

    A bare batch norm with `affine=False` looks the same, so that one must also have been told `set_train(False)`.
    """
    parameters = list(network.get_parameters())
    others = (layer for layer in layers_of(network).values() if not statistics_of(layer))
    is_meant = network._phase == "predict" or any(layer._params for layer in others)
    return bool(parameters) and is_meant and not any(parameter.requires_grad for parameter in parameters)


def idle_affine_weights(layer: Any) -> list[Any]:
    """The scale and shift of a batch norm, if they are 1 and 0, as with `affine=False`."""
    weights: list[Any] = [getattr(layer, name, None) for name in ("gamma", "beta")] if statistics_of(layer) else [None]
    if any(weight is None for weight in weights) or (weights[0].asnumpy() != 1).any() or weights[1].asnumpy().any():
        return []
    return weights
