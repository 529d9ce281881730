"""Expressions made only of calls, containers, names and constants, which are most of a config.

Rewriting and compiling one would take longer than all else in a load. So it becomes a plan, and the compiled code only
looks up its names. The interpreter follows a plan step by step or, where nothing in it can run, takes its tree whole.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

from .. import limits
from ..tree import ARGS, DELETE, SCALARS, TARGET, ListNode, Node, Origin, TupleNode, container, is_text
from .sites import Sites

READS_ITS_FRAME = frozenset({"super", "locals", "globals", "vars", "eval", "exec"})

# A plan is a tuple that starts with its kind. `origins` says where each key or item is written.
CONSTANT = 0  # the value
NAME = 1  # its position among the names
ATTRIBUTE = 2  # the origin, the receiver's plan, the attribute
SEQUENCE = 3  # the origin, `origins`, `list` or `tuple`, a plan for each item
MAPPING = 4  # the origin, `origins`, (key, plan) pairs
CALL = 5  # the origin, `origins`, the callee's plan, a sequence or None, the constant keywords, (keyword, plan) pairs

Plan = tuple[Any, ...]

_UNKNOWN = object()


class Literal:
    def __init__(self, is_returned: bool) -> None:
        self.plan: Plan = ()
        self.is_returned = is_returned
        self.has_markers = False  # or anything else that the merger would change or refuse
        self.callees: set[Plan] = set()
        self.with_arguments: set[Plan] = set()  # the callees that get positional arguments, which `dict` would unpack
        self.values: set[Plan] = set()  # the names and attributes that are not called

    def only_waits(self, names: tuple[Any, ...], waits: Callable[[Any], bool]) -> bool:
        """Whether nothing in it runs, and it holds nothing that could change or be drawn on."""
        values = (known_value(plan, names) for plan in self.values)
        if not all(type(value) in SCALARS or isinstance(value, (type, ModuleType, FunctionType)) for value in values):
            return False
        callees = ((plan, known_value(plan, names)) for plan in self.callees)
        return all(
            plan not in self.with_arguments if callee is dict else callee is not _UNKNOWN and waits(callee)
            for plan, callee in callees
        )

    def is_plain(self, names: tuple[Any, ...]) -> bool:
        """Whether merging its tree over nothing would only copy it."""
        return not (self.has_markers or any(is_text(known_value(plan, names), DELETE) for plan in self.values))


def known_value(plan: Plan, names: tuple[Any, ...]) -> Any:
    """The value of a name, or of a module's attribute."""
    if plan[0] == NAME:
        return names[plan[1]]
    owner = known_value(plan[2], names) if plan[0] == ATTRIBUTE else None
    return vars(owner).get(plan[3], _UNKNOWN) if isinstance(owner, ModuleType) else _UNKNOWN


def tree_of(plan: Plan, names: tuple[Any, ...]) -> Any:
    """The tree of a plan that only waits."""
    kind = plan[0]
    if kind == CALL:
        _, _, origins, callee, arguments, constants, parts = plan
        target = names[callee[1]] if callee[0] == NAME else known_value(callee, names)
        node = Node()
        if target is not dict:
            node[TARGET] = target
            if arguments:
                node[ARGS] = tree_of(arguments, names)
        node.update(constants)
        for key, part in parts:
            node[key] = tree_of(part, names)
        node.origins = origins.copy() if target is not dict else {key: origins[key] for key in node}
        return node
    if kind == SEQUENCE:
        return container(
            ListNode if plan[3] is list else TupleNode, [tree_of(part, names) for part in plan[4]], plan[2].copy()
        )
    if kind == MAPPING:
        return container(Node, [(key, tree_of(part, names)) for key, part in plan[3]], plan[2].copy())
    return plan[1] if kind == CONSTANT else known_value(plan, names)


class _NotLiteral(Exception):
    pass


class Planner:
    def __init__(self, sites: Sites) -> None:
        self._origins = sites.origins
        self._names: dict[str, tuple[Plan, ast.Name]] = {}
        self._literal = Literal(False)
        self._refused: set[ast.expr] = set()  # the rewrite goes on to ask about their parts

    def literal(self, node: ast.expr, is_returned: bool) -> tuple[Literal, list[ast.Name]] | None:
        """An expression's plan and the names that it reads, if it is such an expression."""
        if node in self._refused:
            return None
        self._names, self._literal = {}, Literal(is_returned)
        try:
            self._literal.plan = self._plan(node, 0)
        except _NotLiteral:
            return None
        return self._literal, [name for _, name in self._names.values()]

    def _plan(self, node: Any, depth: int) -> Plan:
        if depth > limits.NESTING:
            self._literal.has_markers = True
        try:
            return self._call(node, depth + 1) if type(node) is ast.Call else self._other(node, depth + 1)
        except _NotLiteral:
            self._refused.add(node)
            raise

    def _call(self, node: ast.Call, depth: int) -> Plan:
        lines, function, literal = self._origins, node.func, self._literal
        here = lines[node.lineno]
        known = self._names.get(function.id) if type(function) is ast.Name else None
        callee = known[0] if known else self._path(function)
        literal.callees.add(callee)
        origins: dict[Any, Origin] = {TARGET: here}
        arguments = None
        if node.args:
            origins[ARGS], arguments = here, self._sequence(here, list, node.args, depth + 1)
            literal.with_arguments.add(callee)
        constants, parts = {}, []
        for keyword in node.keywords:
            key, value = keyword.arg, keyword.value
            if key is None or key in origins:  # a repeat is the compiler's to report
                raise _NotLiteral
            origins[key] = lines[keyword.lineno]
            if type(value) is ast.Constant:
                constant = constants[key] = value.value
            else:
                constant = constants[key] = None  # holds the key's place in the order
                parts.append((key, self._plan(value, depth)))
            if key[-1] == "_" or (type(constant) is str and constant == DELETE):
                literal.has_markers = True
        return CALL, here, origins, callee, arguments, constants, parts

    def _other(self, node: ast.expr, depth: int) -> Plan:
        here = self._origins[node.lineno]
        match node:
            case ast.Constant():
                self._literal.has_markers |= is_text(node.value, DELETE)
                return CONSTANT, node.value
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
                return CONSTANT, -number
            case ast.List() | ast.Tuple():
                return self._sequence(here, list if type(node) is ast.List else tuple, node.elts, depth)
            case ast.Dict() if all(type(key) is ast.Constant for key in node.keys):
                keys: list[Any] = node.keys
                self._literal.has_markers |= any(type(key.value) is str and key.value[-1:] == "_" for key in keys)
                parts = [(key.value, self._plan(value, depth)) for key, value in zip(keys, node.values, strict=True)]
                return MAPPING, here, {key.value: self._origins[key.lineno] for key in keys}, parts
        self._literal.values.add(plan := self._path(node))
        return plan

    def _sequence(self, origin: Origin, kind: type, items: list[ast.expr], depth: int) -> Plan:
        self._literal.has_markers |= depth > limits.NESTING
        origins = {index: self._origins[item.lineno] for index, item in enumerate(items)}
        return SEQUENCE, origin, origins, kind, [self._plan(item, depth) for item in items]

    def _path(self, node: ast.expr) -> Plan:
        """The plan of `name` or `name.attribute`."""
        plan: Plan
        if type(node) is ast.Name and node.id not in READS_ITS_FRAME:
            plan = self._names.setdefault(node.id, ((NAME, len(self._names)), node))[0]
        elif type(node) is ast.Attribute and not node.attr.startswith("__"):  # only the compiler can mangle that
            plan = ATTRIBUTE, self._origins[node.lineno], self._path(node.value), node.attr
        else:
            raise _NotLiteral
        return plan
