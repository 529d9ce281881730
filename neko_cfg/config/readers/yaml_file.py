"""YAML, built straight from the parser's events: it keeps lines, runs nothing, and cannot overflow a stack."""

from __future__ import annotations

import pathlib
import re
from typing import Any

import yaml

from .. import limits
from ..errors import ConfigError, set_twice, too_deep
from ..tree import CONTAINERS, ListNode, Node, Origin, Place, TupleNode, container, rebuilt, sequence
from .placeholders import VARIABLE, environment_reference, filled

TAG = "tag:yaml.org,2002:"
_SCALAR_TAGS = frozenset(TAG + name for name in ("null", "bool", "int", "float", "binary"))
_PATH_TAG = re.compile(TAG + r"python/object/apply:pathlib\.(_local\.)?(Posix|Windows)?Path")
EXPONENT = re.compile(r"[-+]?[0-9]+(_[0-9]+)*(\.[0-9_]*)?[eE][-+]?[0-9]+$")  # a float to OmegaConf, text to YAML 1.1
_MERGE = object()
_ALIASED_CHARACTERS = 10 * limits.TEXT_LENGTH


def read_yaml(text: str, file: str) -> Any:
    try:
        return _Reader(text, file).document()
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = mark.line + 1 if mark else text.encode()[: getattr(error, "position", 0)].count(b"\n") + 1
        if "nesting depth" in str(error):  # the parser may look ahead to its own limit
            raise too_deep(Origin(file, line)) from None
        written = "".join(text.split("\n")[line - 1 : line])
        fix = "check the indentation, and quote text that has ': ' or '#', or starts with a symbol."
        if "\t" in written:
            fix = "indent with spaces: YAML forbids tabs there."
        elif "\uff1a" in written:
            fix = "write the ASCII colon and a space after a key, not the full-width colon."
        problem = getattr(error, "problem", None) or getattr(error, "reason", error)
        raise ConfigError(f"this is not valid YAML: {problem}.", origin=Origin(file, line), fix=fix) from None


class _Reader:
    def __init__(self, text: str, file: str) -> None:
        self._loader = yaml.CSafeLoader(text)
        self._next: Any = self._loader.get_event
        self._origins = [Origin(file, line) for line in range(1, len(text.splitlines()) + 3)]
        self._anchors: dict[str, Any] = {}
        self._plain: dict[str, Any] = {}
        self._copied = self._characters = 0

    def document(self) -> Any:
        self._next()
        if type(self._next()) is yaml.StreamEndEvent:
            return None
        root = self._value(self._next(), 0)
        self._next()
        if type(after := self._next()) is not yaml.StreamEndEvent:
            raise self._error(after, "a second YAML document starts here.", "keep one a file; quote '---' to delete.")
        return root

    def _value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        if kind is yaml.ScalarEvent:
            value = self._scalar(event)
        elif kind is yaml.AliasEvent:
            if event.anchor not in self._anchors:
                problem = f"the anchor &{event.anchor} is not complete above this line."
                raise self._error(event, problem, "define it first, in this file; across files use ${key}.")
            return self._copy(Place(self._anchors[event.anchor]), event, depth)
        elif depth > limits.NESTING:
            raise too_deep(self._origins[event.start_mark.line])
        elif kind is yaml.MappingStartEvent:
            value = self._mapping(event, depth + 1)
        else:
            value = self._sequence(event, depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _scalar(self, event: Any) -> Any:
        text, tag = event.value, event.tag
        if tag is None and event.implicit[0]:
            if text not in self._plain:
                tag = (
                    TAG + "float"
                    if EXPONENT.fullmatch(text)
                    else self._loader.resolve(yaml.ScalarNode, text, (True, False))
                )
                self._plain[text] = _MERGE if text == "<<" else self._constructed(event, tag)
            return self._plain[text]
        if tag not in (None, "!", TAG + "str") and tag not in _SCALAR_TAGS:
            raise self._unknown_tag(event)
        return self._constructed(event, tag)

    def _constructed(self, event: Any, tag: str | None) -> Any:
        if tag not in _SCALAR_TAGS:
            return filled(event.value, self._origins[0].file)
        try:
            return self._loader.yaml_constructors[tag](self._loader, yaml.ScalarNode(tag, event.value))
        except (ValueError, LookupError):
            raise self._error(
                event, f"{event.value[:40]!r} is no valid {tag.removeprefix(TAG)}.", "quote it."
            ) from None

    def _mapping(self, start: Any, depth: int) -> Node | str:
        if start.tag not in (None, "!", TAG + "map"):
            raise self._unknown_tag(start)
        node: Node = container(Node, (), {})
        origins, merged = node.origins, []
        while type(event := self._next()) is not yaml.MappingEndEvent:
            key, origin = self._value(event, depth), self._origins[event.start_mark.line]
            value = self._value(self._next(), depth)
            if key is _MERGE:
                merged += value if type(value) is ListNode else [value]
            elif type(key) in (Node, ListNode):
                if (
                    (reference := _unquoted_placeholder(key))
                    and not node
                    and type(self._next()) is yaml.MappingEndEvent
                ):
                    return reference
                raise self._error(event, "a key cannot be a list or a dict.", "quote it; for {{_base_.x}} write ${x}.")
            elif key in node:
                raise set_twice(key, origin, origins[key])
            else:
                node[key], origins[key] = "<<" if value is _MERGE else value, origin
        if not all(type(other) is Node for other in merged):
            raise self._error(start, "<< merges only dicts.", "point it to the anchor of a dict.")
        for other in merged:
            node = container(Node, {**other, **node}, {**other.origins, **node.origins})
        return node

    def _sequence(self, start: Any, depth: int) -> Any:
        items = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            value = self._value(event, depth)
            items.append(("<<" if value is _MERGE else value, self._origins[event.start_mark.line]))
        if start.tag in (None, "!", TAG + "seq", TAG + "python/tuple"):
            return sequence(TupleNode if start.tag == TAG + "python/tuple" else ListNode, items)
        if _PATH_TAG.fullmatch(start.tag):
            return pathlib.Path(*(str(item) for item, _ in items))
        raise self._unknown_tag(start)

    def _copy(self, place: Place, alias: Any, depth: int) -> Any:
        value = place.value
        # Texts are not copied here, but whatever writes or compares the config goes through each of them.
        self._characters += sum(len(part) for part in (place.key, value) if type(part) in (str, bytes))
        self._characters += value.bit_length() // 3 if type(value) is int else 0
        self._copied += len(value) + 1 if type(value) in CONTAINERS else 0
        for count, limit, what in (
            (self._copied, limits.COPIED_VALUES, "values"),
            (self._characters, _ALIASED_CHARACTERS, "characters"),
        ):
            if count > limit:
                raise self._error(alias, f"aliases expand to more than {limit:,} {what}.", "use fewer of them.")
        if type(value) not in CONTAINERS:
            return value
        if depth > limits.NESTING:
            raise too_deep(self._origins[alias.start_mark.line])
        return rebuilt(place, lambda child: self._copy(child, alias, depth + 1))

    def _unknown_tag(self, event: Any) -> ConfigError:
        fix = "write a call as {_target_: module.name}, and an uncalled object as ${import:module.name}."
        return self._error(event, f"the tag {event.tag.replace(TAG, '!!')} is not supported.", fix)

    def _error(self, event: Any, problem: str, fix: str) -> ConfigError:
        return ConfigError(problem, origin=self._origins[event.start_mark.line], fix=fix)


def _unquoted_placeholder(key: Any) -> str | None:
    """To YAML, mmengine's `{{$NAME:default}}` is a dict whose key is a dict. Unquoted, its value has a type."""
    found = VARIABLE.fullmatch(str(next(iter(key)))) if type(key) is Node and list(key.values()) == [None] else None
    return found and f"${{oc.decode:{environment_reference(found)}}}"
