"""Wrappers say how a batch reaches the network, and name what comes out."""

from __future__ import annotations

import functools
from typing import Any

from mindspore import nn, ops

from ..config.errors import ConfigError
from ..data.keymap import KeyMapSpec, as_arguments, call_with, parse_key_map, pick
from .ema import MovingAverage
from .weights import arrays_of, fill, load_weights, tensors_of

__all__ = ["DistillationWrapper", "SingleWrapper"]


def _network(model: Any) -> Any:
    model = model() if isinstance(model, functools.partial) else model
    if not isinstance(model, nn.Cell):
        raise ConfigError(f"the network is {model!r}, not a mindspore.nn.Cell.", fix="call its class: Net(), not Net.")
    return model


class SingleWrapper(nn.Cell):
    """One network. It gets the batch's `image` (or `input`), and its output is `pred`, unless key maps say otherwise."""

    def __init__(self, model: Any, key_map_in: KeyMapSpec | None = None, key_map_out: KeyMapSpec = "0 -> pred") -> None:
        super().__init__()
        self.model = _network(model)
        self.arguments = as_arguments(parse_key_map(key_map_in)) if key_map_in else None
        self.outputs = parse_key_map(key_map_out)

    def construct(self, batch: Any) -> Any:
        return self.run(self.model, batch, self.arguments, "")

    def run(self, network: Any, batch: Any, arguments: Any, suffix: str) -> Any:
        if arguments is None:
            result = network(batch["input" if "input" in batch and "image" not in batch else "image"])
        else:
            result = call_with(network, batch, arguments)
        if not isinstance(result, (tuple, list, dict)):
            result = (result,)
        named = {}
        for steps, name in self.outputs:
            named[name + suffix] = pick(result, steps)
        return named

    def after_update(self) -> Any:
        """Runs in the compiled step, after each optimizer update."""
        return True


class DistillationWrapper(SingleWrapper):
    """A student, which is `model` and gives `pred`, and a teacher that gives `pred_teacher` and is not trained.

    The teacher comes from `teacher_weights` or, with `ema_decay`, follows the student. With `key_map_teacher`
    it sees other entries than the student, and only the batches that have them.
    """

    def __init__(
        self,
        model_teacher: Any,
        model_student: Any,
        teacher_weights: Any = None,
        ema_decay: float | None = None,
        key_map_in: KeyMapSpec | None = None,
        key_map_out: KeyMapSpec = "0 -> pred",
        key_map_teacher: KeyMapSpec | None = None,
    ) -> None:
        if model_teacher is model_student:
            raise ConfigError(
                "the teacher and the student are one object.", fix="write model_student='${.model_teacher}'."
            )
        super().__init__(model_student, key_map_in, key_map_out)
        self.teacher = _network(model_teacher)
        routes = parse_key_map(key_map_teacher or ())
        self.teacher_arguments = as_arguments(routes) if routes else self.arguments
        self.teacher_needs = tuple(steps[0] for steps, _ in routes)
        self.teacher.set_train(False)
        for parameter in self.teacher.get_parameters():
            parameter.requires_grad = False
        if teacher_weights is not None:
            load_weights(self.teacher, teacher_weights)
        elif ema_decay is not None:
            fill(tensors_of(self.teacher), arrays_of(tensors_of(self.model)), "the student")
        pairs = self.model.get_parameters(), self.teacher.get_parameters()
        self.average = None if ema_decay is None else MovingAverage(*pairs, ema_decay, "teacher")

    def construct(self, batch: Any) -> Any:
        outputs = self.run(self.model, batch, self.arguments, "")
        if all([key in batch for key in self.teacher_needs]):
            for name, value in self.run(self.teacher, batch, self.teacher_arguments, "_teacher").items():
                outputs[name] = ops.stop_gradient(value)
        return outputs

    def after_update(self) -> Any:
        return True if self.average is None else self.average()

    def set_train(self, mode: bool = True) -> Any:
        super().set_train(mode)
        self.teacher.set_train(False)
        return self


def as_wrapper(model: Any) -> SingleWrapper:
    model = _network(model)
    return model if isinstance(model, SingleWrapper) else SingleWrapper(model)
