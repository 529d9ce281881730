"""What rewritten code calls. It decides by the object, never by its spelling."""

from __future__ import annotations

import contextlib
import functools
import operator
import re
import sys
from collections.abc import Iterator
from types import BuiltinMethodType, FunctionType, ModuleType
from typing import Any

from ..capture import ITERATORS, VIEWS
from ..errors import ConfigError
from ..text import has_reference
from ..tree import ARGS, PARTIAL, SCALARS, SELF, TARGET, ListNode, Node, Origin, container, is_constant
from .effects import Effect, leads_outside
from .frames import run_at
from .functions import ConfigFunction, disable_neko_cfg
from .literals import ATTRIBUTE, CALL, CONSTANT, NAME, SEQUENCE, Plan, known_value, tree_of
from .mutation import Mutation
from .plumbing import inherited_origins, plumb, runs_while_loading
from .session import Session, Waiting, running_session
from .sites import Site, Sites
from .sources import hidden_sources, makes_source, own_functions

_OWNABLE = frozenset({dict, list, tuple, *ITERATORS, *VIEWS})
_PLAIN = (dict, list, tuple)
_OPERATORS = dict(
    Add="add", Sub="sub", Mult="mul", Div="truediv", FloorDiv="floordiv", Mod="mod", Pow="pow", MatMult="matmul",
    LShift="lshift", RShift="rshift", BitOr="or", BitXor="xor", BitAnd="and",
)  # fmt: skip


class Interpreter:
    """Serves one file. `effects` are those of its load, if it is a config file; else they are the session's."""

    def __init__(self, sites: Sites, effects: list[Effect] | None = None) -> None:
        self._sites, self._effects = sites, effects

    def names(self) -> dict[str, Any]:
        """The names under which rewritten code finds these methods."""
        return {spelling: getattr(self, name) for spelling, name in _METHODS.items()}

    def call(self, index: int, target: Any, /, *arguments: Any, **keywords: Any) -> Any:
        """A call whose result is only stored."""
        return self._stored(running_session(), self._sites[index], target, arguments, keywords, _run_here)

    def run(self, index: int, target: Any, /, *arguments: Any, **keywords: Any) -> Any:
        """A call whose result is needed now."""
        return _needed(running_session(), self._sites[index], target, arguments, keywords)

    def attribute(self, index: int, receiver: Any, name: str) -> Any:
        return self._attribute(self._sites[index].origin, receiver, name)

    def literal(self, index: int, /, *names: Any) -> Any:
        """A stored expression that has a plan, given the values of its names."""
        session, literal = running_session(), self._sites.literals[index]
        plan = literal.plan
        # A dict or list must stay one while config code can still change it.
        is_call = plan[0] == CALL and known_value(plan[3], names) is not dict
        is_final = is_call or (literal.is_returned and not session.open_expansions)
        if is_final and not session.readiness.open_tries and literal.only_waits(names, _always_waits):
            tree = tree_of(plan, names)
            session.calls.append(tree)
            session.plain_tree = tree if not is_call and literal.is_plain(names) else None
            return Waiting(tree) if is_call else tree
        return self._follow(session, plan, names)

    def _follow(self, session: Session, plan: Plan, names: tuple[Any, ...]) -> Any:
        kind = plan[0]
        if kind == CONSTANT:
            return plan[1]
        if kind == NAME:
            return names[plan[1]]
        if kind == ATTRIBUTE:
            _, origin, receiver, name = plan
            receiver = self._follow(session, receiver, names)
            if type(receiver) is ModuleType and name in vars(receiver):
                return vars(receiver)[name]
            return run_at(origin, self._attribute, origin, receiver, name)
        if kind == CALL:
            _, origin, origins, callee, positional, constants, parts = plan
            target = self._follow(session, callee, names)
            arguments = tuple([self._follow(session, part, names) for part in positional[4]]) if positional else ()
            keywords = constants | {key: self._follow(session, part, names) for key, part in parts}
            site = Site(origin, origins, positional[2] if positional else {})
            return self._stored(session, site, target, arguments, keywords, run_at)
        if kind == SEQUENCE:
            made = plan[3]([self._follow(session, part, names) for part in plan[4]])
        else:
            made = {key: self._follow(session, part, names) for key, part in plan[3]}
        return session.own(made, dict(plan[2]), plan[1])

    def _stored(
        self, session: Session, site: Site, target: Any, arguments: tuple[Any, ...], keywords: dict[str, Any], run: Any
    ) -> Any:
        """`run` calls a function on behalf of the site's line."""
        if runs_while_loading(target):
            is_bare = target is dict and not arguments  # nothing can go wrong, so no frame need show the line
            return (_run_here if is_bare else run)(site.origin, plumb, session, site, target, arguments, keywords)
        may_run = not self._sites.calls_wait
        if target is next and may_run and arguments and type(arguments[0]) is not Waiting:  # it may have no end
            return run(site.origin, _needed, session, site, target, arguments, keywords)
        call, holds_objects = _new_call(session, site, target, arguments, keywords)
        if may_run:
            is_draw, is_change = session.order.is_due(call, holds_objects), session.note_call(call)
            if is_draw or is_change or (session.readiness.open_tries and not call.get(PARTIAL)):
                run(site.origin, session.force, call, False)
        return Waiting(call)

    def _attribute(self, origin: Origin, receiver: Any, name: str) -> Any:
        if type(receiver) is not Waiting:
            return getattr(receiver, name)
        session = running_session()
        fields = {TARGET: getattr, SELF: receiver.node, ARGS: container(ListNode, [name], {0: origin})}
        node = container(Node, fields, dict.fromkeys(fields, origin))
        session.order.note_reader(receiver.node, node)
        session.calls.append(node)
        session.has_changes |= bool(own_functions(receiver.node[TARGET]))  # the attribute may be a property
        if session.readiness.open_tries:
            session.force(node, may_change=False)
        return Waiting(node)

    @contextlib.contextmanager
    def trying(self) -> Iterator[None]:
        """Around the body of a `try`, whose calls must run while it can still catch what they raise."""
        session, step = running_session(), not self._sites.calls_wait
        session.readiness.open_tries += step
        try:
            yield
        finally:
            session.readiness.open_tries -= step

    def operate(self, index: int, name: str, left: Any, right: Any) -> Any:
        """`name` is that of the operator's syntax, such as `Add`, or `iAdd` for `+=`."""
        session, site = running_session(), self._sites[index]
        left, right = session.need(left, strict=False), session.need(right, strict=False)
        is_in_place, sign = name.startswith("i"), name.removeprefix("i")
        changes_outside = is_in_place and type(left) is not tuple and session.origins_of(left) is None
        if changes_outside and not is_constant(left):
            session.before_changing(left)
        if type(left) is str and sign == "Add" and type(right) is str:
            pass  # a reference may be joined into longer text
        elif type(left) is str and sign == "Mod" and "%" in left:
            only_joins = not re.search(r"%[^s%]", left)
            right = session.use(right, strict=not only_joins)
        elif changes_outside or not {type(left), type(right)} <= _OWNABLE | {int}:
            left, right = session.use(left), session.use(right)
        result = getattr(operator, f"__{'i' * is_in_place}{_OPERATORS[sign]}__")(left, right)
        if type(result) in _PLAIN and not changes_outside:
            session.own(result, inherited_origins(session, result, (left, right), site.origin))
        return result

    def made(self, index: int, value: Any) -> Any:
        """A container that config code wrote."""
        session, site = running_session(None), self._sites[index]
        if session is None:  # in a helper of an mmcv file, called after the load
            return value
        if type(value) is set:
            return set(session.use(list(value)))
        if type(value) in _OWNABLE:
            session.own(value, dict(site.keyed or site.positional), site.origin)
        return value

    def mutate(self, index: int, value: Any) -> Any:
        return Mutation(value, self._sites[index].origin)

    def report(self, index: int, start: Any) -> None:
        """A statement has run whose subject starts with that value."""
        if leads_outside(start):
            frame, (statement, guards) = sys._getframe(1), self._sites.spots[index]
            scope = frame.f_globals | frame.f_locals | {"__file__": frame.f_globals.get("__file__", self._sites.file)}
            effects = running_session().effects if self._effects is None else self._effects
            effects.append(Effect(statement, scope, guards))

    def need(self, value: Any) -> Any:
        return running_session().need(value)

    def use(self, value: Any) -> Any:
        return running_session().use(value)

    def members(self, value: Any) -> Any:
        """What `in` searches: of a dict, only the keys."""
        return value if type(value) is dict else running_session().use(value)

    def read(self, value: Any) -> Any:
        """A variable read by plain Python, which may run long after the load."""
        session = running_session(None)
        return value if session is None else session.use(value, strict=False)

    def closure(self, function: FunctionType) -> FunctionType:
        if session := running_session(None):
            session.closures.add(function)
        return function

    def enter(self, manager: Any) -> Any:
        if manager is disable_neko_cfg:
            raise ConfigError("this block cannot be recognised in time.", fix="write `with disable_neko_cfg:`.")
        return self._suppressing(manager) if type(manager) is contextlib.suppress else manager

    @contextlib.contextmanager
    def _suppressing(self, manager: Any) -> Iterator[None]:
        with manager, self.trying():
            yield

    def expands(self, function: FunctionType) -> ConfigFunction:
        return ConfigFunction(function)


_METHODS = {f"__neko_{name}__": name for name in vars(Interpreter) if not name.startswith("_")}


def _run_here(origin: Origin, function: Any, *arguments: Any) -> Any:
    return function(*arguments)


def _always_waits(target: Any) -> bool:
    """Whether a call of it waits and changes nothing, as long as it is handed no source."""
    if running_session().may_change(target):
        return False
    if type(target) is BuiltinMethodType and target.__module__ in ("builtins", "math"):
        return target is not next and not makes_source(target)
    if not (isinstance(target, type) or (type(target) is FunctionType and not target.__closure__)):
        return False
    return not (
        target is functools.partial or runs_while_loading(target) or makes_source(target) or hidden_sources(target)
    )


def _needed(session: Session, site: Site, target: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    target = session.callee(target)
    if runs_while_loading(target):
        result = plumb(session, site, target, arguments, keywords)
        return session.need(result, strict=False) if type(target) is ConfigFunction else result
    session.before_call(Node({TARGET: target, ARGS: ListNode(arguments)}, **keywords))
    if target is len:  # counting needs no item
        return len(*map(session.need, arguments), **keywords)
    if type(target) is BuiltinMethodType:
        session.readiness.require_value(target.__self__)
    return target(*session.use(arguments), **session.use(keywords))


def _new_call(
    session: Session, site: Site, target: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> tuple[Node, bool]:
    """The node of a call, and whether it holds anything but scalars and other calls."""
    skipped = 0
    if target is functools.partial and arguments:
        target, arguments, keywords[PARTIAL], skipped = arguments[0], arguments[1:], True, 1
    call, origins, holds_objects = Node(), site.keyed, not SCALARS.issuperset(map(type, arguments))
    if type(target) is type:
        call[TARGET] = target
    else:
        _set_target(session, call, target)
    if arguments:
        places = {index: site.positional.get(index + skipped, site.origin) for index in range(len(arguments))}
        call[ARGS] = container(ListNode, map(session.tree, arguments, places.values()), places)
        if type(arguments[0]) is Waiting and getattr(target, "__module__", None) in ("builtins", "copy"):
            session.order.note_reader(arguments[0].node, call)
    call.update(keywords)
    for key, item in keywords.items():
        if type(item) is Waiting:
            call[key] = item.node
        elif type(item) not in SCALARS:
            call[key], holds_objects = session.tree(item, origins.get(key, site.origin)), True
    if call.keys() != origins.keys():  # else the site's own table serves as it is
        origins = {key: origins.get(key, site.origin) for key in call}
    call.origins = origins
    return call, holds_objects


def _set_target(session: Session, call: Node, target: Any) -> None:
    """A method of what is itself waiting goes by name."""
    if type(target) is Waiting and target.node[TARGET] is getattr and SELF in target.node:
        call[TARGET], call[SELF] = "." + target.node[ARGS][0], target.node[SELF]
        session.order.note_reader(call[SELF], call)
    elif type(target) is BuiltinMethodType and has_reference(target.__self__):
        call[TARGET], call[SELF] = "." + target.__name__, target.__self__
    else:
        call[TARGET] = target.node if type(target) is Waiting else target
        if type(target) is FunctionType:
            session.closures.note_call(call)
