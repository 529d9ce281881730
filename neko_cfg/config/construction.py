"""From a tree to objects: the walker that makes the calls."""

from __future__ import annotations

import importlib
from typing import Any, NoReturn

from .calls import call_problems, make_call
from .capture import same_items
from .document import Document
from .errors import IMPORT_FIX, ConfigError, bounded, describe
from .imports import importable
from .references import Resolver
from .surroundings import Surroundings
from .targets import short_name
from .tree import (
    ARGS,
    CONTAINERS,
    PARTIAL,
    RECURSIVE,
    SELF,
    TARGET,
    UNKNOWN,
    ListNode,
    Node,
    Place,
    Ready,
    container,
    is_call,
    is_scalar,
    sequence,
    with_origins,
)
from .walker import Walker

CUSTOM_IMPORTS = "custom_imports"


class Construction(Walker):
    """Builds each call of one document at most once."""

    def __init__(self, document: Document, scalars: dict[int, tuple[Node, Any]] | None = None) -> None:
        self.document = document
        self._scalars = dict(document.scalars) if scalars is None else scalars
        self._targets: dict[str, Any] = {}
        self._other_types: set[type] = set()  # of results that are not scalars, which is slow to find out
        self._settings: Any = self  # those in force at the last call: so far, none that could be
        self._version = document.version
        super().__init__(Resolver(document.root, self.visit, may_import=True))
        import_custom_modules(self.resolver)

    def refresh(self) -> None:
        """Catch up with assignments to the config, keeping the objects built so far."""
        if self._version != self.document.version:
            self._version = self.document.version
            self.resolver = Resolver(self.document.root, self.visit, may_import=True)
            self._results = {identity: known for identity, known in self._results.items() if is_call(known[0])}

    def call(self, place: Place) -> Any:
        node = place.value
        recipe = node.recipe or node
        if id(recipe) in self._scalars:
            return self._scalars[id(recipe)][1]
        if Surroundings.in_force is not self._settings:
            self._enforce()
        walker = Walker(self.resolver) if node.get(RECURSIVE) is False else self  # Hydra's way to pass recipes on
        result = make_call(place, walker.visit, _fail, self._targets)
        if Surroundings.in_force is not self._settings:  # the call has loaded another config
            self._enforce()
        if type(result) not in self._other_types and self._is_scalar(result):
            self._scalars[id(recipe)] = recipe, result
        return result

    def _enforce(self) -> None:
        if self.document.surroundings.has_run_python:
            self.document.surroundings.enforce()
        self._settings = Surroundings.in_force

    def _is_scalar(self, result: Any) -> bool:
        if not is_scalar(result):
            self._other_types.add(type(result))
        return type(result) not in self._other_types

    def mapping(self, place: Place) -> Any:
        refuse_stray_markers(place)
        return self.fields(place)

    def same_as(self, original: Any, result: Any) -> Any:
        return original if type(result) is type(original) and same_items(original, result) else result

    def scalar_of(self, call: Node) -> Any:
        """The number or text that a call gave, if it has given one."""
        return self._scalars.get(id(call.recipe or call), (None, None))[1]

    def reuse(self, call: Node, scalar: Any) -> None:
        """Take `scalar` for the result of a call, which is then never made."""
        recipe = call.recipe or call
        self._scalars[id(recipe)] = recipe, scalar

    def with_keywords(self, written: Place, keywords: dict[str, Any]) -> Any:
        """Build a call with some arguments given by the caller. Those that they displace are not built."""
        place = self.resolver.follow(written)
        node = place.value
        if type(node) is not Node:
            raise ConfigError.at(written, "takes no keyword arguments: it is not a call.", "pass none.")
        edited = container(Node, node.items(), dict(node.origins))
        names = self.resolver.positional_names(place)
        for key, value in keywords.items():
            if key in names:
                slots = with_origins(edited[ARGS])
                slots[names.index(key)] = Ready(value), UNKNOWN
                edited[ARGS] = sequence(ListNode, slots)
            else:
                edited[key], edited.origins[key] = value if key == PARTIAL else Ready(value), UNKNOWN
        result = self.visit(place.holding(edited))
        self._results.setdefault(id(node), (node, result))
        return result


def built(tree: Any) -> Any:
    """What a tree that is part of no config gives."""
    if type(tree) not in CONTAINERS:
        return tree
    with bounded():
        document = Document()
        document.apply(tree)
        construction = Construction(document)
        return construction.visit(construction.resolver.root)


def refuse_stray_markers(place: Place) -> None:
    for key in (ARGS, PARTIAL, SELF):
        if key in place.value and "type" not in place.value:  # a registry may yet make a call of that
            raise ConfigError.at(place.child(key), "belongs to a call, and this dict has no _target_.", "add one.")


def _fail(place: Place, target: Any, error: Exception) -> NoReturn:
    raise _failure(place, target, error) from error


def _failure(place: Place, target: Any, error: Exception) -> ConfigError:
    if isinstance(error, TypeError) and (problems := call_problems(place, target)):
        return problems[0]
    if isinstance(error, ConfigError):
        problem, fix = (error.problem, error.fix) if error.origin is None else (str(error), "")
    elif type(error).__module__.startswith("neko_cfg."):  # already in our own words
        problem, fix = str(error), ""
    else:
        problem, fix = f"{short_name(target)} failed. {describe(error)}", ""
    written = place.value.origins
    # Arguments that a child or an override set are the likeliest cause.
    elsewhere = {origin[:2]: (f"{key} is set at", origin) for key, origin in written.items() if key in place.value}
    related = [entry for entry in elsewhere.values() if entry[1].file != written[TARGET].file]
    return ConfigError(problem, path=place.path, origin=written[TARGET], fix=fix, related=related[:3])


def import_custom_modules(resolver: Resolver) -> None:
    """Import what `custom_imports` names, so that those modules can register their classes."""
    if type(resolver.root.value) is not Node or not resolver.root.value.get(CUSTOM_IMPORTS):
        return
    place = resolver.root.child(CUSTOM_IMPORTS)
    setting = Walker(resolver).visit(place)
    options = setting if isinstance(setting, dict) else {"imports": setting}
    names = options.get("imports") or []
    for name in map(str, names if isinstance(names, (list, tuple)) else [names]):
        try:
            with importable(name, place.origin and place.origin.file):
                importlib.import_module(name)
        except Exception as error:
            if not (isinstance(error, ImportError) and options.get("allow_failed_imports")):
                raise ConfigError.at(place, f"cannot import {name!r}. {describe(error)}", IMPORT_FIX) from error
