"""One run of a config function, and building on the spot what it turns out to need."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable
from contextvars import ContextVar
from types import BuiltinMethodType, FunctionType, ModuleType
from typing import TYPE_CHECKING, Any, NoReturn

from ..calls import make_call
from ..capture import ITERATORS, NODE_TYPE, VIEWS, Capture, Deferred, same_items
from ..text import unescape
from ..tree import (
    CONTAINERS,
    PLAIN_TYPE,
    SCALARS,
    SELF,
    TARGET,
    Node,
    Origin,
    Place,
    Ready,
    entries,
    is_call,
    is_constant,
)
from .closures import Closures
from .effects import Effect
from .frames import running_line
from .order import Order
from .readiness import Readiness
from .sources import (
    changes_first_argument,
    direct_sources,
    hidden_sources,
    is_known_writer,
    is_source,
    own_functions,
    owning_source,
)

if TYPE_CHECKING:
    from .state import State

# A config function that plain Python calls, as from a helper, belongs to the run around it: it shares that run's
# waiting calls and their order. Plain Python passes nothing on, so the run is found here. Only `Session` sets this.
_RUNNING: ContextVar[Session] = ContextVar("session")
running_session = _RUNNING.get


class Waiting(Deferred):
    """A deferred call. Unpacking it, in a nested target or in `dict(pairs)`, is one more way to need it."""

    __slots__ = ()

    def __iter__(self) -> Any:
        return iter(running_session().need(self))


class Session(Capture):
    """It is the running one within `with`. There are three ways to ask it for more than a stored value:

    `need` gives the value itself, `use` also all that is in it, and `force` the result of one call.
    """

    def __init__(self, effects: list[Effect] | None = None) -> None:
        super().__init__()
        self.effects = [] if effects is None else effects
        self.order, self.closures, self.readiness = Order(), Closures(), Readiness()
        self.calls: list[Any] = []  # the tree of each stored call, in Python's order
        self.plain_tree: Any = None  # the last of them, if it is all new and has no markers
        self.has_changes = False  # whether one of them may change an object or a variable
        self._changing: dict[int, tuple[Any, bool]] = {}  # by the id of each target met
        self.open_expansions = 0
        self._escaped: dict[int, Any] = {}  # containers that plain Python has seen, and may have kept
        self._running: set[int] = set()  # the ids of the calls that are being built
        self._turn = math.inf  # that of the call which is being built: what is written after it must not run yet

    def __enter__(self) -> Session:
        self._token = _RUNNING.set(self)
        return self

    def __exit__(self, *error: object) -> None:
        _RUNNING.reset(self._token)

    def origins_of(self, value: Any) -> dict[Any, Origin] | None:
        """Who wrote a container's items, if only config code can reach it. Only then may it hold deferred calls."""
        record = self.written.get(id(value))
        return None if record is None or id(value) in self._escaped else record[1]

    def expand(self, body: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """Run another config function within this one."""
        self.open_expansions += 1
        turn, self._turn = self._turn, math.inf
        try:
            return body(*arguments, **keywords)
        finally:
            self.open_expansions -= 1
            self._turn = turn

    # Values that running code needs

    def need(self, value: Any, strict: bool = True) -> Any:
        """The value itself, built if it is deferred. Unless `strict`, it may be a reference."""
        kind = type(value)
        if kind is Waiting:
            return self.force(value.node)
        if kind in ITERATORS and id(value) in self.built:  # a waiting call has taken its items
            return self.force(self.built[id(value)])
        if kind is str and strict:
            self.readiness.require_value(value)
        elif self.order.has_sources and is_source(value):
            self._catch_up(value)
        return value

    def use(self, value: Any, strict: bool = True, seen: set[int] | None = None) -> Any:
        """The value with nothing deferred left in it. Lists and dicts change in place, to keep their identity."""
        kind = type(value)
        if id(value) in self.written and id(value) not in self.built:
            if kind in VIEWS and VIEWS[kind] is not dict.keys:
                return VIEWS[kind](self.use(dict(value.mapping), strict))
            if kind in ITERATORS:
                return (self.use(item, strict) for item in value)
        if kind not in NODE_TYPE:
            return self.need(value, strict)
        seen = set() if seen is None else seen
        if id(value) in seen or id(value) in self.built:
            return value
        if kind is tuple:
            items = tuple(self.use(item, strict, seen) for item in value)
            return value if same_items(items, value) else items
        seen.add(id(value))
        self._escaped[id(value)] = value
        for key, item in entries(value):
            if type(item) is str or type(item) not in SCALARS:
                value[key] = self.use(item, strict, seen)
        return value

    def callee(self, function: Any) -> Any:
        """A function that is about to run, after the waiting calls that draw on what it draws on."""
        function = self.need(function)
        for source in [*owning_source(function), *hidden_sources(function)] if self.order.has_sources else ():
            self._catch_up(source)
        return function

    # Calls that change an object or a variable

    @functools.cached_property
    def state(self) -> State:
        from .state import State  # most configs have no such call

        return State(self, self.calls)

    def may_change(self, target: Any) -> bool:
        """Whether a call of it could change anything but its own result."""
        if id(target) not in self._changing:
            is_waiting = type(target) in (str, Node)  # a method of what is still waiting, or its result
            is_sure = is_waiting or is_known_writer(target)
            changes = is_sure or (_is_worth_reading(target) and self.state.may_change(target))
            self._changing[id(target)] = target, changes
        return self._changing[id(target)][1]

    def note_call(self, call: Node) -> bool:
        """Note a stored call, and say whether it must run now: a later line could see what it changes."""
        self.calls.append(call)
        if not self.may_change(call[TARGET]):
            return False
        self.has_changes = True
        in_sight = self.state.changes_in_sight(call)
        if in_sight:
            self.readiness.require_call(call)
        for key in in_sight:
            if key in self.written:  # the call must get this very list or dict
                self.use(self.written[key][0], strict=False)
        return bool(in_sight)

    def before_call(self, call: Node) -> None:
        if self.calls and (self.has_changes or self.may_change(call[TARGET])):
            self._run_in_turn(self.state.before_call(call))

    def before_changing(self, value: Any, attribute: str | None = None) -> None:
        if self.calls and self.origins_of(value) is None:
            self._run_in_turn(self.state.before_changing(value, attribute))

    def _run_in_turn(self, calls: Iterable[Node]) -> None:
        for call in calls:
            if id(call) not in self._running and not call.built:
                self.readiness.require_call(call)
                self.force(call, may_change=False)

    # Building on the spot

    def force(self, call: Node, may_change: bool = True) -> Any:
        """Build a call now. From here on the config holds the object, not its recipe."""
        if call.built is None and type(call.get(SELF)) is Node:
            self.force(call[SELF], may_change=False)
            if call[TARGET] is not getattr:
                self._catch_up(call[SELF])
        built = call.built or self._build(call)
        if may_change:
            self._catch_up(call)
            self._run_in_turn(self.state.before_reading(call) if self.has_changes and not self._running else ())
        return built.value

    def _catch_up(self, subject: Any) -> None:
        """What was read or drawn from an object earlier must not see what is about to be done to it."""
        for reader in self.order.readers_of(subject, self._turn):
            self.readiness.require_call(reader)
            if is_source(self.force(reader, may_change=False)):  # it draws only as it is drawn on
                self._catch_up(reader)

    def _build(self, call: Node) -> Ready:
        self._running.add(id(call))
        self.plain_tree = None
        turn, self._turn = self._turn, min(self._turn, self.order.turn_of(call))
        try:
            for source in [*direct_sources(call), *hidden_sources(call[TARGET])] if self.order.has_sources else ():
                self._catch_up(source)
            self.before_call(call)
            result = make_call(Place(call), self._argument_value, _fail, {})
        finally:
            self._running.remove(id(call))
            self._turn = turn
        call.built = Ready(result, running_line() or call.origins[TARGET])
        if not is_constant(result) and id(result) not in self.written:
            self.built.setdefault(id(result), call)
        if type(call.get(SELF)) is Node and (callable(result) or not is_constant(result)):
            self.force(call[SELF])  # a method or a part of the object is a way to change it
        return call.built

    def _argument_value(self, place: Place) -> Any:
        value = place.value
        if type(value) is str:
            self.readiness.require_argument(value, place.origin)
            return unescape(value)
        if is_call(value):
            return self.force(value, may_change=place.key != SELF)
        if type(value) not in CONTAINERS:
            return value
        items = {part.key: self._argument_value(part) for part in place.children()}
        made = items if type(value) is Node else PLAIN_TYPE[type(value)](items.values())
        _, source = self.sources.get(id(value), (None, None))
        if source is None or not same_items(source, made):
            return made
        self._escaped[id(source)] = source
        return source

    def finish(self, result: Any, origin: Origin) -> Any:
        """The tree of the outermost function's result."""
        if self.readiness.refusal:
            raise self.readiness.refusal
        self.closures.finish(lambda content: self.use(content, strict=False))
        tree = self.tree(result, origin)
        self._run_in_turn(self.order.out_of_order(tree))
        self._run_in_turn(self.state.out_of_order(tree) if self.has_changes else ())
        self.closures.refuse_references(tree)
        if len(self.calls) > 1:
            from ..call_order import note_positions

            note_positions(self.calls, tree)
        for snapshot, source in self.sources.values() if self._escaped else ():
            if id(source) in self._escaped:
                snapshot.original = source
        return tree


def _is_worth_reading(target: Any) -> bool:
    """A library's function or class is taken to change nothing, unless it is one of the few that are known to."""
    is_builtin = type(target) is BuiltinMethodType and isinstance(target.__self__, ModuleType | None)
    is_function = is_builtin or isinstance(target, (type, FunctionType))
    return not is_function or bool(own_functions(target)) or changes_first_argument(target)


def _fail(place: Place, target: Any, error: Exception) -> NoReturn:
    error.add_note(f"The call is written at {place.value.origins[TARGET]}.")
    raise error
