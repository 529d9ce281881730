"""Numbers that calls gave, such as a random seed or a count of classes, kept so that a later build can reuse them."""

from __future__ import annotations

import contextlib
import hashlib
import math
from collections.abc import Iterator, Mapping
from typing import Any

from .construction import Construction
from .errors import ConfigError, NeedsBuilding, bounded
from .references import Resolver
from .secrets import Secrets
from .text import SIMPLE_REFERENCE, with_braces
from .tools.python_module import AnonymousModule
from .tools.source_code import Unwritable
from .tools.writing import thawed
from .tree import CONTAINERS, EDITS, PLAIN_TYPE, Node, Place, Ready, bare_value, format_path, is_call, parse_path
from .view import Config, located

Numbers = dict[str, dict[str, Any]]


def numbers_of(construction: Construction) -> Numbers:
    recipes = _Recipes(Config(construction.document))
    given = ((place, construction.scalar_of(place.value)) for place in _calls(construction.resolver))
    return {
        format_path(place.path): {"value": number, "recipe": recipes.at(place.path)}
        for place, number in given
        if type(number) is int or (type(number) is float and math.isfinite(number))
    }


def reuse_numbers(construction: Construction, numbers: Mapping[str, Mapping[str, Any]]) -> None:
    recipes = _Recipes(Config(construction.document))
    for place in _calls(construction.resolver):
        entry = numbers.get(format_path(place.path))
        if entry and entry["recipe"] == recipes.at(place.path):
            construction.reuse(place.value, entry["value"])


def with_recipes(config: Any, numbers: Mapping[str, float]) -> Numbers:
    """Bare numbers by key path, as `Builder(numbers=...)` takes them. `config` must be the one that gave them."""
    with bounded():
        recipes = _Recipes(config)
        paths = {key: parse_path(key) or (key,) for key in numbers}
        return {key: {"value": number, "recipe": recipes.at(paths[key])} for key, number in numbers.items()}


def _calls(resolver: Resolver) -> Iterator[Place]:
    waiting, seen = [resolver.root], set()
    for place in waiting:
        if type(place.value) is Node and EDITS in place.value:
            with contextlib.suppress(ConfigError, NeedsBuilding):
                waiting.append(resolver.follow(place))
        elif type(place.value) in CONTAINERS:
            if is_call(place.value):
                yield place
            if id(place.value) not in seen:
                seen.add(id(place.value))
                waiting += place.children()


class _Recipes:
    """Digests of calls with their references resolved: the same for a config and for its written form."""

    def __init__(self, config: Any) -> None:
        self._resolver = Resolver(located(config)[0].root, may_import=True)
        self._secrets = Secrets(config)
        self._digests: dict[int, tuple[Any, str]] = {}

    def at(self, path: tuple[Any, ...]) -> str:
        try:
            return self._digest(self._resolver.locate(path))
        except (ConfigError, NeedsBuilding):
            return ""

    def _digest(self, written: Place) -> str:
        try:
            place = self._resolver.follow(written)
        except (ConfigError, NeedsBuilding):
            return self._unresolved(written)
        if type(place.value) is Ready and type(place.value.value) is not str:
            with contextlib.suppress(Unwritable):
                place = thawed(place)
        value = place.value
        if type(value) not in CONTAINERS:
            return _hashed(self._leaf(bare_value(value)))
        if id(value) not in self._digests:
            self._digests[id(value)] = value, "itself"
            parts = [f"{self._leaf(child.key)}={self._digest(child)}" for child in place.children()]
            self._digests[id(value)] = value, _hashed(f"{PLAIN_TYPE[type(value)].__name__}{sorted(parts)}")
        return self._digests[id(value)][1]

    def _unresolved(self, place: Place) -> str:
        """A text that waits for a call or a secret goes by how it is written, and by the recipes that it names."""
        if type(place.value) is not str or id(place.value) in self._digests:
            return "unknown"
        text, named = self._secrets.with_references(with_braces(place.value)), []
        self._digests[id(place.value)] = place.value, ""
        for path in SIMPLE_REFERENCE.findall(text):
            with contextlib.suppress(ConfigError, NeedsBuilding):
                named.append(self._digest(self._resolver.referent(place, path)))
        del self._digests[id(place.value)]
        return _hashed(text + "".join(named))

    def _leaf(self, value: Any) -> str:
        if type(value) is str:
            return self._secrets.redact(value)
        module = AnonymousModule(self._secrets)
        try:
            expression = module.expression(value)
        except Unwritable:
            return f"<{getattr(value, '__qualname__', type(value).__qualname__)}>"
        module.roots.clear()
        return f"<{module.text()}{expression}>"


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]
