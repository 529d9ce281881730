"""The plug-in: one change to a built network."""

from __future__ import annotations

from typing import Any

from mindspore import nn

from ..config.errors import ConfigError
from .layers import layers_of


class Plugin:
    """One change to a built network, made alike for training and for inference. Subclass it with `change`.

    An adapter, such as LoRA, sets `is_adapter`: a run then stores the frozen weights once, not in each checkpoint.
    """

    is_adapter = False

    def change(self, name: str, layer: Any) -> Any:
        """Called once for each layer, with its place in the network. Edit it, or return a cell to take its place."""

    def merge(self, network: Any) -> None:
        """Called before an export. Fold into the network's own weights what `apply` added, if that can be done."""

    def describe(self) -> str:
        """An adapter's kind and those settings that give its weights their meaning. A run cannot change them."""
        return type(self).__name__

    def apply(self, network: Any) -> None:
        """Walk the network. Override this to act on it as a whole, before or after."""
        layers = layers_of(network)
        successors = {id(layer): self.change(name, layer) for name, layer in layers.items()}
        if (root := successors[id(network)]) is not None and root is not network:
            problem = f"{type(self).__name__} cannot replace the network itself, only layers inside it."
            raise ConfigError(problem, fix="put the network in an nn.SequentialCell, or return None for the name ''.")
        for parent in layers.values():
            for key, child in list(parent._cells.items()):
                if (successor := successors.get(id(child))) is not None:
                    if not isinstance(successor, nn.Cell):
                        problem = f"{type(self).__name__}.change returned {successor!r} for the layer {key!r}."
                        raise ConfigError(problem, fix="return a cell to take its place, or None.")
                    parent._cells[key] = successor
                    if isinstance(parent, nn.SequentialCell):  # it runs a list of its own
                        parent.cell_list = list(parent._cells.values())
