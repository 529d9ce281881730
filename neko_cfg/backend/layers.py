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
    """Whether it has weights that could be trained, and none of them is."""
    layers = [layer for layer in layers_of(network).values() if getattr(layer, "affine", True)]
    statistics = {id(statistic) for layer in layers for statistic in statistics_of(layer)}
    weights = [one for layer in layers for one in layer.get_parameters(expand=False) if id(one) not in statistics]
    return bool(weights) and not any(weight.requires_grad for weight in weights)
