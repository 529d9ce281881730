"""`key.path=value` from the command line, as one more child."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from . import limits
from .capture import Capture
from .document import Document
from .errors import ConfigError, MissingKeyError, NeedsBuilding, nearest, suggest, too_deep
from .merge_mistakes import already_built
from .references import Resolver
from .secrets import is_secret_name, override_secrets, redact
from .signatures import accepted_keywords, parameters_of
from .text import has_reference, is_key_reference, is_special, shared_path
from .tree import (
    APPEND,
    DELETE,
    MARKERS,
    PREPEND,
    REQUIRED,
    SEQUENCES,
    TARGET,
    KeyPath,
    Node,
    Origin,
    Place,
    Ready,
    format_path,
    is_call,
    is_text,
    nested,
    parse_path,
    walk,
)
from .values import parse_value


class Override:
    """One override, taken apart. `@file` has no key and no steps."""

    def __init__(self, written: str) -> None:
        self._shown, self._secrets = redact(written, overrides=[written]), override_secrets([written])
        self.origin = Origin(f"override {self._shown!r}")
        key, equals, self.text = ("", "=", written) if written[:1] == "@" else written.partition("=")
        self.sign = key[:1] if key[:1] in ("+", "~") else ""
        self.key = key.removeprefix("++" if key[:2] == "++" else self.sign).strip()  # "++" is Hydra's spelling
        self.has_value = bool(equals)
        self.is_on_top = written[:1] == "@"
        self.steps: KeyPath = parse_path(self.key) or ()
        is_secret = any(map(is_secret_name, self.steps[-1:]))  # a password may start with "@"
        self.file = self.text[1:] if self.text[:1] == "@" and not is_secret else None
        if not (self.steps or self.is_on_top) or not (equals or self.sign == "~"):
            raise self._malformed()
        if len(self.steps) > limits.NESTING or sum(map(self.text.count, "[({")) > limits.NESTING * 100:
            raise too_deep(self.origin)

    def _malformed(self) -> ConfigError:
        fix = "write key.path=value, +key=value to add a key, ~key to delete one, or @file to add a file."
        return ConfigError(f"{self._shown!r} is not an override.", origin=self.origin, fix=fix)

    @property
    def name(self) -> str | None:
        """The value, if at a group it would name a choice: it is no None, list, dict, marker or reference."""
        value = parse_value(self.text)
        if value is None or type(value) in (list, tuple, dict):
            return None
        name = value if type(value) is str else self.text
        return None if is_special(name) else name

    def destination(self, document: Document) -> tuple[KeyPath, Any]:
        """The exact keys that the override means, and the value now there."""
        return _destination(Resolver(document.root), self.steps, self.origin, may_add=self.sign == "+")

    def apply(self, document: Document) -> None:
        """Set or delete the value. Choices and files are taken earlier, while the files are merged."""
        if self.sign == "~" and self.has_value:
            raise self._malformed()
        path, current = self.destination(document)
        if type(current) is Node and any(group.path == path for group in document.groups) and self.name:
            problem = f"{format_path(path)} is a group whose file is already loaded."
            fix = f"choose when the config's file is loaded, as {format_path(path)}=NAME, or give a file with =@FILE."
            raise ConfigError(problem, origin=self.origin, fix=fix)
        text = self.text
        if self.sign == "~":
            value: Any = DELETE
        elif is_plain_text(current):
            literal = parse_value(text) if text in ("None", "null") or text[:1] in ("'", '"') else text
            value = literal if literal is None or type(literal) is str else text
        else:
            value = parse_value(text)
        document.apply(nested(path, Capture().tree(value, self.origin), self.origin))

    def refuse_broken_secret(self, document: Document) -> None:
        """A password may have `${` in it by chance, and the usual message for a broken reference would show it."""
        suspects, resolver = set(filter(has_reference, self._secrets)), Resolver(document.root, may_run=False)
        for place in walk(resolver.root) if suspects else ():
            try:
                if type(place.value) is str and place.value in suspects:
                    resolver.follow(place)
            except NeedsBuilding:
                pass
            except ConfigError:
                problem = "this secret has ${ or $< in it, which starts a reference, and that does not resolve."
                raise ConfigError.at(place, problem, "to mean those characters, put a backslash before them.") from None


def is_plain_text(value: Any) -> bool:
    return type(value) is str and value != REQUIRED and (value.startswith("${secret:") or not has_reference(value))


def _destination(resolver: Resolver, steps: KeyPath, origin: Origin, may_add: bool) -> tuple[KeyPath, Any]:
    """The exact keys that `steps` mean, and the value now there."""
    written = resolver.root
    path: KeyPath = ()
    for index, step in enumerate(steps):
        if is_text(written.value, REQUIRED):
            return (*path, *steps[index:]), None
        is_computed = type(written.value) is str and not (is_key_reference(written.value) or shared_path(written.value))
        place = written if is_computed else resolver.follow(written)
        try:
            written = resolver.step(place, step)
        except MissingKeyError as error:
            rest, value = steps[index:], place.value
            if type(value) is Ready and value.origin:
                raise already_built(Place(None, Place(nested((step,), None, origin)), step), value) from None
            extends = type(value) in SEQUENCES and rest in ((APPEND,), (PREPEND,))
            if extends or (may_add and (type(value) is Node or value is None)) or _may_take(place, rest, resolver):
                is_numbered = type(value) is Node and step.isdecimal() and {type(key) for key in value} == {int}
                return (*path, int(step) if is_numbered else step, *rest[1:]), None
            raise _unknown_key(error, place, steps, index, origin, resolver) from None
        # A positional argument keeps its name, so that the merger can also delete it.
        path += (written.key if written.parent is place else step,)
    return path, written.value


def _may_take(place: Place, rest: KeyPath, resolver: Resolver) -> bool:
    if not is_call(place.value):
        return rest == (TARGET,) and type(place.value) is Node
    target = resolver.target_of(place.child(TARGET))
    if type(target) is str:  # not imported yet: checking or building decides
        return len(rest) == 1 or "_args_" in place.value
    accepted = accepted_keywords(target)
    return len(rest) == 1 and (accepted is None or rest[0] in accepted or rest[0] in MARKERS)


def _unknown_key(
    error: ConfigError, place: Place, steps: KeyPath, index: int, origin: Origin, resolver: Resolver
) -> ConfigError:
    fix = error.fix
    if type(place.value) is Node:
        names = [*place.value, *((is_call(place.value) and accepted_keywords(place.value[TARGET])) or ())]
        deeper = [format_path(path) for path in deeper_homes(place, steps[index:], resolver)]
        if deeper and not nearest(steps[index], names, cutoff=0.8):
            fix = f"did you mean {' or '.join(deeper[:3])}?"
        else:
            fix = suggest(steps[index], names)
        if not origin.file.startswith("override '~"):
            fix = f"{fix} To add a new key, write +{format_path(steps)}=...".strip()
        if any(map(is_secret_name, nearest(steps[index], names))):  # then the value is likely that secret
            origin = Origin(f"override '{format_path(steps)}=...'")
    return ConfigError(error.problem, origin=origin, fix=fix)


def deeper_homes(place: Place, steps: KeyPath, resolver: Resolver) -> Iterator[KeyPath]:
    """Paths below `place` where `steps` would fit: for a setting aimed too high."""
    for inner in walk(place):
        if inner is place or type(inner.value) is not Node:
            continue
        target = None
        with contextlib.suppress(ConfigError, NeedsBuilding):
            target = resolver.target_of(inner.child(TARGET)) if TARGET in inner.value and len(steps) == 1 else None
        if steps[0] in inner.value or steps[0] in parameters_of(target).keywords:
            yield (*inner.path, *steps)
