"""Parts of a config as the OmegaConf containers that its resolvers expect."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterator
from numbers import Number
from typing import TYPE_CHECKING, Any

from omegaconf import OmegaConf

from .errors import ConfigError, NeedsBuilding
from .exchange import leaf, register
from .targets import find_target, is_method_name
from .text import is_special
from .tree import CONTAINERS, EDITS, REQUIRED, TARGET, Node, Place, bare_value, is_call, is_scalar, is_text

if TYPE_CHECKING:
    from .references import Resolver

_FLAGS = {"allow_objects": True}
_READ = "neko_cfg.read"


class Sections:
    """OmegaConf resolves nothing in these: reading a reference asks our resolver, so its limits and meanings hold."""

    def __init__(self, resolver: Resolver) -> None:
        register(_READ, lambda index, *, _root_, _parent_: vars(_root_)[_READ](index, _parent_))
        self._resolver = resolver
        self._unread: list[tuple[Place, bool]] = []
        self._error: Exception | None = None
        self._arguments: dict[Any, Any] = {}
        self.blank = self._as_root({"value": None})

    def argument(self, written: Place) -> Any:
        """What a resolver gets for `${key}`: a section, or the value itself. A call that gives a scalar is made."""
        if written.path not in self._arguments:
            self._arguments[written.path] = self._value(written, True, self.blank)
        return self._arguments[written.path]

    def around(self, place: Place) -> tuple[Any, Any, Any]:
        """The root, the parent and the node, for a resolver that asks for them."""
        parent = self._root
        for key in place.path[:-1]:
            parent = parent[key]
        return self._root, parent, parent._get_node(place.key)

    @contextlib.contextmanager
    def own_errors(self) -> Iterator[None]:
        """OmegaConf rewords whatever reading a reference raises; this raises the original."""
        self._error = None
        try:
            yield
        except Exception:
            if self._error is not None:
                raise self._error from self._error.__cause__
            raise

    @functools.cached_property
    def _root(self) -> Any:
        return self._as_root(self._content(self._resolver.root, False))

    def _as_root(self, content: Any) -> Any:
        root = OmegaConf.create(content, flags=_FLAGS)
        vars(root)[_READ] = self._read
        return root

    def _read(self, index: int, parent: Any) -> Any:
        try:
            return self._value(*self._unread[index], parent)
        except (ConfigError, NeedsBuilding, RecursionError) as error:
            self._error = error
            raise

    def _value(self, written: Place, makes_calls: bool, parent: Any) -> Any:
        place = self._resolver.follow(written)
        value = bare_value(place.value)
        if makes_calls and self._may_give_scalar(place) and is_scalar(result := self._resolver.built(place)):
            value = result
        elif type(value) in CONTAINERS:
            return OmegaConf.create(self._content(place, makes_calls), parent=parent, flags=_FLAGS)
        self._resolver.budget.spend_text(value, written)
        return value

    def _may_give_scalar(self, place: Place) -> bool:
        if not is_call(place.value):
            return False
        target = self._resolver.target_of(place.child(TARGET))
        if type(target) is str and self._resolver.may_build and not is_method_name(target):
            target = find_target(target, place.child(TARGET))
        return not isinstance(target, type) or issubclass(target, (str, bytes, Number, os.PathLike))

    def _content(self, section: Place, makes_calls: bool) -> Any:
        value = section.value
        if section.parent is not None:
            self._resolver.budget.spend_values(len(value) if makes_calls or section.source is not None else 0, section)
        items = [self._item(place, makes_calls) for place in section.children()]
        if type(value) is Node:
            return dict(zip(value, items, strict=True))
        return tuple(items) if isinstance(value, tuple) else items

    def _item(self, place: Place, makes_calls: bool) -> Any:
        value = place.value
        if is_text(value, REQUIRED):
            return value
        is_computed = type(value) is Node and (EDITS in value or value.shared or (makes_calls and TARGET in value))
        if is_computed or (type(value) is str and is_special(value)):
            self._unread.append((place, makes_calls))
            return f"${{{_READ}:{len(self._unread) - 1}}}"
        return self._content(place, makes_calls) if type(value) in CONTAINERS else leaf(place)
