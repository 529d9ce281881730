"""A gradient that is taken inside an eager step, as for a gradient penalty, and is then differentiated again.

MindSpore records an eager backward pass only in part: it loses the trail at many views, such as a reshape, and gives
a wrong second gradient without a word. Between two operators a copy mends that. Inside an operator's own backward pass
nothing can, so only operators that a test has shown to be sound may take part.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import mindspore
from mindspore import ops
from mindspore.ops.composite import base
from mindspore.ops.function.grad import grad_func

from ..config.errors import ConfigError

_SOUND = {
    *("Add", "AddExt", "Sub", "SubExt", "Mul", "Muls", "Div", "Divs", "RealDiv", "Neg", "Reciprocal", "Pow", "Square"),
    *("Sqrt", "Exp", "Log", "Sin", "Cos", "Abs", "Maximum", "Minimum", "Select", "Cast"),
    *("ReLU", "Sigmoid", "SigmoidGrad", "SiLU", "Softplus", "Tanh", "TanhGrad"),
    *("MatMul", "BatchMatMul", "Dense", "BiasAdd", "Conv2D", "Conv2DTranspose", "BatchNorm"),
    *("Reshape", "View", "Flatten", "ExpandDims", "Squeeze", "Transpose", "BroadcastTo", "Contiguous"),
    *("StridedSlice", "Split", "Concat", "Stack", "PadV3", "Gather"),
}
_SOUND_AT_THE_END = {"SumExt", "ReduceSum", "MeanExt", "ReduceMean"}  # where the gradient that reaches them is fixed
_FORWARD, _BACKWARD = base._pynative_func_grad_forward, base._pynative_func_grad_backward


class InnerGradients:
    """In `with InnerGradients():`, an eager gradient of a gradient is right, or is refused before it is returned."""

    def __enter__(self) -> None:
        self._depth, self._outputs, self._unsound = 0, dict[int, Any](), set[str]()
        _install(self._forward, self._backward)

    def __exit__(self, *error: Any) -> None:
        _install(_FORWARD, _BACKWARD)

    def _forward(self, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        self._depth += 1
        try:
            self._outputs[id(function)] = output = _FORWARD(function, *arguments, **keywords)
        finally:
            self._depth -= 1
        return output

    def _backward(self, *arguments: Any) -> Any:
        outputs = list(_tensors(self._outputs.pop(id(arguments[0]))))
        if self._depth:
            return self._inner_backward(outputs, arguments)
        gradients = _BACKWARD(*arguments)
        if self._unsound:
            names = ", ".join(sorted(self._unsound))
            problem = f"the step runs eagerly, where MindSpore's gradient of a gradient through {names} may be wrong."
            fix = "let the step compile (train.compile=True; train.log says what else prevents it), "
            raise ConfigError(problem, fix=fix + "or put ops.stop_gradient around the inner gradient.")
        return gradients

    def _inner_backward(self, outputs: list[Any], arguments: Any) -> Any:
        unsound = set[str]()
        hooks = [node.register_hook(functools.partial(_mended, node.name(), unsound)) for node in _nodes(outputs)]
        gradients = _BACKWARD(*arguments)
        for hook in hooks:  # the outer backward pass visits the same nodes
            hook.remove()
        return self._watched(gradients, outputs[0].sum() * 0, unsound) if unsound else gradients

    def _watched(self, gradient: Any, zero: Any, unsound: set[str]) -> Any:
        """Its value is right, and may be all that is used, as in an adversarial step. `zero` leads to the weights."""
        if not isinstance(gradient, mindspore.Tensor):
            return gradient and tuple(self._watched(part, zero, unsound) for part in gradient)
        watched = ops.stop_gradient(gradient) + zero.astype(gradient.dtype)
        if watched._grad_node is not None:
            watched.register_hook(lambda outer: self._unsound.update(unsound) if outer.asnumpy().any() else None)
        return watched


def _install(forward: Any, backward: Any) -> None:
    for module in (base, grad_func):
        module._pynative_func_grad_forward, module._pynative_func_grad_backward = forward, backward


def _mended(operator: str, unsound: set[str], leaving: Any, entering: Any) -> Any:
    """The gradients that leave an operator's backward pass, none of them a view."""
    if operator not in _SOUND and (operator not in _SOUND_AT_THE_END or any(map(_varies, entering))):
        unsound.add(operator)
    return tuple(one * 1 if _varies(one) else one for one in leaving)


def _varies(gradient: Any) -> bool:
    return gradient is not None and gradient._grad_node is not None


def _tensors(value: Any) -> Iterator[Any]:
    if isinstance(value, mindspore.Tensor):
        yield value
    elif isinstance(value, (tuple, list, dict)):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _tensors(part)


def _nodes(outputs: list[Any]) -> Iterator[Any]:
    """Each recorded operator that led to these tensors, once."""
    waiting, seen = [output._grad_node for output in outputs], set()
    while waiting:
        node = waiting.pop()
        if node is not None and not node.is_leaf() and node._unique_id() not in seen:
            seen.add(node._unique_id())
            waiting += [earlier for earlier, _ in node.next_functions]
            yield node
