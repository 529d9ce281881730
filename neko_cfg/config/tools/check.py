"""Every problem that can be found without making a call, in one pass."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

from .. import limits
from ..calls import call_problems
from ..construction import import_custom_modules, refuse_stray_markers
from ..document import Document
from ..errors import CircleError, ConfigError, LimitError, NeedsBuilding, bounded, collector_paused
from ..overrides import deeper_homes
from ..references import Resolver
from ..secrets import Secrets
from ..signatures import parameters_of
from ..text import SIMPLE_REFERENCE, has_reference, with_braces
from ..tree import ARGS, RECURSIVE, TARGET, KeyPath, Node, Origin, Place, bare_value, format_path, is_call
from ..view import Config
from ..walker import Walker
from .annotations import contradicts, evaluated, wording
from .links import links_of


class Checker(Walker):
    def __init__(self, document: Document) -> None:
        super().__init__(Resolver(document.root, may_import=True))
        self._document = document
        self._found: dict[Any, ConfigError] = {}
        self._annotations: dict[int, tuple[Any, dict[str, Any]]] = {}
        with bounded(), collector_paused():
            try:
                import_custom_modules(self.resolver)
            except ConfigError as error:
                self._report(error)
            try:
                self.visit(self.resolver.root)
            except LimitError as error:
                self._report(error)

    @property
    def problems(self) -> list[ConfigError]:
        return list(self._found.values())

    def _report(self, error: ConfigError) -> None:
        # A mistake is met again in each copy of its call, and a circle from each of its members.
        if isinstance(error, CircleError):
            self._found.setdefault(error.members, error)
        else:
            self._found.setdefault((error.problem, error.origin and error.origin[:2], self._written(error.path)), error)

    def _written(self, path: KeyPath) -> KeyPath:
        """Where the value at a path is written, which is elsewhere if a reference copied it there."""
        copied_from = self.resolver.copied_from
        for length in range(len(path), 0, -1):
            if path[:length] in copied_from:
                return self._written((*copied_from[path[:length]], *path[length:]))
        return path

    def visit(self, written: Place) -> Any:
        try:
            if has_reference(written.value):  # resolving would stop at the first one that needs a call's result
                for path in SIMPLE_REFERENCE.findall(with_braces(written.value.replace("\\$", ""))):
                    with contextlib.suppress(NeedsBuilding):
                        self.resolver.referent(written, path)
            return super().visit(written)
        except LimitError:
            raise
        except ConfigError as error:
            self._report(error)
            return _UNKNOWN

    def mapping(self, place: Place) -> Any:
        fields = self.fields(place)
        refuse_stray_markers(place)
        return fields

    def call(self, place: Place) -> Any:
        fields = (Walker(self.resolver) if place.value.get(RECURSIVE) is False else self).fields(place)
        if fields[TARGET] is not _UNKNOWN:
            target = self.resolver.target_of(place.child(TARGET))
            for problem in (*call_problems(place, target), *self._contradictions(place, target)):
                self._report(self._with_deeper_home(problem, place))
        return _UNKNOWN

    def _contradictions(self, place: Place, target: Any) -> Iterator[ConfigError]:
        parameters = parameters_of(target)
        if not parameters.annotations:
            return
        if id(target) not in self._annotations:
            self._annotations[id(target)] = target, {k: evaluated(v, target) for k, v in parameters.annotations.items()}
        arguments = {child.key: child for child in place.children()}
        arguments |= zip(
            self.resolver.positional_names(place), arguments[ARGS].children() if ARGS in arguments else (), strict=False
        )
        for name, annotation in self._annotations[id(target)][1].items():
            found = self._followed(arguments[name]) if name in arguments else None
            if found is None or is_call(found.value):
                continue
            value = bare_value(found.value)
            if contradicts(value, annotation) and not (value is None and name in parameters.none_by_default):
                problem = f"{name} must be {wording(annotation)}, not {self.shown(arguments[name])}."
                yield ConfigError.at(arguments[name], problem, "change the value, or the annotation if that is wrong.")

    def _with_deeper_home(self, error: ConfigError, call: Place) -> ConfigError:
        if "takes no argument" not in error.problem or "left over" in error.problem:
            return error
        homes = [format_path(path) for path in self.homes_below(call.child(error.path[-1]))]
        fix = f"did you mean {' or '.join(homes[:3])}?"
        return ConfigError(error.problem, path=error.path, origin=error.origin, fix=fix) if homes else error

    def _followed(self, place: Place) -> Place | None:
        try:
            return self.resolver.follow(place)
        except (ConfigError, NeedsBuilding):
            return None

    # For checks that know what a section is for

    def find(self, path: KeyPath) -> Place | None:
        """What stands at a path, if it is there and resolves."""
        try:
            return self._followed(self.resolver.locate(path))
        except (ConfigError, NeedsBuilding):
            return None

    def target_at(self, path: KeyPath) -> Any:
        """What the call at a path would call, if that can be found."""
        place = self.find(path)
        try:
            return self.resolver.target_of(place.child(TARGET)) if place and is_call(place.value) else None
        except (ConfigError, NeedsBuilding):
            return None

    def is_set(self, path: KeyPath) -> bool:
        """Whether a key has a value other than None. One that cannot be read is reported elsewhere."""
        parent = self.find(path[:-1])
        if parent is None:
            return self.is_set(path[:-1])
        if type(parent.value) is not Node or path[-1] not in parent.value:
            return False
        found = self.find(path)
        return found is None or found.value is not None

    def is_used(self, place: Place) -> bool:
        return place.path in self._used or (type(place.value) is Node and place.value.shared)

    @functools.cached_property
    def _used(self) -> set[KeyPath]:
        paths = (path for named in links_of(self._document.root).values() for path in named)
        return {path[:length] for path in paths for length in range(1, len(path) + 1)}

    def homes_below(self, place: Place) -> list[KeyPath]:
        """Where a key that is out of place would fit, further down."""
        if len(self._found) > limits.SUGGESTIONS:
            return []
        homes = deeper_homes(place.parent or place, (place.key,), self.resolver)
        return [home for home in homes if home[: len(place.path)] != place.path]

    def missing(self, path: KeyPath, problem: str, fix: str) -> ConfigError:
        places = (self.find(path[:length]) for length in range(len(path), 0, -1))
        file = next((Origin(file, 1) for file in self._document.files), None)
        origin = next((place.origin for place in places if place), file)
        return ConfigError(f"is not set, and {problem}", path=path, origin=origin, fix=fix)

    def shown(self, place: Place) -> str:
        """As written, so that the value of an environment variable stays out of messages."""
        return self._secrets.redact(repr(place.value))[:60]

    @functools.cached_property
    def _secrets(self) -> Secrets:
        return Secrets(Config(self._document))


_UNKNOWN = object()
