"""What a hook can set on a network besides its weights: what trains, each layer's mode, and its attributes."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Iterator, Mapping
from types import FunctionType
from typing import Any

import mindspore
import numpy as np
from mindspore import nn

from ..backend.layers import layers_of, set_modes

_PLAIN = (bool, int, float, str, type(None))
_MODES = ("training", "requires_grad")
_TENSOR, _SCALAR = "$tensor", "$scalar"  # the one key of a dict that stands for a tensor, or for a number of NumPy's


class Switches:
    """Of some cells, by name. Only what differs from how they were built is stored, so that overrides take effect.

    An attribute counts if it holds data: numbers, text, arrays, tensors, and lists, tuples and dicts of them.
    """

    def __init__(self, roots: Mapping[str, Any]) -> None:
        self._roots = roots
        self._as_built = {name: _mark(value) for name, value in self.read().items()}

    def _owners(self) -> Iterator[tuple[str, Any]]:
        """Each parameter and layer by its name. Parents come before their children."""
        for title, root in self._roots.items():
            for name, owner in (*root.parameters_and_names(), *layers_of(root).items()):
                yield f"{title}/{name}", owner

    def read(self) -> dict[str, Any]:
        """A copy of each, in a form that a checkpoint can hold."""
        return {f"{name}/{key}": _copied(value) for name, owner in self._owners() for key, value in _switches(owner)}

    def write(self, values: Mapping[str, Any]) -> None:
        owners = dict(self._owners())
        set_modes((owner, values[key]) for name, owner in owners.items() if (key := f"{name}/training") in values)
        now = self.read()
        for name, value in values.items():
            place, _, key = name.rpartition("/")
            if place in owners and (name not in now or _mark(now[name]) != _mark(value)):
                _set(owners[place], key, _revived(value))

    def state_dict(self) -> dict[str, Any]:
        built = self._as_built
        return {
            name: [built.get(name), value] for name, value in self.read().items() if _mark(value) != built.get(name)
        }

    def load_state_dict(self, state: dict[str, Any], with_modes: bool = True) -> None:
        values = {name: value for name, (built, value) in state.items() if built == self._as_built.get(name)}
        self.write({name: value for name, value in values.items() if with_modes or name.split("/")[-1] not in _MODES})


def _switches(owner: Any) -> list[tuple[str, Any]]:
    if isinstance(owner, mindspore.Parameter):
        return [("requires_grad", owner.requires_grad)]
    kind: type = type(owner)
    own = ((key, value) for key, value in vars(owner).items() if key not in _mindspores_own())
    return [(key, value) for key, value in own if (key[0] != "_" or key in _set_by_users(kind)) and _is_data(value)]


@functools.cache
def _set_by_users(kind: type) -> set[str]:
    """The names that a layer's own methods use. MindSpore adds private ones of its own as the layer runs."""
    classes = (one for one in kind.__mro__ if not one.__module__.startswith("mindspore."))
    methods = (method for one in classes for method in vars(one).values() if isinstance(method, FunctionType))
    return {name for method in methods for name in method.__code__.co_names}


@functools.cache
def _mindspores_own() -> set[str]:
    return {*vars(nn.Cell()), "arguments_key", "is_top_cell", "requires_grad", "grad_ops_label"} - {"training"}


def _is_data(value: Any) -> bool:
    if type(value) in (list, tuple, dict):
        return all(map(_is_data, value.items() if isinstance(value, dict) else value))
    if isinstance(value, mindspore.Tensor):
        return not isinstance(value, mindspore.Parameter) and value.dtype != mindspore.bfloat16
    return type(value) in _PLAIN or (isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind in "biuf")


def _copied(value: Any) -> Any:
    if isinstance(value, mindspore.Tensor):
        return {_TENSOR: value.asnumpy().copy()}
    return {_SCALAR: np.array([value])} if isinstance(value, np.generic) else _mapped(_copied, value)


def _revived(value: Any) -> Any:
    if isinstance(value, dict) and _TENSOR in value:
        return mindspore.Tensor(np.array(value[_TENSOR]))
    return value[_SCALAR][0] if isinstance(value, dict) and _SCALAR in value else _mapped(_revived, value)


def _mapped(function: Any, value: Any) -> Any:
    """A copy, with `function` applied to each item."""
    if isinstance(value, dict):
        return {key: function(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return type(value)(map(function, value))
    return value if type(value) in _PLAIN else np.array(value)


def _mark(value: Any) -> Any:
    """Short, and equal for equal values."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, np.ndarray):
        return f"{value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}"
    return hashlib.sha256(repr(_mapped(_mark, value)).encode()).hexdigest()


def _set(owner: Any, key: str, value: Any) -> None:
    """In place where that can be done, since a hook may hold the same list or array."""
    held = getattr(owner, key, None)
    if type(held) is type(value) is list:
        held[:] = value
    elif type(held) is type(value) is dict:
        held.clear()
        held.update(value)
    elif type(held) is type(value) is np.ndarray and (held.shape, held.dtype) == (value.shape, value.dtype):
        held[...] = value
    else:
        setattr(owner, key, value)
