"""Wrappers say how a batch reaches the network, and name what comes out."""

from __future__ import annotations

from typing import Any

from mindspore import nn, ops

from ..backend.tensors import tensors_of, views_of
from ..config.errors import ConfigError
from ..config.partials import as_object
from ..data.keymap import KeyMapSpec, as_arguments, call_with, parse_key_map, pick
from .ema import MovingAverage
from .loading import load_weights
from .weights import fill

__all__ = ["BaseWrapper", "DistillationWrapper", "SingleWrapper"]


def _network(model: Any) -> Any:
    model = model if isinstance(model, type) else as_object(model)
    if not isinstance(model, nn.Cell):
        raise ConfigError(f"the network is {model!r}, not a mindspore.nn.Cell.", fix="call its class: Net(), not Net.")
    return model


def run_network(network: Any, batch: Any, arguments: Any) -> Any:
    if arguments is None:
        result = network(batch["input" if "input" in batch and "image" not in batch else "image"])
    else:
        result = call_with(network, batch, arguments)
    return result if isinstance(result, (tuple, list, dict)) else (result,)


class BaseWrapper(nn.Cell):
    """A forward pass of your own, over any number of networks, which are its attributes.

    Subclass it with `construct(batch)`, from a dict of tensors to a dict of named outputs. Losses and metrics read
    those as `pred.NAME`. Name patterns start at the wrapper, as in `"generator"` or `"encoder.head.*"`.
    """

    def construct(self, batch: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} needs a construct(self, batch) that returns a dict.")

    def after_update(self) -> Any:
        """Runs in the compiled step, once for each step, after the optimizer."""
        return True

    def named_network(self) -> Any:
        """The cell that name patterns start from, and whose keys `model.safetensors` has."""
        return self


class SingleWrapper(BaseWrapper):
    """One network, from the batch's `image` (or `input`) to `pred`, unless key maps say otherwise."""

    def __init__(self, model: Any, key_map_in: KeyMapSpec | None = None, key_map_out: KeyMapSpec = "0 -> pred") -> None:
        super().__init__()
        self.model = _network(model)
        self.arguments = as_arguments(parse_key_map(key_map_in)) if key_map_in else None
        self.outputs = parse_key_map(key_map_out)

    def construct(self, batch: Any) -> Any:
        result = run_network(self.model, batch, self.arguments)
        outputs = {}
        for steps, name in self.outputs:
            outputs[name] = pick(result, steps)
        return outputs

    def named_network(self) -> Any:
        return self.model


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
        self.teacher_key = routes[0][0][0] if routes else None
        self.teacher.set_train(False)
        for parameter in self.teacher.get_parameters():
            parameter.requires_grad = False
        if teacher_weights is not None:
            load_weights(self.teacher, teacher_weights)
        elif ema_decay is not None:
            fill(tensors_of(self.teacher), views_of(tensors_of(self.model)), "the student")
        pairs = self.model.get_parameters(), self.teacher.get_parameters()
        self.average = None if ema_decay is None else MovingAverage(*pairs, ema_decay, "teacher")

    def construct(self, batch: Any) -> Any:
        student, outputs = run_network(self.model, batch, self.arguments), {}
        for steps, name in self.outputs:
            outputs[name] = pick(student, steps)
        if self.teacher_key is None or self.teacher_key in batch:
            teacher = run_network(self.teacher, batch, self.teacher_arguments)
            for steps, name in self.outputs:
                outputs[name + "_teacher"] = ops.stop_gradient(pick(teacher, steps))
        return outputs

    def after_update(self) -> Any:
        return True if self.average is None else self.average()

    def require_followed(self) -> None:
        """A teacher that is a moving average has no place for what a plug-in adds to the student."""
        followed = {id(source) for source, _ in self.average.pairs} if self.average is not None else None
        if followed is not None and not followed >= set(map(id, self.model.trainable_params())):
            problem = "a plug-in has added weights to the student, which a teacher with ema_decay cannot follow."
            raise ConfigError(problem, fix="leave out the plug-in, or give a trained teacher with teacher_weights.")

    def set_train(self, mode: bool = True) -> Any:
        super().set_train(mode)
        self.teacher.set_train(False)
        return self


def as_wrapper(model: Any) -> BaseWrapper:
    model = _network(model)
    return model if isinstance(model, BaseWrapper) else SingleWrapper(model)
