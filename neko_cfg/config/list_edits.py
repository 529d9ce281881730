"""A dict over a list: `{0: dict(p=0.1), -1: '---'}`, `_append_` and `_prepend_`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .errors import ConfigError
from .merge_mistakes import deleted_positional
from .tree import APPEND, ARGS, DELETE, PREPEND, SEQUENCES, Origin, Place, is_text, sequence, with_origins


def edits_list(key: Any) -> bool:
    # JSON has only text keys.
    return type(key) is int or key in (APPEND, PREPEND) or (type(key) is str and key.removeprefix("-").isdecimal())


def edited_list(base: Any, child: Place, merge: Callable[[Any, Place], Any]) -> Any:
    """The indices are those of `base`, whatever the child deletes or adds."""
    items = dict(enumerate(with_origins(base)))
    added: dict[str, list[tuple[Any, Origin]]] = {PREPEND: [], APPEND: []}
    for field in child.children():
        if field.key in added:
            if type(field.value) not in SEQUENCES:
                raise ConfigError.at(field, "takes a list of items.", f"write {field.key}=[...].")
            added[field.key] = with_origins(merge(None, field))
            continue
        index = _index(field, len(base))
        if not is_text(field.value, DELETE):
            origin = child.value.origins[field.key]._replace(earlier=(base[index], base.origins[index]))
            items[index] = merge(base[index], field), origin
        elif child.key == ARGS:
            raise deleted_positional(field)
        else:
            items.pop(index, None)
    return sequence(type(base), [*added[PREPEND], *items.values(), *added[APPEND]])


def _index(field: Place, length: int) -> int:
    if not -length <= int(field.key) < length:
        problem = f"the inherited list has {length} items, so no index {field.key}."
        raise ConfigError.at(field, problem, "count from 0, or add items with _append_=[...].")
    return int(field.key) % length
