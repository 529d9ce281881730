"""Following references, lazily: only what is read or built has to resolve."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterable
from typing import Any

from . import limits
from .budget import Budget
from .copies import Copier
from .errors import CircleError, ConfigError, LimitError, MissingKeyError, NeedsBuilding, suggest
from .merge import Merger
from .signatures import parameters_of
from .targets import find_target, is_method_name
from .text import SIMPLE_REFERENCE, has_reference, is_special, shared_path, unescape, with_braces
from .tree import (
    ARGS,
    CONTAINERS,
    COPY,
    EDITS,
    REQUIRED,
    SCALARS,
    SEQUENCES,
    TARGET,
    KeyPath,
    Node,
    Place,
    Ready,
    bare_value,
    format_path,
    is_call,
    is_scalar,
    parse_path,
    walk,
)

_LAZY_IMPORT = r"\$\{lazy_import:([\w.]+)\}"  # a dotted name when read, and the object when built


def _computed_target(*arguments: Any, **keywords: Any) -> None:
    """Stands for a target that only building can name. It takes any arguments."""


class Resolver:
    """Turns the place where a value is written into the place of what it stands for."""

    def __init__(
        self, root: Any, build: Callable[[Place], Any] | None = None, may_import: bool = False, may_run: bool = True
    ) -> None:
        self.root = Place(root)
        self.on_reference: Callable[[Place, Place], None] | None = None  # told of each user, and what it names
        self.may_run = may_run  # whether resolvers that run code or read the environment may be asked
        self.may_build = build is not None
        self._build = build
        self._may_import = may_import
        self._resolved: dict[KeyPath, Place] = {}
        self._constants: dict[str, Any] = {}  # references that mean the same scalar wherever they stand
        self._in_progress: dict[KeyPath, Place] = {}
        self._homes: dict[int, Place] = {}  # by the id of each shared call, its first use
        self._failed: dict[KeyPath, ConfigError] = {}
        self.budget = Budget()
        self.copied_from: dict[KeyPath, KeyPath] = {}
        self.grammar: Any = None  # made for the first text that needs it, since OmegaConf is slow to import

    def follow(self, place: Place) -> Place:
        """A place that holds a container, a `Ready` or a plain value."""
        value = place.value
        if type(value) is Node:
            if value.shared:
                place = self._home(place)
            if EDITS not in value:
                return place
        elif type(value) is not str or not is_special(value):
            return place
        elif value in self._constants:
            return place.holding(self._constants[value])
        path = place.path
        if path not in self._resolved:
            self._refuse_to_start(place, path)
            self._in_progress[path] = place
            try:
                self._resolved[path] = self._edited(place) if type(value) is Node else self._interpreted(place)
            except ConfigError as error:
                if self._build is None and not isinstance(error, LimitError):  # else another try may fare better
                    self._failed[path] = error
                raise
            finally:
                del self._in_progress[path]
        return self._resolved[path]

    def _refuse_to_start(self, place: Place, path: KeyPath) -> None:
        """If it has failed before, waits for itself, or ends too long a chain."""
        if path in self._failed:
            raise self._failed[path].with_traceback(None)
        if path in self._in_progress:
            raise circular(list(self._in_progress.values())[list(self._in_progress).index(path) :])
        if len(self._in_progress) > limits.REFERENCE_DEPTH:
            problem = f"more than {limits.REFERENCE_DEPTH} references lead one to another."
            raise LimitError.at(place, problem, "refer to the last key directly.")

    def locate(self, steps: Iterable[Any], start: Place | None = None) -> Place:
        """The place that `steps` lead to. References on the way are followed; the last one is not."""
        place = start or self.root
        for step in steps:
            place = self.step(self.follow(place), step)
        return place

    def step(self, place: Place, step: Any) -> Place:
        value = place.value
        index = int(step) if type(step) is str and step.removeprefix("-").isdecimal() and len(step) < 20 else step
        if type(value) is Node:
            for key in (step, index):
                if key in value:
                    return place.child(key)
            names = self.positional_names(place)
            if step in names:
                return place.child(ARGS).child(names.index(step))
            problem = f"has no key {step!r}"
            fix = suggest(step, [*value, *names]) if self.budget.may_search(value) else ""
        elif type(value) in SEQUENCES:
            if type(index) is int and -len(value) <= index < len(value):
                return place.child(index % len(value))
            problem, fix = f"is a list of {len(value)} items, with no index {step!r}", "count from 0."
        else:
            shown = type(bare_value(value)).__name__
            problem, fix = f"is a finished {shown}, so it has no key {step!r}", "use the value whole."
        raise MissingKeyError(f"{format_path(place.path) or 'the config'} {problem}.", origin=place.origin, fix=fix)

    def positional_names(self, place: Place) -> tuple[str, ...]:
        call = place.value
        if TARGET not in call or type(call.get(ARGS)) not in SEQUENCES:
            return ()
        return parameters_of(self.target_of(place.child(TARGET))).positional[: len(call[ARGS])]

    def target_of(self, place: Place) -> Any:
        """The target written at `place`, as far as it can be known without building."""
        try:
            target = self.follow(place).value
        except NeedsBuilding:
            return _computed_target
        target = bare_value(target)
        if type(target) is str and self._may_import and not is_method_name(target):
            return find_target(target, place)
        return target

    def referent(self, place: Place, path: str) -> Place:
        """The place that the reference to `path`, written at `place`, points to."""
        rest = path.lstrip(".")
        steps, dots, above = parse_path(rest), len(path) - len(rest), list(place.lineage())
        if steps is None:
            raise ConfigError.at(place, f"{path!r} is not a key path.", "write it like ${train.epochs} or ${.sibling}.")
        if dots >= len(above):
            raise ConfigError.at(place, f"the reference to {path!r} climbs above the root.", "remove a dot.")
        try:
            found = self.locate(steps, above[dots] if dots else None)
        except MissingKeyError as error:
            fix = error.fix
            is_sibling = type(above[1].value) is Node and steps[0] in above[1].value and steps[0] != place.key
            if not dots and is_sibling and steps[0] not in self.root.value:
                fix = f"for the sibling, start with a dot: ${{.{path}}}."
            raise ConfigError.at(place, f"refers to {path!r}, but {error.problem}", fix) from None
        if self.on_reference:
            self.on_reference(place, found)
        return found

    def operand(self, place: Place, path: str) -> Any:
        """The plain value of a reference that is part of a text or a resolver's argument."""
        return self._plain(self.referent(place, path), place, ())

    def built(self, call: Place) -> Any:
        if self._build is None:
            raise NeedsBuilding
        return self._build(call)

    def secret(self, place: Place, path: str) -> Any:
        """What an override has given again for the key `path`. Only building insists on it."""
        with contextlib.suppress(MissingKeyError):
            found = self.locate(parse_path(path) or (path,))
            if not (type(found.value) is str and "${secret:" in found.value):
                return self.operand(place, path)
        if self._build is None:
            raise NeedsBuilding
        problem = f"needs the secret {path}, which was given on the command line and is not stored."
        raise ConfigError.at(place, problem, f"give it again: {path}=VALUE")

    def _plain(self, written: Place, user: Place, inside: tuple[Place, ...]) -> Any:
        """`user` is where the reference stands, and `inside` the containers that are being read for it."""
        found = self.follow(written)
        value = found.value
        if is_call(value):
            value = self.built(found)
            if not is_scalar(value):
                problem = f"{format_path(found.path)} gives a {type(value).__name__}, not a number or text."
                raise ConfigError.at(user, problem, "refer to one of its arguments instead.")
        elif type(value) in CONTAINERS:
            if any(outer.value is value for outer in inside):
                raise circular([*inside])
            self.budget.spend_values(len(value), user)
            items = [self._plain(child, user, (*inside, found)) for child in found.children()]
            return dict(zip(value, items, strict=True)) if type(value) is Node else items
        value = bare_value(value)
        self.budget.spend_text(value, user)
        return value

    def _interpreted(self, place: Place) -> Place:
        """What a text that is not plain stands for."""
        if place.value == REQUIRED:
            fix = f"set it in a child config, or on the command line: {format_path(place.path)}=VALUE"
            raise ConfigError.at(place, "needs a value, but is still '???'.", fix)
        if not has_reference(place.value):
            return place.holding(Ready(unescape(place.value)))
        text = with_braces(place.value)
        if text.startswith("${lazy_import:") and (name := re.fullmatch(_LAZY_IMPORT, text)):
            return place.holding(Ready(find_target(name[1], place) if self._may_import else name[1]))
        if whole := SIMPLE_REFERENCE.fullmatch(text):
            found = self.copy(self.referent(place, whole[1]), place)
            if whole[1][0] != "." and type(found.value) in SCALARS:
                self._constants[place.value] = found.value
            return found
        if (path := shared_path(text)) is not None and "$" not in path:
            return self.follow(self.referent(place, path))
        return self._joined(text, place)

    def _joined(self, text: str, place: Place) -> Place:
        """A text with references in it. Only one that is more than key paths needs OmegaConf's grammar."""
        self.budget.spend_text(text, place)
        pieces = SIMPLE_REFERENCE.split(text)
        if any("${" in piece or piece.endswith("\\") for piece in pieces[::2]):
            from .grammar import Grammar

            self.grammar = self.grammar or Grammar(self)
            return self.grammar.interpret(text, place)
        pieces[1::2] = [str(self.operand(place, path)) for path in pieces[1::2]]
        return place.holding(Ready("".join(pieces)))

    def _edited(self, place: Place) -> Place:
        """A node with the edits made that the merger had to postpone."""
        node = place.value
        if COPY in node:
            # The reference reads as if it stood at this key, where its author put it.
            start = self._interpreted(place.holding(node[COPY]))
            value, source = self._duplicate(start, place, for_edits=True), start.source
        else:
            value, source = self._duplicate(place, place, for_edits=True), None
            del value[EDITS]
        for edit in node[EDITS]:
            value = Merger(self._named_target).merge(value, place.holding(edit))
        return place.holding(value, source)

    def _named_target(self, place: Place) -> Any:
        is_importable = self._may_import and type(place.value) is str and not is_method_name(place.value)
        return find_target(place.value, place) if is_importable else place.value

    def copy(self, written: Place, destination: Place) -> Place:
        """What a plain reference gives: the value, with new calls from the same recipes."""
        found = self.follow(written)
        if type(found.value) in SCALARS:  # followed already, so a text here is plain
            return destination.holding(found.value)
        if type(found.value) not in CONTAINERS:
            return destination.holding(self._duplicate(found, destination))
        self.copied_from[destination.path] = found.path
        source = found.value if found.source is None else found.source
        for outer in destination.lineage():
            if outer.value is found.value or outer.source is source:
                raise circular([destination, outer])
        return destination.holding(self._duplicate(found, destination), source)

    def _duplicate(self, top: Place, destination: Place, for_edits: bool = False) -> Any:
        return Copier(top, destination, self.budget, for_edits).copy(top)

    def _home(self, place: Place) -> Place:
        """The first use of a shared call. Its relative references are read from there, whoever asks."""
        if not self._homes:
            for found in walk(self.root):
                if is_call(found.value) and EDITS not in found.path:
                    self._homes.setdefault(id(found.value), found)
        return self._homes.setdefault(id(place.value), place)


def circular(chain: list[Place]) -> ConfigError:
    names = " -> ".join(format_path(place.path) or "the whole config" for place in [*chain, chain[0]])
    related = [("and at", place.origin) for place in chain[1:6]]
    error = CircleError.at(chain[0], f"references form a circle: {names}.", "give one of them a value.", related)
    error.members = frozenset(place.path for place in chain)
    return error
