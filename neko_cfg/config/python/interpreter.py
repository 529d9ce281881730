"""What rewritten code calls. It decides by the object, never by its spelling."""

from __future__ import annotations

import functools
import operator
import re
from types import BuiltinMethodType, FunctionType
from typing import Any

from ..capture import ITERATORS, VIEWS
from ..errors import ConfigError
from ..text import has_reference
from ..tree import ARGS, PARTIAL, SCALARS, SELF, TARGET, ListNode, Node, container
from .functions import ConfigFunction, disable_neko_cfg
from .mutation import Mutation
from .plumbing import inherited_origins, plumb, runs_while_loading
from .session import SESSION, Session, Waiting, cell_contents, refuse_unresolved
from .sites import Sites

_OWNABLE = frozenset({dict, list, tuple, *ITERATORS, *VIEWS})
_PLAIN = (dict, list, tuple)
_OPERATORS = dict(
    Add="add", Sub="sub", Mult="mul", Div="truediv", FloorDiv="floordiv", Mod="mod", Pow="pow", MatMult="matmul",
    LShift="lshift", RShift="rshift", BitOr="or", BitXor="xor", BitAnd="and",
)  # fmt: skip


class Interpreter:
    def __init__(self, sites: Sites) -> None:
        self._sites = sites

    def names(self) -> dict[str, Any]:
        """The names under which rewritten code finds these methods."""
        public = (name for name in vars(Interpreter) if not name.startswith("_"))
        return {f"__neko_{name}__": getattr(self, name) for name in public}

    def call(self, index: int, target: Any, /, *arguments: Any, **keywords: Any) -> Any:
        """A call whose result is only stored."""
        site, session = self._sites[index], SESSION.get()
        if runs_while_loading(target):
            return plumb(session, site, target, arguments, keywords)
        if target is functools.partial and arguments:
            target, arguments, keywords[PARTIAL] = arguments[0], arguments[1:], True
            site = site._replace(positional={index - 1: origin for index, origin in site.positional.items()})
        node, origins = _new_call(session, target), site.keyed
        if arguments:
            places = {index: site.positional.get(index, site.origin) for index in range(len(arguments))}
            node[ARGS] = container(ListNode, map(session.tree, arguments, places.values()), places)
            if type(arguments[0]) is Waiting and getattr(target, "__module__", None) in ("builtins", "copy"):
                session.readers.setdefault(id(arguments[0].node), []).append(node)
        for key, item in keywords.items():
            node[key] = item if type(item) in SCALARS else session.tree(item, origins.get(key, site.origin))
        if node.keys() != origins.keys():  # else the site's own table serves as it is
            origins = {key: origins.get(key, site.origin) for key in node}
        node.origins = origins
        return Waiting(node)

    def run(self, index: int, target: Any, /, *arguments: Any, **keywords: Any) -> Any:
        """A call whose result is needed now."""
        session = SESSION.get()
        target = session.need(target)
        if runs_while_loading(target):
            result = plumb(session, self._sites[index], target, arguments, keywords)
            return session.need(result, strict=False) if type(target) is ConfigFunction else result
        if target is len:  # counting needs no item
            return len(*map(session.need, arguments), **keywords)
        if type(target) is BuiltinMethodType:
            refuse_unresolved(target.__self__)
        return target(*session.use(arguments), **session.use(keywords))

    def attribute(self, index: int, receiver: Any, name: str) -> Any:
        if type(receiver) is not Waiting:
            return getattr(receiver, name)
        origin = self._sites[index].origin
        fields = {TARGET: getattr, SELF: receiver.node, ARGS: container(ListNode, [name], {0: origin})}
        node = container(Node, fields, dict.fromkeys(fields, origin))
        SESSION.get().readers.setdefault(id(receiver.node), []).append(node)
        return Waiting(node)

    def operate(self, index: int, name: str, left: Any, right: Any) -> Any:
        session, site = SESSION.get(), self._sites[index]
        left, right = session.need(left, strict=False), session.need(right, strict=False)
        plain_name, kinds = name.removeprefix("i"), (type(left), type(right))
        is_foreign = name != plain_name and kinds[0] is not tuple and session.origins_of(left) is None
        if kinds[0] is str and ((plain_name == "Mod" and "%" in left) or (plain_name == "Add" and kinds[1] is str)):
            only_joins = plain_name == "Add" or not re.search(r"%[^s%]", left)
            right = session.use(right, strict=not only_joins)  # a reference may be joined into longer text
        elif is_foreign or not all(kind in _OWNABLE or kind is int for kind in kinds):
            left, right = session.use(left), session.use(right)
        result = getattr(operator, f"__{name[: -len(plain_name)]}{_OPERATORS[plain_name]}__")(left, right)
        if type(result) in _PLAIN and not is_foreign:
            session.own(result, inherited_origins(session, result, (left, right), site.origin))
        return result

    def made(self, index: int, value: Any) -> Any:
        """A container that config code wrote."""
        session, site = SESSION.get(None), self._sites[index]
        if session is None:  # in a helper of an mmcv file, called after the load
            return value
        if type(value) is set:
            return set(session.use(list(value)))
        if type(value) in _OWNABLE:
            session.own(value, dict(site.keyed or site.positional), site.origin)
        return value

    def mutate(self, index: int, value: Any) -> Any:
        return Mutation(value, self._sites[index].origin)

    def need(self, value: Any) -> Any:
        return SESSION.get().need(value)

    def use(self, value: Any) -> Any:
        return SESSION.get().use(value)

    def members(self, value: Any) -> Any:
        """What `in` searches: of a dict, only the keys."""
        return value if type(value) is dict else SESSION.get().use(value)

    def read(self, value: Any) -> Any:
        """A variable read by plain Python, which may run long after the load."""
        session = SESSION.get(None)
        return value if session is None else session.use(value, strict=False)

    def closure(self, function: FunctionType) -> FunctionType:
        if session := SESSION.get(None):
            session.closures[id(function)] = function
        return function

    def enter(self, manager: Any) -> Any:
        if manager is disable_neko_cfg:
            raise ConfigError("this block cannot be recognised in time.", fix="write `with disable_neko_cfg:`.")
        return manager

    def expands(self, function: FunctionType) -> ConfigFunction:
        return ConfigFunction(function)


def _new_call(session: Session, target: Any) -> Node:
    """A call of `target`, with no arguments yet. A method of what is itself waiting goes by name."""
    node = Node()
    if type(target) is Waiting and target.node[TARGET] is getattr and SELF in target.node:
        node[TARGET], node[SELF] = "." + target.node[ARGS][0], target.node[SELF]
        session.readers.setdefault(id(node[SELF]), []).append(node)
    elif type(target) is BuiltinMethodType and has_reference(target.__self__):
        node[TARGET], node[SELF] = "." + target.__name__, target.__self__
    else:
        node[TARGET] = target.node if type(target) is Waiting else target
        if id(target) in session.closures:
            session.closure_calls.append((node, cell_contents(target)))
    return node
