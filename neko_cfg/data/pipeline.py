"""Steps in a row, and steps side by side."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, overload

from . import context as contexts
from .collate import stack
from .errors import DataError
from .show import Panel, show_sample
from .transform import ItemTransform, Transform, each_sample

# What makes a step of another library's operation, by the package that defines it.
ADAPTERS: dict[str, Callable[[Any], Transform]] = {}


def as_step(step: Any) -> Transform:
    """A transform from a transform, its class, a list of steps, a plain function or a MindSpore operation."""
    if isinstance(step, type) and issubclass(step, Transform):
        step = step()
    if isinstance(step, Transform):
        return step
    if isinstance(step, (list, tuple)):
        return Compose(step)
    if not callable(step):
        raise DataError(f"{step!r} cannot be a step. Give a Transform, a function or a list of them.")
    homes = [kind.__module__ for kind in type(step).__mro__]
    adapters = (adapter for package, adapter in ADAPTERS.items() for home in homes if home.startswith(package))
    return next(adapters, Transform)(step)


def _as_steps(steps: Any) -> list[Transform]:
    listed = steps if isinstance(steps, (list, tuple)) else [steps]
    return [as_step(step) for step in listed if step is not None]


class Compose(ItemTransform):
    """Steps in the order written."""

    batched = True

    def __init__(self, transforms: Any = (), split_idx: int | None = None) -> None:
        self.steps = _as_steps(transforms)
        self.default_split = split_idx

    def __call__(self, value: Any, split_idx: int | None = None) -> Any:
        if contexts.current() is None and split_idx is None:
            split_idx = self.default_split
        return super().__call__(value, split_idx)

    @property
    def is_foreign(self) -> bool:
        return False

    def encodes(self, value: Any) -> Any:
        context = contexts.active()
        for position, step in enumerate(self.steps):
            if step.needs_single(context):
                # Samples may differ in shape until the last step that takes them singly.
                end = max(index for index, later in enumerate(self.steps) if later.needs_single(context)) + 1
                value = stack(each_sample(Compose(self.steps[position:end]), value, context))
                return Compose(self.steps[end:]).encodes(value)
            value = step(value)
            if context.on_step and not isinstance(step, Compose):
                context.on_step(step.name, value)
        return value

    def unrolled(self) -> list[Transform]:
        is_plain = type(self) in (Compose, Pipeline) and self.split_idx is None
        return [part for step in self.steps for part in step.unrolled()] if is_plain else [self]

    def decode(self, value: Any, split_idx: int | None = None) -> Any:
        for step in reversed(self.steps):
            value = step.decode(value, self.default_split if split_idx is None else split_idx)
        return value

    def show(self, value: Any, ctx: Panel | None = None, **style: Any) -> Panel:
        return show_sample(self.decode(value), ctx, **style)

    def setup(self, items: Any = None) -> None:
        """Fit each step to the items as the steps before it leave them."""
        for position, step in enumerate(self.steps):
            step.setup(Mapped(items, Compose(self.steps[:position])) if position and items is not None else items)

    def __getattr__(self, name: str) -> Any:
        found = [getattr(step, name) for step in vars(self).get("steps", ()) if name[0] != "_" and hasattr(step, name)]
        if not found:
            raise AttributeError(f"no step has an attribute {name!r}")
        return found[0] if len(found) == 1 else found

    def __getitem__(self, index: int) -> Transform:
        return self.steps[index]

    def __repr__(self) -> str:
        return f"{type(self).__name__}: {' -> '.join(map(repr, self.steps))}"


class Pipeline(Compose):
    """Steps sorted by their `order`."""

    def __init__(self, funcs: Any = (), split_idx: int | None = None) -> None:
        super().__init__(sorted(_as_steps(funcs), key=lambda step: step.order), split_idx)


class Parallel(Compose):
    """Gives a tuple: each step applied to the same input, with the same draws."""

    def encodes(self, value: Any) -> Any:
        return tuple(with_same_draws(self.steps, value))

    def decode(self, value: Any, split_idx: int | None = None) -> Any:
        return tuple(step.decode(part, split_idx) for step, part in zip(self.steps, value, strict=False))

    def setup(self, items: Any = None) -> None:
        for step in self.steps:
            step.setup(items)


def count_before_stacking(steps: Sequence[Transform]) -> int:
    """The steps up to the last that decodes, resizes or is the user's own. Those after it can take a whole batch."""
    return max((index + 1 for index, step in enumerate(steps) if step.is_foreign or not step.keeps_size), default=0)


def with_same_draws(steps: Iterable[Transform], value: Any) -> list[Any]:
    context = contexts.active()
    before, after, results = context.uses, dict(context.uses), []
    for step in steps:
        context.uses = dict(before)
        results.append(step(value))
        after |= {kind: max(uses, after.get(kind, 0)) for kind, uses in context.uses.items()}
    context.uses = after
    return results


class Mapped(Sequence[Any]):
    """Items seen through a step, lazily."""

    def __init__(self, items: Sequence[Any], step: Transform, split_idx: int | None = None) -> None:
        self.items, self.step, self.split_idx = items, step, split_idx

    def __len__(self) -> int:
        return len(self.items)

    @overload
    def __getitem__(self, index: int) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> list[Any]: ...
    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return [self[position] for position in range(len(self))[index]]
        return self.step(self.items[index], self.split_idx)

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))
