"""Merging arguments parameter by parameter, whether each side gave them by position or by name."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .errors import ConfigError
from .signatures import parameters_of
from .tree import (
    ARGS,
    DELETE,
    MARKERS,
    SEQUENCES,
    TARGET,
    ListNode,
    Node,
    Place,
    container,
    is_text,
    sequence,
    with_origins,
)


def needs_signature(base: Node, patch: Node) -> bool:
    """Whether one side's positional arguments could be the same parameters as the other side's arguments."""
    if type(patch.get(ARGS)) in SEQUENCES:
        return any(key == ARGS or key not in MARKERS for key in base)
    if ARGS in patch or type(base.get(ARGS)) not in SEQUENCES:
        return False
    return any(key not in MARKERS and key not in base for key in patch) or patch.get(TARGET) not in (
        None,
        base.get(TARGET),
    )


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
            base[name], base.origins[name] = value, origin
        del slots[start:]

    def write(index: int, field: Place) -> None:
        origin = field.parent.value.origins[field.key]  # type: ignore[union-attr]
        if index == len(slots) and names[index] in base and names[index] in new.keywords:
            slots.append((base.pop(names[index]), base.origins.pop(names[index])))
        earlier = slots[index] if index < len(slots) else None
        slots[index : index + 1] = [(merge(earlier and earlier[0], field), origin._replace(earlier=earlier))]

    # A new target that has the same names in another order gets each value by its name.
    old_names = old.positional[: len(slots)]
    if len(old_names) == len(slots) and old_names != names[: len(slots)] and set(old_names) <= set(new.keywords):
        name_from(0, old_names)

    given = list(child.child(ARGS).children()) if ARGS in patch else []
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
            write(index, child.child(name))
            del rest[name]
        elif len(slots) > len(names):
            raise ConfigError.at(child.child(name), "cannot be deleted: the *args after it would shift.", "set it.")
        else:
            name_from(index, names)
    if slots:
        base[ARGS] = sequence(ListNode, slots)
        base.origins[ARGS] = patch.origins[ARGS] if ARGS in patch else base.origins[ARGS]
    return child.holding(rest)
