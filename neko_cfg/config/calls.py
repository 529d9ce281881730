"""Making one call of a tree. Building a config and building on the spot while loading both come here."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from .errors import ConfigError
from .signatures import argument_problems, unwanted
from .targets import find_target, is_method_name, short_name
from .text import is_special
from .tree import ARGS, CALL_MARKERS, CONTAINERS, PARTIAL, REPLACE, SELF, TARGET, Place, Ready, is_call

_OPTIONS = CALL_MARKERS - {TARGET} | {REPLACE}


def make_call(
    place: Place,
    finish: Callable[[Place], Any],
    fail: Callable[[Place, Any, Exception], NoReturn],
    named: dict[str, Any],
) -> Any:
    """The result of the call at `place`.

    `finish` gives a part's value, `fail` raises for what the target raised, and `named` keeps targets found by name.
    """
    node = place.value
    is_simple = _OPTIONS.isdisjoint(node)
    # In Python's order however the keys lie, since building draws random numbers.
    parts = node if is_simple else {key: node[key] for key in (TARGET, SELF, ARGS) if key in node} | node
    fields = dict(parts)
    for key, item in parts.items():
        kind = type(item)  # the walker's test, written out: this is the inner loop of building
        if kind in CONTAINERS or kind is Ready or (kind is str and is_special(item)):
            fields[key] = finish(Place(item, place, key))
    target = fields.pop(TARGET)
    if type(target) is str and not is_method_name(target):
        if target not in named:
            named[target] = find_target(target, place.child(TARGET))
        target = named[target]
    if SELF in node or PARTIAL in node or not callable(target):
        for problem in call_problems(place, target):  # a partial would otherwise fail much later, far from its line
            raise problem
    try:
        return target(**fields) if is_simple else _with_options(target, fields)
    except Exception as error:
        fail(place, target, error)


def _with_options(target: Any, fields: dict[Any, Any]) -> Any:
    arguments, is_partial = fields.pop(ARGS, ()), fields.pop(PARTIAL, False)
    for option in _OPTIONS.intersection(fields) - {SELF} if fields else ():
        del fields[option]
    if SELF in fields and is_method_name(target):
        target = getattr(fields.pop(SELF), target[1:])
    elif SELF in fields:
        arguments = (fields.pop(SELF), *arguments)
    return functools.partial(target, *arguments, **fields) if is_partial else target(*arguments, **fields)


def is_within_call() -> bool:
    """Whether the running code was reached from a call that a config made."""
    frame: Any = sys._getframe()
    while frame is not None and frame.f_code is not make_call.__code__:
        frame = frame.f_back
    return frame is not None


def call_problems(place: Place, target: Any) -> list[ConfigError]:
    """What can be told to be wrong with a call without making it."""
    node = place.value
    if SELF in node and not (is_method_name(target) or target is getattr):
        return [
            unwanted(place, SELF, f"{short_name(target)} is not a method, so it has no receiver.", "remove _self_.")
        ]
    if is_method_name(target):
        return [] if SELF in node else [ConfigError.at(place.child(TARGET), "a method needs _self_.", "add _self_.")]
    if not (callable(target) or is_call(target)):
        fix = "give a class, a function, a dotted path or a registered name."
        return [ConfigError.at(place.child(TARGET), f"{target!r} cannot be called.", fix)]
    return list(argument_problems(place, target))
