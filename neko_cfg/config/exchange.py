"""To OmegaConf, the exchange format with Hydra users."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import omegaconf
from omegaconf import OmegaConf

from .calc import calculate
from .targets import import_name
from .text import escape, with_braces
from .tree import CONTAINERS, EDITS, TARGET, Node, Place, bare_value, format_path, is_call

if TYPE_CHECKING:
    from .references import Resolver


def mirror(resolver: Resolver) -> Any:
    """The tree as OmegaConf containers, in which references read as they do here."""
    register("calc", calculate)
    register(
        "shared", lambda path, *, _parent_: OmegaConf.select(_parent_ if path[0] == "." else _parent_._get_root(), path)
    )
    first_uses: dict[int, Place] = {}

    def convert(place: Place) -> Any:
        if is_call(place.value) and first_uses.setdefault(id(place.value), place) is not place:
            return f"${{shared:{format_path(first_uses[id(place.value)].path)}}}"
        if type(place.value) is Node and EDITS in place.value:
            place = resolver.follow(place)
        value = place.value
        if type(value) is Node:
            return {child.key: convert(child) for child in place.children()}
        if type(value) in CONTAINERS:
            return (tuple if isinstance(value, tuple) else list)(map(convert, place.children()))
        return with_braces(value) if type(value) is str else leaf(place)

    return OmegaConf.create(convert(resolver.root), flags={"allow_objects": True})


def leaf(place: Place) -> Any:
    """A finished value as OmegaConf must be given it, to hand it back unchanged."""
    value = bare_value(place.value)
    if type(value) is str:
        return escape(value)
    if place.key == TARGET and (name := import_name(value)):
        return ".".join(name)
    # Wrapped, or OmegaConf would take a dataclass apart.
    return omegaconf.AnyNode(value, flags={"allow_objects": True}) if hasattr(value, "__dataclass_fields__") else value


def register(name: str, function: Any) -> None:
    if not OmegaConf.has_resolver(name):
        is_old = omegaconf.__version__.startswith("2.3")
        (OmegaConf.register_new_resolver if is_old else OmegaConf.register_resolver)(name, function)
