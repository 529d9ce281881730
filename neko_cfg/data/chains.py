"""Handlers: transforms over a dict sample, with key maps to say which entries they read and write."""

from __future__ import annotations

from typing import Any

from ..config.errors import suggest
from .errors import DataError
from .keymap import KeyMapSpec, Route, parse_key_map, pick
from .pipeline import Compose, with_same_draws
from .sources import Sample
from .transform import ItemTransform, Transform


def _routed(values: Sample, routes: tuple[Route, ...] | None) -> Sample:
    if routes is None:
        return values
    for steps, _ in routes:
        if steps[0] not in values:
            raise DataError(f"a key map reads {steps[0]!r}, which the sample lacks; {suggest(steps[0], values)}")
    return {destination: pick(values, steps) for steps, destination in routes}


class DataHandler(ItemTransform):
    """Subclass it with `handle`, which takes a sample's entries as keywords and returns those that it sets."""

    key_map_in: tuple[Route, ...] | None = None
    key_map_out: tuple[Route, ...] | None = None

    def __init__(self, key_map_in: KeyMapSpec | None = None, key_map_out: KeyMapSpec | None = None) -> None:
        self.key_map_in, self.key_map_out = (
            parse_key_map(spec) if spec else None for spec in (key_map_in, key_map_out)
        )

    def handle(self, *_: Any, **entries: Any) -> Sample:
        raise NotImplementedError

    def encodes(self, sample: dict) -> Sample:  # type: ignore[type-arg]
        return sample | self.routed_out(self.handle(**self.routed_in(sample)))

    def routed_in(self, sample: Sample) -> Sample:
        return _routed(sample, self.key_map_in)

    def routed_out(self, result: Sample) -> Sample:
        return _routed(result, self.key_map_out)


class HandlerChain(DataHandler):
    """Named steps, in the order written, so that a child config can edit, add or delete one."""

    batched = True

    def __init__(
        self, key_map_in: KeyMapSpec | None = None, key_map_out: KeyMapSpec | None = None, **handlers: Any
    ) -> None:
        super().__init__(key_map_in, key_map_out)
        self.pipeline = Compose(list(handlers.values()))

    def handle(self, **entries: Any) -> Sample:
        result = self.pipeline(entries)
        if not isinstance(result, dict):
            raise DataError(f"a step gave {type(result).__name__}. A function in a chain must return the sample dict.")
        return result

    def encodes(self, sample: dict) -> Sample:  # type: ignore[type-arg]
        is_mapped = self.key_map_in or self.key_map_out
        return super().encodes(sample) if is_mapped else self.handle(**sample)  # unmapped, a step may drop entries

    def decodes(self, sample: dict) -> Sample:  # type: ignore[type-arg]
        return self.pipeline.decode(sample)

    def unrolled(self) -> list[Transform]:
        is_plain = type(self) is HandlerChain and not (self.key_map_in or self.key_map_out) and self.split_idx is None
        is_ours = not any(step.is_foreign for step in self.pipeline.steps)  # `handle` checks what others return
        return self.pipeline.unrolled() if is_plain and is_ours else [self]

    def setup(self, items: Any = None) -> None:
        self.pipeline.setup(items)
        super().setup(items)


class HandlerGroup(HandlerChain):
    """Gives each step the same sample, and gathers what they set."""

    def __init__(
        self, key_map_in: KeyMapSpec | None = None, key_map_out: KeyMapSpec | None = None, **handlers: Any
    ) -> None:
        super().__init__(key_map_in, key_map_out, **handlers)
        self.pipeline.steps = [step.beside(self.pipeline.steps) for step in self.pipeline.steps]

    def handle(self, **entries: Any) -> Sample:
        results = self._results(entries)
        return entries | {
            key: value for result in results for key, value in result.items() if value is not entries.get(key)
        }

    def _results(self, entries: Sample) -> list[Sample]:
        return [step(entries) for step in self.pipeline.steps]

    @property
    def batched(self) -> bool:  # type: ignore[override]
        # A step that takes samples singly copies every entry, which would hide what it set.
        return all(isinstance(step, DataHandler) and step.batched for step in self.pipeline.steps)


class SyncHandler(HandlerGroup):
    """A group whose steps get the same random draws, as an image and its mask must."""

    def _results(self, entries: Sample) -> list[Sample]:
        return with_same_draws(self.pipeline.steps, entries)
