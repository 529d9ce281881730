"""The keys that the trainer reads: the one table from which they are checked, given their kinds, and built."""

from __future__ import annotations

import dataclasses
import typing
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from ..config.tree import KeyPath, Node
from ..config.view import Config, located
from ..registry.slots import typed_slots

DEFAULT_EPOCHS = 10


def _slot(*kinds: str, is_required: bool = False) -> Any:
    """A key that holds an object. A `type` dict there is looked up among these kinds first."""
    return dataclasses.field(default=None, metadata={"kinds": kinds, "is_required": is_required})


@dataclasses.dataclass
class TopLevel:
    exp_dir: Any = None
    seed: int = 42
    device: Literal["CPU", "GPU", "Ascend"] | None = None
    model: dict = None  # type: ignore[assignment, type-arg]
    train: dict = None  # type: ignore[assignment, type-arg]
    data_train: Any = _slot("dataset", is_required=True)
    evaluator: Any = _slot("tools")
    hooks: dict | None = _slot("callback")  # type: ignore[type-arg]


@dataclasses.dataclass
class ModelSection:
    name: str | None = None
    wrapper: Any = _slot("wrapper", "models", is_required=True)
    plugins: dict | None = _slot("plugin")  # type: ignore[type-arg]


@dataclasses.dataclass
class _Update:
    """What a phase takes from `train`, unless it has its own."""

    optimizer: Any = _slot("optimizer", is_required=True)
    loss: Any = _slot("loss", is_required=True)
    lr_scheduler: Any = _slot("lr")
    wd_scheduler: Any = _slot("lr")
    max_grad_norm: float | None = None
    layers: dict[str, Any] | None = None


@dataclasses.dataclass
class PhaseSettings(_Update):
    """An entry of `train.phases`."""

    params: list[str] | str | None = None
    every: int = 1


@dataclasses.dataclass
class Settings(_Update):
    """The `train` section. In a step, each phase that is due makes one update."""

    train_epochs: int | None = None
    train_steps: int | None = None
    phases: dict[str, Any] | None = None
    metrics: Any = _slot("metric")
    gradient_accumulation_steps: int = 1
    freeze: list[str] | str | None = None
    ema_decay: float | None = None
    precision: Literal["fp32", "fp16", "bf16"] = "fp32"
    compile: bool = True
    quick_layers: bool = True
    max_skipped_steps: int = 20
    save_step: int | None = None
    keep_last: int = 2
    log_step: int = 20
    workers: int | None = None

    @property
    def epochs(self) -> int | None:
        return self.train_epochs or (None if self.train_steps else DEFAULT_EPOCHS)


INHERITED_BY_PHASES = [field.name for field in dataclasses.fields(_Update)]


class Key(typing.NamedTuple):
    annotation: Any
    kinds: tuple[str, ...] = ()
    is_required: bool = False


def keys_of(section: type) -> dict[str, Key]:
    annotations = typing.get_type_hints(section)
    return {field.name: Key(annotations[field.name], **field.metadata) for field in dataclasses.fields(section)}


def sections(config: Config) -> Iterator[tuple[KeyPath, type]]:
    """The path of each dict of the trainer's keys, and the class that lists those."""
    yield from (((), TopLevel), (("model",), ModelSection), (("train",), Settings))
    yield from ((path, PhaseSettings) for path in phase_paths(config).values() if path != ("train",))


def phase_paths(config: Config) -> dict[str, KeyPath]:
    """Where each phase is written, by its name. Without `train.phases` there is one, whose name is empty."""
    train = located(config)[0].root.get("train")
    phases = config.train.phases if type(train) is Node and train.get("phases") else None
    named = [name for name in phases if phases[name] is not None] if isinstance(phases, Mapping) else []
    return {str(name): ("train", "phases", name) for name in named} or {"": ("train",)}


def with_typed_slots(config: Config) -> Config:
    slots = (((*path, name), key.kinds) for path, kind in sections(config) for name, key in keys_of(kind).items())
    return typed_slots(config, (slot for slot in slots if slot[1]))
