"""What a hook can set on a network besides its weights: what trains, each layer's mode, and plain attributes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ..backend.layers import layers_of, set_modes

_PLAIN = (bool, int, float, str)
_MINDSPORES_OWN = ("arguments_key", "is_top_cell", "requires_grad", "grad_ops_label")


class Switches:
    """Of some cells, by name. Only what differs from how they were built is stored, so that overrides take effect."""

    def __init__(self, roots: Mapping[str, Any]) -> None:
        self._roots = roots
        self._as_built = self.read()

    def _places(self) -> Iterator[tuple[str, Any, str]]:
        """Each switch's name, its owner and its attribute. Parents come before their children."""
        for title, root in self._roots.items():
            for name, parameter in root.parameters_and_names():
                yield f"{title}/{name}/requires_grad", parameter, "requires_grad"
            for name, layer in layers_of(root).items():
                for key, value in vars(layer).items():
                    if type(value) in _PLAIN and key[0] != "_" and key not in _MINDSPORES_OWN:
                        yield f"{title}/{name}/{key}", layer, key

    def read(self) -> dict[str, Any]:
        return {name: getattr(owner, key) for name, owner, key in self._places()}

    def write(self, values: Mapping[str, Any]) -> None:
        places = [(owner, key, values.get(name, getattr(owner, key))) for name, owner, key in self._places()]
        set_modes((owner, value) for owner, key, value in places if key == "training")
        for owner, key, value in places:
            if getattr(owner, key) != value:
                setattr(owner, key, value)

    def state_dict(self) -> dict[str, Any]:
        built = self._as_built
        return {name: [built.get(name), value] for name, value in self.read().items() if value != built.get(name)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.write({name: value for name, (built, value) in state.items() if built == self._as_built.get(name)})
