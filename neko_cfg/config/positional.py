"""Merging arguments parameter by parameter, whether each side gave them by position or by name."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .errors import ConfigError
from .signatures import OPEN, parameters_of
from .text import RELATIVE_START
from .tree import (
    ARGS,
    CONTAINERS,
    DELETE,
    MARKERS,
    SEQUENCES,
    TARGET,
    ListNode,
    Node,
    Place,
    container,
    is_text,
    rebuilt,
    sequence,
    walk,
    with_origins,
)


def needs_signature(base: Node, patch: Node) -> bool:
    """Whether one side's positional arguments could be the same parameters as the other side's arguments."""
    if type(patch.get(ARGS)) in SEQUENCES:
        return any(key == ARGS or key not in MARKERS for key in base)
    if ARGS in patch or type(base.get(ARGS)) not in SEQUENCES:
        return False
    is_retargeted = TARGET in patch and patch[TARGET] is not base.get(TARGET)
    return is_retargeted or any(key not in MARKERS and key not in base for key in patch)


def align(base: Node, child: Place, target_of: Callable[[Place], Any], merge: Callable[[Any, Place], Any]) -> Place:
    """Merge into `base` whatever involves a position, and return the rest of the child."""
    patch = child.value
    old, new = (
        parameters_of(target_of(side.child(TARGET)) if TARGET in side.value else None)
        for side in (child.holding(base), child if TARGET in patch else child.holding(base))
    )
    names = new.positional
    slots = with_origins(base.pop(ARGS)) if type(base.get(ARGS)) in SEQUENCES else []

    def name_from(start: int, by: tuple[str, ...]) -> None:
        for name, (value, origin) in zip(by[start:], slots[start:], strict=False):
            base[name], base.origins[name] = _moved(value, -1), origin
        del slots[start:]

    def write(index: int, field: Place) -> None:
        origin = field.parent.value.origins[field.key]  # type: ignore[union-attr]
        if index == len(slots) and names[index] in base and names[index] in new.keywords:
            slots.append((_moved(base.pop(names[index]), 1), base.origins.pop(names[index])))
        earlier = slots[index] if index < len(slots) else None
        slots[index : index + 1] = [(merge(earlier and earlier[0], field), origin._replace(earlier=earlier))]

    # Under a new target, an inherited value keeps its parameter's name, not its position.
    given = list(child.child(ARGS).children()) if ARGS in patch else []
    old_names = old.positional[: len(slots)]
    if len(old_names) == len(slots) and old_names != names[: len(slots)] and new is not OPEN:
        name_from(0, old_names)
        for name in set(old_names[: len(given)]) - set(new.keywords):  # restated, under another name
            del base[name]

    for index, field in enumerate(given[: len(names)]):
        if is_text(field.value, DELETE):
            merge(None, child.child(ARGS))  # raises, in the words used for any deleted positional argument
        write(index, field)
    if len(given) > len(names) or (ARGS in patch and not given):
        slots[len(names) :] = with_origins(merge(None, child.child(ARGS)))[len(names) :]

    rest = container(Node, ((key, value) for key, value in patch.items() if key != ARGS), patch.origins)
    for index, name in enumerate(names[: len(slots)]):
        if name not in patch or name not in new.keywords or index < len(given) or index >= len(slots):
            continue
        if not is_text(patch[name], DELETE):
            write(index, Place(_moved(patch[name], 1), child, name))
            del rest[name]
        elif len(slots) > len(names):
            raise ConfigError.at(child.child(name), "cannot be deleted: the *args after it would shift.", "set it.")
        else:
            name_from(index, names)
    if slots:
        base[ARGS] = sequence(ListNode, slots)
        base.origins[ARGS] = patch.origins[ARGS] if ARGS in patch else base.origins[ARGS]
    return child.holding(rest)


def _moved(value: Any, levels: int) -> Any:
    """An argument that moves into `_args_` or out of it, with its relative references pointing where they did."""

    def shifted(place: Place) -> Any:
        if type(place.value) is str:
            inside = len(place.path) - min(levels, 0)
            return RELATIVE_START.sub(lambda m: m[1] + "." * (len(m[2]) + levels * (len(m[2]) > inside)), place.value)
        is_affected = any(type(inner.value) is str and RELATIVE_START.search(inner.value) for inner in walk(place))
        is_movable = type(place.value) in CONTAINERS and not getattr(place.value, "shared", False)
        return rebuilt(place, shifted) if is_movable and is_affected else place.value

    return shifted(Place(value))
