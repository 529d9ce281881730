"""`Transform`: one reversible step, chosen by the type of its input."""

from __future__ import annotations

import contextlib
import functools
import inspect
import reprlib
import types
import typing
from collections.abc import Callable, Iterator
from typing import Any

from . import context as contexts
from .collate import Ragged, count, select, stack
from .errors import fail
from .learnt import learning
from .types import like

_DISPATCHED = ("encodes", "decodes")


class _Methods(list[Callable[..., Any]]):
    """All that one class body defined under one name."""

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else functools.partial(self._dispatch, instance)

    def _dispatch(self, instance: Any, value: Any) -> Any:
        method = _best(self, type(value), 1)
        return value if method is None else method(instance, value)


class _Body(dict[str, Any]):
    def __setitem__(self, name: str, value: Any) -> None:
        if name in _DISPATCHED and inspect.isfunction(value):
            value = _Methods([*self.get(name, ()), value])
        super().__setitem__(name, value)


class _KeepsOverloads(type):
    """Lets a class define `encodes` once for each type, where Python would keep only the last."""

    @classmethod
    def __prepare__(cls, name: str, bases: tuple[type, ...], /, **options: Any) -> _Body:
        return _Body()


@functools.lru_cache(maxsize=1024)
def _accepted(function: Any, position: int) -> tuple[type, ...]:
    """The classes that a function's annotation names; `object` if it has none."""
    if not inspect.isfunction(function):
        return (object,)
    names = list(inspect.signature(function).parameters)
    annotation = function.__annotations__.get(names[position]) if len(names) > position else None
    if isinstance(annotation, str):
        alone = types.SimpleNamespace(__annotations__={"value": annotation})
        annotation = typing.get_type_hints(alone, function.__globals__)["value"]
    is_union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    options = typing.get_args(annotation) if is_union else annotation if type(annotation) is tuple else (annotation,)
    classes = [typing.get_origin(option) or option for option in options]
    return tuple(option if isinstance(option, type) and option is not Any else object for option in classes)


def _best(functions: list[Any], kind: type, position: int) -> Any:
    """The function annotated with the nearest class of `kind`; among equals, the last."""
    distances = {
        function: kind.__mro__.index(option) if option in kind.__mro__ else len(kind.__mro__) - 1.5
        for function in reversed(functions)
        for option in _accepted(function, position)
        if issubclass(kind, option)
    }
    return min(distances, key=distances.__getitem__, default=None)


@functools.lru_cache(maxsize=4096)
def _method(owner: type, name: str, kind: type) -> Any:
    defined = [vars(ancestor).get(name) for ancestor in reversed(owner.__mro__)]
    return _best([method for methods in defined if isinstance(methods, _Methods) for method in methods], kind, 1)


@functools.lru_cache(maxsize=4096)
def _has_method(owner: type, kind: type) -> bool:
    named = _accepted(_method(owner, "encodes", kind), 1)
    return any(issubclass(kind, option) and option.__module__ not in ("builtins", "numpy") for option in named)


def forget_methods() -> None:
    """After a class has been given other methods."""
    _method.cache_clear()
    _has_method.cache_clear()


class Shortcut:
    """A quicker way through the first steps of a handler, to the same result."""

    rest: list[Transform]  # the steps that it leaves to be done

    def takes(self, sample: Any) -> bool:
        raise NotImplementedError

    def samples(self, samples: list[Any], context: contexts.Context) -> Iterator[Any]:
        """`context` has a key for each sample."""
        raise NotImplementedError

    def batch(self, samples: list[Any], context: contexts.Context) -> Any:
        """The same, stacked."""
        raise NotImplementedError


class Transform(metaclass=_KeepsOverloads):
    """Subclass it with `encodes`, and optionally `decodes` and `setups`; or wrap plain functions.

    A value that no annotation matches passes through. A tuple is mapped item by item.
    """

    order: float = 0
    split_idx: int | None = None  # 0 acts in training only, 1 in validation only
    batched = False  # whether `encodes` also takes arrays with a first axis of samples
    is_random = False
    keeps_size = False  # if so, samples that will share a batch can be stacked before this step
    reads_images = resizes_to_bucket = False  # where one follows the other, a file need not be decoded in full
    wraps_library = False  # whether it runs another library's operation, which threads must take in turns
    _functions: dict[str, Any] = {}

    def __init__(
        self, enc: Any = None, dec: Any = None, split_idx: int | None = None, order: float | None = None
    ) -> None:
        self._functions = {"encodes": enc, "decodes": dec}
        self.order = getattr(enc, "order", self.order) if order is None else order
        self.split_idx = self.split_idx if split_idx is None else split_idx

    def __call__(self, value: Any, split_idx: int | None = None) -> Any:
        context = contexts.current()
        if context is None:
            with contexts.entered(contexts.ad_hoc(split_idx)):
                return self(value)
        if context.stop_at is self:
            raise contexts.Arrived(value)
        if self.split_idx is not None and self.split_idx != (context.split if split_idx is None else split_idx):
            return value
        if self.needs_single(context):
            return stack(each_sample(self, value, context))
        try:
            if self.is_foreign or self.is_random:
                context.advance("foreign" if self.is_foreign and not self.is_random else type(self).__name__)
            return self._apply("encodes", value)
        except Exception as error:
            fail(error, self.name, brief(value))

    def unrolled(self) -> list[Transform]:
        """The smallest steps that together do what this one does."""
        return [self]

    def shortcut(self, following: list[Transform]) -> Shortcut | None:
        """For this step as the first, and perhaps some that follow it."""
        return None

    def all_steps(self) -> Iterator[Transform]:
        """This step and every step inside it."""
        yield self
        for held in vars(self).values():
            for inner in held if isinstance(held, list) else [held]:
                if isinstance(inner, Transform):
                    yield from inner.all_steps()

    def beside(self, others: list[Transform]) -> Transform:
        """This step as one of a group, in which the others get the same sample."""
        return self

    def has_method_for(self, value: Any) -> bool:
        """Whether an `encodes` of this class names the value's own type, or a base of it short of a bare array."""
        return _has_method(self.__class__, value.__class__)

    def needs_single(self, context: contexts.Context) -> bool:
        """Whether the samples at hand must come one by one. A batch handler asks for the batch."""
        return context.is_batch and not (self.batched or context.is_whole_batch)

    def decode(self, value: Any, split_idx: int | None = None) -> Any:
        return self._apply("decodes", value) if self.split_idx in (None, split_idx) else value

    def setup(self, items: Any = None) -> None:
        """Fit to the training items."""
        learns = type(self).setups is not Transform.setups
        try:
            with learning(self) if learns else contextlib.nullcontext():
                self.setups(items)
        except Exception as error:
            fail(error, f"{self.name}.setups")

    def setups(self, items: Any) -> None:
        pass

    @property
    def name(self) -> str:
        function = self._functions.get("encodes") or self
        return getattr(function, "__qualname__", None) or type(function).__name__

    def __repr__(self) -> str:
        return self.name

    @functools.cached_property
    def is_foreign(self) -> bool:
        """Code that is not ours may draw from the global generators."""
        code = self._functions.get("encodes") or self
        return not (getattr(code, "__module__", None) or "").startswith(__package__ + ".")

    def _apply(self, name: str, value: Any) -> Any:
        if isinstance(value, tuple):
            return rebuilt(value, [self._apply(name, part) for part in value])
        return self._apply_whole(name, value)

    def _apply_whole(self, name: str, value: Any) -> Any:
        if function := self._functions.get(name):
            if isinstance(value, _accepted(function, 0) if inspect.isfunction(function) else object):
                return self._called(name, function, value)
        elif method := _method(self.__class__, name, value.__class__):
            return self._called(name, functools.partial(method, self), value)
        if isinstance(value, dict):
            return {key: self._apply(name, part) for key, part in value.items()}
        return value

    def _called(self, name: str, function: Callable[[Any], Any], value: Any) -> Any:
        if not self.is_foreign or name != "encodes":
            return like(value, function(value))
        with contexts.seeded_globals(contexts.active().seed()):  # alike for an image and for its mask
            return like(value, function(value))


class ItemTransform(Transform):
    """A transform that takes a tuple whole."""

    def _apply(self, name: str, value: Any) -> Any:
        result = self._apply_whole(name, value)
        return tuple(result) if isinstance(value, tuple) and type(result) is list else result


def each_sample(step: Callable[[Any], Any], batch: Any, context: contexts.Context) -> list[Any]:
    """Run a step on a batch's samples one by one, each with the draws that it has in the batch."""
    results, own = [], context
    for index in range(count(batch)):
        with contexts.entered(own := context.of_sample(index)):
            results.append(step(select(batch, index)))
    context.uses = own.uses
    return results


def rebuilt(original: tuple[Any, ...], parts: list[Any]) -> Any:
    return getattr(type(original), "_make", type(original))(parts)


def brief(value: Any) -> str:
    """A value's type and shape, for messages."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {brief(part)}" for key, part in value.items()) + "}"
    if isinstance(value, Ragged):
        return f"{len(value)} of differing shapes, such as {brief(value[0])}"
    if isinstance(value, tuple):
        return "(" + ", ".join(map(brief, value)) + ")"
    if getattr(value, "shape", ()):
        return f"{type(value).__name__} {value.dtype} {'x'.join(map(str, value.shape))}"
    if hasattr(value, "getbands"):
        return f"{type(value).__name__} {value.mode} {value.height}x{value.width}"
    return str(value) if hasattr(value, "__fspath__") or isinstance(value, str) else reprlib.repr(value)
