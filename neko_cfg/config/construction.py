"""From a tree to objects: the walker that makes the calls."""

from __future__ import annotations

import importlib
from typing import Any, NoReturn

from .calls import call_problems, make_call
from .capture import same_items
from .document import Document
from .errors import IMPORT_FIX, ConfigError, bounded, describe
from .imports import importable
from .module_settings import ModuleSettings
from .references import Resolver
from .targets import short_name
from .tree import (
    ARGS,
    CONTAINERS,
    EDITS,
    PARTIAL,
    RECURSIVE,
    SELF,
    TARGET,
    UNKNOWN,
    ListNode,
    Node,
    Place,
    Ready,
    calls_in,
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
        self._made: list[Any] = []  # since the last build: one result of each type, or all if settings are at stake
        self._settings = document.surroundings.settings
        self._in_force: Any = self  # the settings in force at the last call: so far, none that could be
        self._version = document.version
        self._order: list[Node] | None = None
        super().__init__(Resolver(document.root, self.visit, may_import=True))
        import_custom_modules(self.resolver)

    def refresh(self) -> None:
        """Catch up with assignments to the config, keeping the objects built so far."""
        if self._version != self.document.version:
            self._version, self._order = self.document.version, None
            self.resolver = Resolver(self.document.root, self.visit, may_import=True)
            self._results = {identity: known for identity, known in self._results.items() if is_call(known[0])}

    def build(self, place: Place) -> Any:
        earlier = ModuleSettings.in_force
        for call in self._calls_in_order(place) if self.document.has_positions else ():
            self.visit(call)
        result = self.visit(place)
        if self._settings:
            self._settings.note_built(self._made)
            self._settings.end_turn(earlier, place.value, has_built=True)
        self._made.clear()
        return result

    def _calls_in_order(self, part: Place) -> list[Place]:
        """The calls that building a part would make, unless their order is that of the keys anyway."""
        if self._order is None:
            from .call_order import building_order  # most configs write their calls in the order of the keys

            order = building_order(self.document.root)
            self._order = [] if same_items(order, list(calls_in(self.document.root))) else order
        places: dict[int, Place] = {}
        waiting = [self.resolver.follow(part)] if self._order else []
        while waiting:
            place = waiting.pop()
            if type(place.value) in CONTAINERS and places.setdefault(id(place.value), place) is place:
                waiting += reversed(list(place.children())) if self._builds_parts(place.value) else ()
        return [places[id(call)] for call in self._order if id(call) in places]

    def _builds_parts(self, value: Any) -> bool:
        if type(value) is not Node:
            return True
        return not (EDITS in value or value.get(RECURSIVE) is False or id(value.recipe or value) in self._scalars)

    def call(self, place: Place) -> Any:
        node = place.value
        recipe = node.recipe or node
        if id(recipe) in self._scalars:
            return self._scalars[id(recipe)][1]
        if ModuleSettings.in_force is not self._in_force:
            self._enforce()
        walker = Walker(self.resolver) if node.get(RECURSIVE) is False else self  # Hydra's way to pass recipes on
        result = make_call(place, walker.visit, _fail, self._targets)
        if ModuleSettings.in_force is not self._in_force:  # the call has loaded another config
            self._enforce()
        if type(result) not in self._other_types or self._in_force:
            if is_scalar(result):
                self._scalars[id(recipe)] = recipe, result
            else:
                self._other_types.add(type(result))
                self._made.append(result)
        return result

    def _enforce(self) -> None:
        if self._settings:
            self._settings.enforce()
        self._in_force = ModuleSettings.in_force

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
        result = self.build(place.holding(edited))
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
        return construction.build(construction.resolver.root)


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
