"""A function of tensors, compiled whole for each form of its input."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import mindspore
from mindspore.graph.api import _convert_python_data, _JitExecutor, _pynative_executor


class Graphs:
    """`mindspore.jit` works out on each call which graph fits, in a tenth of a small step's time. The caller knows."""

    def __init__(self, function: Callable[..., Any]) -> None:
        # Else what the compiler cannot read is handed to Python, and the gradient through it is silently 0.
        self._compiling = mindspore.jit(function, fullgraph=True)
        self._function, self._names = function, dict[Any, str]()

    def run(self, form: Any, tensors: Sequence[Any]) -> Any:
        """`form` must differ wherever the tensors' shapes or types do."""
        if form not in self._names:
            result = self._compiling(*tensors)
            self._names[form] = self._name_of_graph(tensors)
            return result
        _pynative_executor.set_jit_compile_phase(self._names[form])
        return _convert_python_data(_pynative_executor.grad_jit(*tensors))

    def _name_of_graph(self, tensors: Sequence[Any]) -> str:
        """An executor with the same settings finds the graph compiled."""
        settings = inspect.getclosurevars(self._compiling).nonlocals
        executor = _JitExecutor(self._function, settings["hash_obj"], jit_config=settings["jit_config"])
        return str(executor.compile(self._function.__name__, *tensors))
