"""A merged config as the Python that a person would write."""

from __future__ import annotations

import contextlib
import functools
import inspect
import keyword
import re
import sys
from collections import Counter
from typing import Any, NamedTuple

from ..call_order import needing_variables
from ..construction import CUSTOM_IMPORTS
from ..errors import bounded, collector_paused
from ..imports import project_root
from ..python.order import involves_source
from ..python.plumbing import runs_while_loading
from ..python.session import Session
from ..python.sites import with_calls_waiting
from ..secrets import Secrets
from ..targets import REGISTRATIONS, is_method_name
from ..text import with_braces
from ..tree import ARGS, CONTAINERS, PARTIAL, SELF, TARGET, ListNode, Node, Place, calls_in, is_call, walk
from .python_module import PythonModule
from .repeating import repeat_effects, repeat_settings
from .source_code import ALTERED_SECRET, Unwritable
from .writing import refusal, standalone, thawed

_WIDTH = 110
_RESOLVER_NAME = re.compile(r"\$\{\s*([\w.]+)\s*:")


class _Group(NamedTuple):
    """Bracketed items: on one line if they fit, else one to a line."""

    opening: str
    items: list[list[Any]]
    closing: str


def to_python(config: Any) -> str:
    """Source that loads to an equal config. What has no written form is refused, by key."""
    with bounded(), collector_paused():
        return _Writer(standalone(config), Secrets(config)).text(config)


class _Writer:
    def __init__(self, root: Place, secrets: Secrets) -> None:
        self._root, self._module, self._secrets = root, PythonModule(secrets), secrets
        self._uses = Counter(id(place.value) for place in walk(root) if type(place.value) in CONTAINERS and place.value)
        self._shared: dict[int, str] = {}
        self._statements: list[list[Any]] = []

    def text(self, config: Any) -> str:
        settings = repeat_effects(config, self._module)
        self._assign_early_calls()
        self._statements.append(["return ", *self._value(self._root)])
        repeat_settings(settings, config, self._module)
        body = "".join(
            f"    {_laid_out(statement, 1, broken=statement[0] == 'return ')}\n" for statement in self._statements
        )
        text = f"{self._module.text().rstrip()}\n\n\ndef make_cfg():\n{body}".lstrip("\n")
        return with_calls_waiting(text) if _might_not_wait(self._root.value) else text

    def _assign_early_calls(self) -> None:
        """Calls are built in the order in which they are written, so some must be written above their keys."""
        calls = needing_variables(self._root.value, lambda value: self._uses[id(value)] > 1)
        first_places = {id(place.value): place for place in reversed(list(walk(self._root)))} if calls else {}
        for call in calls:
            self._uses[id(call)] += 1
            self._value(first_places[id(call)])

    def _value(self, written: Place) -> list[Any]:
        """The pieces of an expression: texts and groups."""
        try:
            place = thawed(written)
            value = place.value
            if type(value) not in CONTAINERS:
                return [self._leaf(place)]
            if id(value) not in self._shared:
                pieces = self._container(place)
                if self._uses[id(value)] < 2:
                    return pieces
                self._shared[id(value)] = self._module.fresh_name(place.key)
                self._statements.append([f"{self._shared[id(value)]} = ", *pieces])
            return [self._shared[id(value)]]
        except Unwritable as reason:
            raise refusal(written, reason, "Python") from None

    def _leaf(self, place: Place) -> str:
        if type(place.value) is str:
            self._keep_reachable(place)
            if self._secrets.is_disguised_in(place.value):
                raise Unwritable(ALTERED_SECRET)
            return repr(place.value)
        text = self._module.expression(place.value)
        if text.startswith(("(lambda ", "(lambda:")):
            return text if place.key == TARGET else text[1:-1]
        # Inside make_cfg a call would wait, so an object that one makes is made above it.
        is_made = not text.startswith(("b'", 'b"')) and "(" in text
        return self._module.variable(place.value, place.key) if is_made else text

    def _keep_reachable(self, place: Place) -> None:
        """A name that the original files made known, by importing or registering, must be known here too."""
        module, text = self._module, place.value
        if place.key == TARGET or text.startswith(("${import:", "${lazy_import:")) or place.path[0] == CUSTOM_IMPORTS:
            name = text.removeprefix("${import:").removeprefix("${lazy_import:").rstrip("}")
            module.roots |= {root for root in [project_root(name, place.origin and place.origin.file)] if root}
        for lookup in REGISTRATIONS if place.key in (TARGET, "type") else ():
            for register, *arguments in lookup(text):
                line = f"{module.expression(register)}({', '.join(map(module.expression, arguments))}, force=True)"
                if line not in module.definitions:
                    module.definitions.append(line)
        for name in _RESOLVER_NAME.findall(with_braces(text)) if "$" in text and "omegaconf" in sys.modules else ():
            with contextlib.suppress(KeyError, AttributeError):
                wrapper = sys.modules["omegaconf"].basecontainer.BaseContainer._resolvers[name]
                home = inspect.getclosurevars(wrapper).nonlocals["resolver"].__module__
                if not home.startswith(("omegaconf", "neko_cfg", "__main__", "builtins")):
                    module.imported(home)

    def _container(self, place: Place) -> list[Any]:
        value = place.value
        if type(value) is not Node:
            items = [self._value(child) for child in place.children()]
            return [
                _Group("[", items, "]")
                if type(value) is ListNode
                else _Group("(", items, ",)" if len(value) == 1 else ")")
            ]
        if is_call(value) and (call := self._call(place)):
            return call
        if all(map(self._is_keyword, value)):
            return [_Group("dict(", self._keywords(list(place.children())), ")")]
        return [self._display(list(place.children()))]

    def _call(self, place: Place) -> list[Any] | None:
        """The call as a call, if the rewrite would turn that back into this very node."""
        node, target = place.value, place.value[TARGET]
        rest = [child for child in place.children() if child.key not in (TARGET, ARGS, SELF)]
        if ARGS in node and not (type(node[ARGS]) is ListNode and node[ARGS] and self._uses[id(node[ARGS])] < 2):
            return None
        if not all(type(child.key) is str for child in rest):
            return None
        if SELF in node:
            name: Any = (
                target[1:] if is_method_name(target) else node[ARGS][0] if target is getattr and ARGS in node else None
            )
            is_attribute = target is getattr and not rest and len(node.get(ARGS, ())) == 1
            if not (
                is_call(node[SELF]) and _is_name(name) and name[:2] != "__" and (is_attribute or target is not getattr)
            ):
                return None
            callee = [*self._value(place.child(SELF)), f".{name}"]
            if is_attribute:
                return callee
        elif SELF not in target if is_call(target) else _is_deferred(target):
            callee = self._value(place.child(TARGET))
        else:
            return None
        arguments = [self._value(child) for child in place.child(ARGS).children()] if ARGS in node else []
        if node.get(PARTIAL) is True and SELF not in node:
            rest = [child for child in rest if child.key != PARTIAL]
            callee, arguments = [self._module.expression(functools.partial)], [callee, *arguments]
        return [*callee, _Group("(", arguments + self._keywords(rest), ")")]

    def _is_keyword(self, key: Any) -> bool:
        return _is_name(key) and len(self._secrets.pieces(key)) == 1

    def _keywords(self, children: list[Place]) -> list[list[Any]]:
        if all(self._is_keyword(child.key) for child in children):
            return [[f"{child.key}=", *self._value(child)] for child in children]
        return [["**", self._display(children)]]

    def _display(self, children: list[Place]) -> _Group:
        return _Group(
            "{", [[f"{self._module.expression(child.key)}: ", *self._value(child)] for child in children], "}"
        )


def _might_not_wait(root: Any) -> bool:
    """Whether loading the written form could run a call, to keep an order that the tree no longer has."""
    calls, session = list(calls_in(root)), Session()
    session.calls.append(root)
    may_change = any(session.may_change(call[TARGET]) for call in calls)
    return any(map(involves_source, calls)) or (may_change and session.state.is_shared())


def _is_deferred(target: Any) -> bool:
    special = (functools.partial, super, locals, globals, vars, eval, exec)
    return callable(target) and not runs_while_loading(target) and target not in special


def _is_name(key: Any) -> bool:
    # Python would normalise some letters outside ASCII.
    return (
        type(key) is str and key.isidentifier() and key.isascii() and not keyword.iskeyword(key) and key != "__debug__"
    )


def _flat(pieces: list[Any], room: int) -> str | None:
    """The pieces on one line, if that takes no more than `room`."""
    text = ""
    for piece in pieces:
        if isinstance(piece, _Group):
            items = [part for item in piece.items[: max(room, 0)] for part in (", ", *item)][1:]
            piece = _flat([piece.opening, *items, piece.closing], room - len(text))
        if piece is None or len(text := text + piece) > room:
            return None
    return text


def _laid_out(pieces: list[Any], depth: int, broken: bool = False) -> str:
    if not broken and (line := _flat(pieces, _WIDTH - 4 * depth)):
        return line
    text, indent = "", "    " * depth
    for piece in pieces:
        if not isinstance(piece, _Group):
            text += piece
        elif piece is not pieces[-1] and (line := _flat([piece], 40)):
            text += line
        else:
            items = "".join(f"{indent}    {_laid_out(item, depth + 1)},\n" for item in piece.items)
            text += f"{piece.opening}\n{items}{indent}{piece.closing[-1]}" if items else piece.opening + piece.closing
    return text
