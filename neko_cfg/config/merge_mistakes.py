"""The mistakes that merging can tell, each with its message."""

from __future__ import annotations

from .errors import ConfigError, nearest
from .text import is_special
from .tree import APPEND, ARGS, CONTAINERS, MARKERS, PARTIAL, PREPEND, Node, Place, Ready, format_path, same


def check_marker(field: Place, extends: bool) -> None:
    """Refuse a marker that is misspelt or misused. Only an edit that `extends` a list may have `_append_`."""
    key = field.key
    if type(key) is not str or key[:1] != "_":
        return
    if key in (APPEND, PREPEND) and not extends:
        raise ConfigError.at(field, "no parent has a list here to extend.", "check the key, or write the whole list.")
    if key == ARGS and type(field.value) not in CONTAINERS and type(field.value) is not str:
        raise ConfigError.at(field, "must be a list.", "write _args_: [...].")
    if key == PARTIAL and type(field.value) is str and not is_special(field.value):
        raise ConfigError.at(field, f"is the text {field.value!r}.", "write True or False.")
    if key not in MARKERS and key[-1] == "_" and (close := nearest(key, MARKERS, cutoff=0.8)):
        raise ConfigError.at(field, f"{key!r} is not a marker.", f"did you mean {close[0]!r}?")


def refuse_slip(node: Node, field: Place) -> None:
    """Deleting what is not there is fine, as in a mixin, unless it looks like a slip for a key that is."""
    stem = str(field.key).rstrip("0123456789")
    written = field.parent.value if field.parent else ()
    others = [key for key in node if str(key).rstrip("0123456789") != stem and key not in written]
    if close := nearest(field.key, others, cutoff=0.88):
        raise ConfigError.at(field, "there is no such key to delete.", f"did you mean {close[0]!r}?")


def refuse_conflict(first: Place, second: Place) -> None:
    """One child edits a shared call at two of its uses, which must not disagree."""
    if first.value is second.value:
        return
    for key in first.value.keys() & second.value.keys():
        one, other = first.child(key), second.child(key)
        if type(one.value) is type(other.value) is Node:
            refuse_conflict(one, other)
        elif not same(one.value, other.value):
            problem = f"this and {format_path(one.path)} set one shared object to different values."
            fix = "edit it in one place; for two objects, write two calls in the parent."
            raise ConfigError.at(other, problem, fix, [("the other is at", one.origin)])


def deleted_positional(place: Place) -> ConfigError:
    problem = "'---' cannot be a positional argument: the later ones would shift."
    return ConfigError.at(place, problem, r"delete it by name (name='---'), or write '\\---' for the text itself.")


def already_built(place: Place, ready: Ready) -> ConfigError:
    return ConfigError.at(
        place,
        "this object was built while its file loaded, so its arguments can no longer change.",
        "replace it with a call that has _replace_=True, or stop that line from needing the object.",
        related=[("it was built at", ready.origin)],
    )
