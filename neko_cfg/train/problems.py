"""What can be told to be wrong with a training config before anything is built."""

from __future__ import annotations

import re
import string
from collections.abc import Iterator
from typing import Any

from ..backend.optimizers import Ability, can_follow, stock_name
from ..config.errors import ConfigError, ConfigErrors, nearest, suggest
from ..config.tools.annotations import contradicts, wording
from ..config.tools.check import Checker
from ..config.tree import PARTIAL, KeyPath, Node, Place, Ready, format_path, is_call
from ..config.view import Config, located
from .keys import INHERITED_BY_PHASES, Key, Settings, keys_of, phase_paths, sections, with_typed_slots

_MAY_BE_ZERO = ("seed", "workers", "ema_decay")
_REFUSALS: dict[Ability, tuple[str, str]] = {
    "rate": ("cannot follow a schedule of its learning rate", "use another optimizer, or no lr_scheduler."),
    "group rate": ("cannot give some layers another rate", "use another optimizer, or no lr_scale."),
    "group decay": ("cannot give some layers another weight decay", "use another optimizer, such as nn.Adam."),
    "changing decay": ("cannot follow a schedule of its weight decay", "use nn.Momentum or nn.AdamWeightDecay."),
}


def require_valid(config: Config) -> None:
    if problems := training_problems(config):
        raise problems[0] if len(problems) == 1 else ConfigErrors(problems)


def training_problems(config: Config) -> list[ConfigError]:
    try:
        phases = phase_paths(config)
    except ConfigError as error:
        return [error]
    checker = Checker(located(with_typed_slots(config))[0])
    found = [*checker.problems, *_hook_problems(checker)]
    for path, kind in sections(config):
        found += _section_problems(checker, path, kind)
    for name, path in phases.items():
        found += _phase_problems(checker, name, path)
    return list({str(problem): problem for problem in found}.values())  # phases may inherit one mistake


def _section_problems(checker: Checker, path: KeyPath, kind: type) -> Iterator[ConfigError]:
    keys, section = keys_of(kind), checker.find(path)
    for place in section.children() if section and type(section.value) is Node else ():
        if place.key in keys:
            yield from _value_problems(checker, place, keys[place.key])
        elif not checker.is_used(place):
            yield from _unknown_key(checker, place, keys)
    for name, key in keys.items():
        if key.is_required and name not in INHERITED_BY_PHASES:
            yield from _missing(checker, (*path, name))


def _missing(checker: Checker, path: KeyPath) -> Iterator[ConfigError]:
    if not checker.is_set(path):
        yield checker.missing(path, "the trainer needs it.", "set it, or inherit from cfgs/py/train/train_base.py.")


def _phase_problems(checker: Checker, name: str, path: KeyPath) -> Iterator[ConfigError]:
    section = checker.find(path)
    own = section.value if section and type(section.value) is Node else {}
    if name and section and (is_call(own) or own is not section.value or not re.fullmatch(r"\w+", name)):
        yield ConfigError.at(section, "a phase is a dict under a plain name.", "write d=dict(params=..., loss=...).")
        return
    paths = {key: (*(path if key in own else ("train",)), key) for key in INHERITED_BY_PHASES}
    yield from (problem for key in ("optimizer", "loss") for problem in _missing(checker, paths[key]))
    optimizer = checker.find(paths["optimizer"])
    if optimizer is None or not is_call(call := optimizer.value):
        return
    if not (call.get(PARTIAL) or "params" in call or "_args_" in call) and isinstance(call["_target_"], (type, str)):
        fix = "write partial(nn.Adam, learning_rate=1e-3), or add _partial_: true."
        yield ConfigError.at(optimizer, "the trainer must give the optimizer its parameters.", fix)
    layers = checker.find(paths["layers"])
    groups = [checker.find(group.path) for group in layers.children()] if layers else []
    options = {key for group in groups if group and type(group.value) is Node for key in group.value}
    is_set = {key: checker.is_set(at) for key, at in paths.items()}
    for problem in unmet_needs(
        checker.target_at(optimizer.path), is_set["lr_scheduler"], is_set["wd_scheduler"], options
    ):
        yield ConfigError.at(optimizer, problem.problem, problem.fix)


def unmet_needs(kind: Any, lr_scheduler: Any, wd_scheduler: Any, layer_options: set[str]) -> Iterator[ConfigError]:
    """What these settings ask of an optimizer class that it cannot do."""
    needs: dict[Ability, Any] = {"rate": lr_scheduler, "changing decay": wd_scheduler}
    needs |= {"group rate": "lr_scale" in layer_options, "group decay": "weight_decay" in layer_options}
    for ability, is_needed in needs.items():
        if is_needed and not can_follow(kind, ability):
            yield ConfigError(f"{stock_name(kind)} {_REFUSALS[ability][0]}.", fix=_REFUSALS[ability][1])


def _hook_problems(checker: Checker) -> Iterator[ConfigError]:
    section = checker.find(("hooks",))
    places = section.children() if section and type(section.value) is Node else ()
    for place in places:
        misnamed = getattr(checker.target_at(place.path), "misnamed_methods", tuple)  # a method of Hook
        yield from (ConfigError.at(place, error.problem, error.fix) for error in misnamed())


def _value_problems(checker: Checker, place: Place, key: Key) -> Iterator[ConfigError]:
    found = checker.find(place.path)
    if found is None or is_call(found.value):
        return
    value = found.value.value if type(found.value) is Ready else found.value
    if key.kinds and type(value) is str:
        fix = f"write a call there, or take a file: {format_path(place.path)}=@FILE. A saved config has no groups."
        yield ConfigError.at(place, f"is the text {checker.shown(place)}, where an object is needed.", fix)
    elif contradicts(value, key.annotation):
        yield ConfigError.at(
            place, f"must be {wording(key.annotation)}, not {checker.shown(place)}.", "change the value."
        )
    elif type(value) in (int, float) and not (value > 0 or (value == 0 and place.key in _MAY_BE_ZERO)):
        yield ConfigError.at(place, f"cannot be {checker.shown(place)}.", "give a number above 0, or None for none.")
    elif place.key == "seed" and value >= 2**32:
        yield ConfigError.at(place, "is too large.", "give a seed below 2**32.")


def _unknown_key(checker: Checker, place: Place, fields: dict[str, Any]) -> Iterator[ConfigError]:
    """A top-level key is the user's own, unless it looks like a slip."""
    is_top, is_of_train = len(place.path) == 1, place.key in keys_of(Settings)
    is_close = bool(nearest(place.key, fields, cutoff=0.85 if is_top else 0.75))
    if is_top and not is_close and (meant := _close_key_in_use(checker, place)):
        yield ConfigError.at(place, "nothing refers to this key.", f"did you mean {meant!r}?")
        return
    homes = [] if is_close else [format_path(path) for path in checker.homes_below(place)]
    is_misplaced_override = bool(homes and place.origin and not place.origin.line)
    if not is_top or is_close or is_of_train or is_misplaced_override:
        homes = homes or [f"train.{place.key}"] * is_of_train
        fix = f"did you mean {' or '.join(homes[:3])}?" if homes else suggest(place.key, fields)
        yield ConfigError.at(place, "the trainer has no such key, and nothing refers to it.", fix)


def _close_key_in_use(checker: Checker, place: Place) -> Any:
    """A sibling of nearly this name that something refers to. One that differs only by its number does not count."""
    stem = str(place.key).rstrip(string.digits)
    siblings = place.parent.children() if place.parent else ()
    used = [other.key for other in siblings if checker.is_used(other) and str(other.key).rstrip(string.digits) != stem]
    return next(iter(nearest(place.key, used, cutoff=0.88)), None)
