"""The keys that the trainer reads, and what can be told to be wrong with them before anything is built."""

from __future__ import annotations

import dataclasses
import typing
from collections.abc import Iterator
from typing import Any, Literal

from ..config.errors import ConfigError, nearest, suggest
from ..config.tools.annotations import contradicts, wording
from ..config.tools.check import Checker
from ..config.tree import PARTIAL, Node, Place, Ready, format_path, is_call

DEFAULT_SEED = 42


@dataclasses.dataclass
class Settings:
    """The `train` section. A step is one optimizer update."""

    optimizer: Any
    loss: Any
    train_epochs: int | None = None
    train_steps: int | None = None
    metrics: Any = None
    lr_scheduler: Any = None
    wd_scheduler: Any = None
    gradient_accumulation_steps: int = 1
    max_grad_norm: float | None = None
    freeze: list[str] | str | None = None
    layers: dict[str, Any] | None = None
    ema_decay: float | None = None
    precision: Literal["fp32", "fp16", "bf16"] = "fp32"
    compile: bool = True
    max_skipped_steps: int = 20
    save_step: int | None = None
    keep_last: int = 2
    log_step: int = 20
    workers: int | None = None


_SECTIONS: dict[tuple[str, ...], dict[str, Any]] = {
    (): {
        "exp_dir": Any,
        "seed": int,
        "device": Literal["CPU", "GPU", "Ascend"] | None,
        "model": dict,
        "train": dict,
        "data_train": Any,
        "evaluator": Any,
        "hooks": dict | None,
    },
    ("model",): {"name": str | None, "wrapper": Any},
    ("train",): typing.get_type_hints(Settings),
}
_REQUIRED = [("model", "wrapper"), ("train", "optimizer"), ("train", "loss"), ("data_train",)]
_MAY_BE_ZERO = ("seed", "workers", "ema_decay")


def is_training_config(root: Any) -> bool:
    return "data_train" in root or (type(root.get("model")) is Node and "wrapper" in root["model"])


def training_problems(checker: Checker) -> Iterator[ConfigError]:
    for path, fields in _SECTIONS.items():
        section = checker.find(path)
        if section is None or type(section.value) is not Node:
            continue
        for place in section.children():
            if place.key in fields:
                yield from _value_problems(checker, place, fields[place.key])
            elif not checker.is_used(place):
                yield from _unknown_key(checker, place, fields)
    for path in _REQUIRED:
        if not checker.is_set(path):
            yield checker.missing(path, "the trainer needs it.", "set it, or inherit from cfgs/py/train/train_base.py.")
    if not any(checker.is_set(("train", key)) for key in ("train_epochs", "train_steps")):
        yield checker.missing(("train", "train_epochs"), "the run has no length.", "set it, or train.train_steps.")
    yield from _hook_problems(checker)
    optimizer = checker.find(("train", "optimizer"))
    if (
        optimizer
        and is_call(optimizer.value)
        and not optimizer.value.get(PARTIAL)
        and not _has_parameters(optimizer.value)
    ):
        fix = "write partial(nn.Adam, learning_rate=1e-3), or add _partial_: true."
        yield ConfigError.at(optimizer, "the trainer must give the optimizer its parameters.", fix)


def _hook_problems(checker: Checker) -> Iterator[ConfigError]:
    section = checker.find(("hooks",))
    places = section.children() if section and type(section.value) is Node else ()
    classes = [(place, kind) for place in places if isinstance(kind := checker.target_at(place.path), type)]
    if not classes:
        return
    from .hooks.base import Hook, misnamed_methods  # only now, since it imports MindSpore

    for place, kind in classes:
        if issubclass(kind, Hook):
            yield from (ConfigError.at(place, error.problem, error.fix) for error in misnamed_methods(kind))


def _has_parameters(call: Node) -> bool:
    return "params" in call or "_args_" in call or not isinstance(call["_target_"], (type, str))


def _value_problems(checker: Checker, place: Place, annotation: Any) -> Iterator[ConfigError]:
    found = checker.find(place.path)
    if found is None or is_call(found.value):
        return
    value = found.value.value if type(found.value) is Ready else found.value
    if contradicts(value, annotation):
        yield ConfigError.at(place, f"must be {wording(annotation)}, not {checker.shown(place)}.", "change the value.")
    elif type(value) in (int, float) and not (value > 0 or (value == 0 and place.key in _MAY_BE_ZERO)):
        yield ConfigError.at(place, f"cannot be {checker.shown(place)}.", "give a number above 0, or None for none.")
    elif place.key == "seed" and value >= 2**32:
        yield ConfigError.at(place, "is too large.", "give a seed below 2**32.")


def _unknown_key(checker: Checker, place: Place, fields: dict[str, Any]) -> Iterator[ConfigError]:
    is_top = len(place.path) == 1
    close = nearest(place.key, fields, cutoff=0.85 if is_top else 0.75)
    if is_top and not close:  # or for a key of the user's own, which something does refer to
        siblings = place.parent.children() if place.parent else ()
        stem = str(place.key).rstrip("0123456789")
        used = [
            other.key for other in siblings if checker.is_used(other) and str(other.key).rstrip("0123456789") != stem
        ]
        if slips := nearest(place.key, used, cutoff=0.88):
            yield ConfigError.at(place, "nothing refers to this key.", f"did you mean {slips[0]!r}?")
            return
    homes = [] if close else [format_path(path) for path in checker.homes_below(place)]
    if not homes and place.key in _SECTIONS["train",]:
        homes = [f"train.{place.key}"]
    # Other top-level keys are the user's own, unless they look like a slip.
    if not is_top or close or place.key in _SECTIONS["train",] or (homes and place.origin and not place.origin.line):
        fix = f"did you mean {' or '.join(homes[:3])}?" if homes else suggest(place.key, fields)
        yield ConfigError.at(place, "the trainer has no such key, and nothing refers to it.", fix)
