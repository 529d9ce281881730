"""Reading and writing the tensors of a network, in ways that a compiled step sees."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import mindspore
import numpy as np

# `each(function, *tuples)` maps in compiled code. A loop over a network's parameters takes far longer to compile.
each = mindspore.ops.HyperMap()


def tensors_of(network: Any) -> dict[str, Any]:
    """Parameters and buffers by their place in the network. Their own names change when a cell is nested."""
    return dict(network.state_dict())


def views_of(tensors: dict[str, Any]) -> dict[str, Any]:
    """Arrays that share the tensors' memory, and so change with them."""
    return {key: tensor.asnumpy() for key, tensor in tensors.items()}


def arrays_of(tensors: dict[str, Any]) -> dict[str, Any]:
    return {key: view.copy() for key, view in views_of(tensors).items()}


def assign(tensor: Any, value: Any) -> None:
    """Write in place. `set_data` would swap the storage, and a compiled branch goes on using the old one."""
    if tensor.has_init:
        tensor.init_data()
    with mindspore._no_grad():
        tensor.copy_(mindspore.Tensor(np.asarray(value), tensor.dtype))


def variable(name: str, value: Any, dtype: Any = mindspore.float32) -> Any:
    """A parameter that is not trained. A compiled step reads it anew each time, as it would not a Python number."""
    return mindspore.Parameter(mindspore.Tensor(value, dtype), name, requires_grad=False)


@contextlib.contextmanager
def put_back(tensors: Iterable[Any]) -> Iterator[list[Any]]:
    """Undo what the block does to these tensors. The list then holds those that it had changed."""
    before = [(tensor, tensor.asnumpy().copy()) for tensor in tensors]
    changed: list[Any] = []
    try:
        yield changed
    finally:
        for tensor, value in before:
            if tensor.asnumpy().tobytes() != value.tobytes():
                assign(tensor, value)
                changed.append(tensor)


class Storage:
    """Where parameters lay when a step was compiled, to bring them back after a user's `set_data`."""

    def __init__(self, parameters: Iterable[Any]) -> None:
        self._homes = [(one, one.data_ptr(), mindspore.Tensor(0.0).assign_value(one)) for one in parameters]

    def reclaim(self) -> None:
        for parameter, address, home in self._homes:
            if parameter.data_ptr() != address:
                assign(home, parameter.asnumpy())
                parameter.assign_value(home)


@mindspore.jit_class
class Unowned:
    """Keeps parameters or cells for a cell without making them its children, which would rename and save them."""

    def __init__(self, value: Any) -> None:
        self.value = value
