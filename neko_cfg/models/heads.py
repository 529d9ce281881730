"""A head that was trained to tell classes apart keeps their names, in its order, wherever it is loaded."""

from __future__ import annotations

from collections.abc import Container
from typing import Any

from ..backend.layers import layers_of
from ..config.errors import ConfigError

_ATTRIBUTE = "_loaded_classes"


def _weighted_layers(network: Any) -> list[Any]:
    return [layer for layer in layers_of(network).values() if layer._params.get("weight") is not None]


def name_outputs(network: Any, classes: list[str] | None, source: str, skipped: Container[int]) -> None:
    """Note a run's `classes` on the last layer, if the run's head was loaded. `skipped` has the ids of tensors."""
    layers = _weighted_layers(network)
    if not (classes and layers):
        return
    is_whole = not any(id(layer.weight) in skipped for layer in layers)
    heads = layers if is_whole else [layer for layer in layers[-1:] if id(layer.weight) not in skipped]
    widths = {getattr(layer, "out_channels", layer.weight.shape[0]) for layer in heads}
    if len(classes) in widths or (len(classes) == 2 and 1 in widths):
        vars(layers[-1])[_ATTRIBUTE] = classes, source


def classes_for(wrapper: Any, classes: list[str] | None) -> list[str] | None:
    """The classes of a run whose data has `classes`: those of a loaded head, if the network or its teacher has one."""
    networks = [wrapper.named_network(), *([wrapper.teacher] if hasattr(wrapper, "teacher_key") else [])]
    for network in networks if classes else ():
        for head in _weighted_layers(network)[-1:]:
            known, source = vars(head).get(_ATTRIBUTE, (classes, ""))
            if new := [name for name in classes or () if name not in known]:
                problem = f"the head from {source} knows the classes {known[:12]}, but the data has {new[:12]}."
                raise ConfigError(problem, fix="train a new head: load_weights(..., skip='head').")
            classes = known
    return classes
