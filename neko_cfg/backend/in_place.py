"""Changing a tensor in place, which on a CPU means one thing eagerly, another compiled, and at times nothing at all."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from types import FrameType
from typing import Any

import mindspore
from mindspore import nn
from mindspore.ops.composite import multitype_ops

from ..config.errors import ConfigError
from .python_state import is_users

# On a CPU these give a new tensor, and leave their own as it was.
_INEFFECTIVE = {"add_", "div_", "exp_", "floor_divide_", "mul_", "remainder_", "sub_"}

# Eagerly, `x += y` is `x = x + y`. Compiled, it would also change every other name for x, a weight's included.
AUGMENTED = {
    getattr(multitype_ops, f"augassign_{name}"): getattr(multitype_ops, name)
    for name in ("add", "sub", "mul", "div", "floordiv", "mod")
}


class Copies:
    """An eager operator keeps a tensor itself for its gradient, and would work with what has been written there since.

    In `with copies.kept():` it keeps a copy of any of `parameters` or, with `of_all`, of every tensor.
    """

    def __init__(self, parameters: Sequence[Any] = (), of_all: bool = False) -> None:
        self._parameters, self._of_all = parameters, of_all
        self.were_needed = False

    def kept(self) -> AbstractContextManager[Any]:
        addresses = {parameter.data_ptr() for parameter in self._parameters}

        def pack(tensor: Any) -> Any:
            return tensor, tensor.copy() if self._of_all or tensor.data_ptr() in addresses else tensor

        return mindspore.saved_tensors_hooks(pack, self._unpack) if self._of_all or addresses else nullcontext()

    def _unpack(self, packed: Any) -> Any:
        tensor, copy = packed
        if not (self.were_needed or copy is tensor):
            self.were_needed = tensor.asnumpy().tobytes() != copy.asnumpy().tobytes()
        return copy


def _place_of(frame: FrameType) -> str:
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def _assigns(frame: FrameType) -> bool:
    """Whether it is a call of an operator that may change a parameter, or the setting of a cell's attribute."""
    name = frame.f_code.co_name
    name = type(frame.f_locals.get("self")).__name__ if name == "__call__" else name
    return name.lower().startswith(("assign", "scatter", "index_add", "indexadd", "__setattr__"))


def _items(container: Any) -> list[int]:
    return list(map(id, container.values() if isinstance(container, dict) else container))


class Writes:
    """Notes, as a profile function, where the user's code writes into tensors and into its callers' containers."""

    def __init__(self) -> None:
        self.places: list[str] = []  # of assignments to a tensor's items
        self.assignments: list[str] = []  # the places of those to a whole parameter
        self.lost: list[str] = []  # each thing that happened, and that would not once compiled
        self._given: dict[FrameType, list[tuple[str, Any, list[int]]]] = {}
        self._mistake: ConfigError | None = None

    def notice(self, frame: Any, event: str, called: Any) -> None:
        if event == "c_call" and isinstance(getattr(called, "__self__", None), mindspore.Tensor):
            if called.__name__ in _INEFFECTIVE and is_users(frame):
                problem = f"{_place_of(frame)} calls Tensor.{called.__name__}, which changes nothing on a CPU."
                self._refuse(problem, "assign the result, as in x = x + y. To change a Parameter, use ops.assign.")
        elif event == "call" and frame.f_code.co_name == "_setitem_origin" and is_users(frame.f_back):
            self.places.append(_place_of(frame.f_back))
            self.lost.append(f"{self.places[-1]} assigns to items of a tensor")
            if frame.f_locals["self"].parent_tensor_ is not None:
                problem = f"{self.places[-1]} writes into a slice of a tensor, whose gradient MindSpore gets wrong."
                self._refuse(problem, "index the whole tensor once, as in x[0, 1] = y, or use ops.where.")

        elif event == "call" and is_users(frame):
            self._enter(frame)
        elif event == "call" and is_users(frame.f_back) and _assigns(frame):
            self.assignments.append(_place_of(frame.f_back))
        elif event == "return":
            changed = (name for name, given, items in self._given.pop(frame, ()) if _items(given) != items)
            self.lost += [f"{_place_of(frame)} has changed its caller's {name}" for name in changed]

    def _enter(self, frame: FrameType) -> None:
        given = frame.f_locals
        self._given[frame] = [(name, one, _items(one)) for name, one in given.items() if isinstance(one, (list, dict))]
        if frame.f_code.co_name == "__call__" and isinstance(given.get("self"), nn.Cell):
            self.lost.append(f"{type(given['self']).__name__} has a __call__ of its own")

    def _refuse(self, problem: str, fix: str) -> None:
        self._mistake = self._mistake or ConfigError(problem, fix=fix)

    def raise_mistake(self) -> None:
        """Only now, since the user's code could catch what a profile function raises."""
        if self._mistake:
            raise self._mistake
