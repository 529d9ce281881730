"""Running a function eagerly to see what it does, and then undoing that."""

from __future__ import annotations

import contextlib
import cProfile
import dis
import functools
import itertools
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import mindspore
from mindspore.graph.api import _pynative_executor
from mindspore.ops.composite.base import _pynative_func_grad_forward

from ..data.context import seeded_globals
from .in_place import Writes
from .python_state import PythonState, generator_states
from .quick.suitability import is_on_cpu
from .tensors import put_back

_TAKES_GRADIENT = _pynative_func_grad_forward.__name__


class Rehearsal(NamedTuple):
    result: Any
    arrays: list[Any]  # all that the result holds
    changed: list[str]  # the Python values that it changed
    moved: list[Any]  # the parameters that it changed
    draws_globally: bool  # from Python's or NumPy's generator
    random_operators: list[str]  # MindSpore's own, whose state cannot be saved
    takes_gradients: bool  # as a gradient penalty does
    writes: Writes


@contextlib.contextmanager
def eagerly(seed: int) -> Iterator[None]:
    """`seed` governs Python's and NumPy's generators, should the network draw from them."""
    launch_in_line()
    try:
        with seeded_globals(seed):
            yield
    except BaseException:
        _pynative_executor.clear_res()  # else MindSpore goes on recording gradients, through whatever runs next
        prepare_eager_gradients.cache_clear()
        raise


@functools.cache
def launch_in_line() -> None:
    """Best called before the process's first operator, which decides whether queues stand between them all."""
    if is_on_cpu():
        mindspore.runtime.launch_blocking()  # eager operators are several times faster so


@functools.cache
def prepare_eager_gradients() -> None:
    """MindSpore keeps the first backward pass of a softmax that it works out, for all inputs with as many axes.

    Worked out for an axis of length 1, as in attention over one token, that pass lacks a sum. So the first is ours.
    """
    launch_in_line()
    _pynative_executor.clear_res()
    for dtype, axes in itertools.product((mindspore.float32, mindspore.float16), range(1, 6)):
        for axis in range(-axes, axes):
            mindspore.grad(mindspore.ops.softmax)(mindspore.ops.ones((2,) * axes, dtype), axis)


@contextlib.contextmanager
def profiled(notice: Callable[[Any, str, Any], None]) -> Iterator[None]:
    """Tell `notice` of each call, as `sys.setprofile` does."""
    earlier = sys.getprofile()
    sys.setprofile(notice)
    try:
        yield
    finally:
        if isinstance(earlier, cProfile.Profile):  # it is no function, and has to put itself back
            earlier.enable()
        else:
            sys.setprofile(earlier)


def rehearse(function: Callable[[], Any], state: PythonState) -> Rehearsal:
    """`state` must be what `function` can read."""
    operators, called, writes = set[str](), set[str](), Writes()

    def notice(frame: Any, event: str, argument: Any) -> None:
        writes.notice(frame, event, argument)
        called.add(frame.f_code.co_name)
        if event == "call" and frame.f_code.co_name == "__call__" and _is_random(frame.f_locals.get("self")):
            operators.add(type(frame.f_locals["self"]).__name__)

    with put_back(state.parameters) as moved, state.put_back(), eagerly(0):
        before, generators = PythonState(state.function), generator_states()
        with profiled(notice):
            result = function()
            arrays = _arrays(result)
        changed = [one.label for one in PythonState(state.function).differences(before)]
        draws_globally = generator_states() != generators
    if is_on_cpu():
        writes.raise_mistake()
    # Those on a branch that this batch did not take.
    operators.update(name for one in state.users_functions for name in _named_operators(one, one.__code__))
    takes_gradients = _TAKES_GRADIENT in called
    return Rehearsal(result, arrays, changed, moved, draws_globally, sorted(operators), takes_gradients, writes)


def _arrays(result: Any) -> list[Any]:
    if isinstance(result, (tuple, list, dict)):
        return [array for part in (result.values() if isinstance(result, dict) else result) for array in _arrays(part)]
    return [result.asnumpy().copy()] if isinstance(result, mindspore.Tensor) else []


def _is_random(operator: Any) -> bool:
    if isinstance(operator, mindspore.ops.Primitive):
        is_marked = operator.attrs.get("side_effect_hidden") or operator.name == "Generator"
        return bool(is_marked or _is_random(type(operator)))
    home, name = str(getattr(operator, "__module__", "")), str(getattr(operator, "__name__", "")).lower()
    is_drawing = home.endswith(("random_ops", "random_func")) or name.startswith(("dropout", "rand", "bernoulli"))
    return home.startswith(("mindspore.ops", "mindspore.mint")) and is_drawing


def _named_operators(function: FunctionType, code: CodeType) -> Iterator[str]:
    """The random functions that the code names as `rand`, `ops.rand` or `mindspore.ops.rand`."""
    value = None
    for step in dis.get_instructions(code):
        if step.opname == "LOAD_GLOBAL":
            value = function.__globals__.get(step.argval)
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD") and isinstance(value, ModuleType):
            value = getattr(value, step.argval, None)
        else:
            value = None
        if isinstance(step.argval, CodeType):
            yield from _named_operators(function, step.argval)
        if _is_random(value):
            yield step.argval
