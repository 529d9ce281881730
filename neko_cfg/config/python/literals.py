"""Expressions made only of calls, containers, names and constants, which are most of a config.

Rewriting and compiling one would take longer than all else in a load. So it becomes a plan, and the compiled code only
looks up its names. The interpreter follows a plan step by step or, where nothing in it can run, takes its tree whole.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

from ..tree import ARGS, SCALARS, TARGET, ListNode, Node, Origin, TupleNode, container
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
        node.origins = origins if target is not dict else {key: origins[key] for key in node}
        return node
    if kind == SEQUENCE:
        return container(
            ListNode if plan[3] is list else TupleNode, [tree_of(part, names) for part in plan[4]], plan[2]
        )
    if kind == MAPPING:
        return container(Node, [(key, tree_of(part, names)) for key, part in plan[3]], plan[2])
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
            self._literal.plan = self._plan(node)
        except _NotLiteral:
            return None
        return self._literal, [name for _, name in self._names.values()]

    def _plan(self, node: Any) -> Plan:
        try:
            return self._call(node) if type(node) is ast.Call else self._other(node)
        except _NotLiteral:
            self._refused.add(node)
            raise

    def _call(self, node: ast.Call) -> Plan:
        lines, function = self._origins, node.func
        here = lines[node.lineno]
        known = self._names.get(function.id) if type(function) is ast.Name else None
        callee = known[0] if known else self._path(function, self._literal.callees)
        if known:
            self._literal.callees.add(callee)
        origins: dict[Any, Origin] = {TARGET: here}
        arguments = None
        if node.args:
            origins[ARGS], arguments = here, self._sequence(here, list, node.args)
            self._literal.with_arguments.add(callee)
        constants, parts = {}, []
        for keyword in node.keywords:
            key, value = keyword.arg, keyword.value
            if key is None or key in origins:  # a repeat is the compiler's to report
                raise _NotLiteral
            origins[key] = lines[keyword.lineno]
            if type(value) is ast.Constant:
                constants[key] = value.value
            else:
                constants[key] = None  # holds the key's place in the order
                parts.append((key, self._plan(value)))
        return CALL, here, origins, callee, arguments, constants, parts

    def _other(self, node: ast.expr) -> Plan:
        match node:
            case ast.Constant():
                return CONSTANT, node.value
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
                return CONSTANT, -number
            case ast.List() | ast.Tuple():
                return self._sequence(self._origins[node.lineno], list if type(node) is ast.List else tuple, node.elts)
            case ast.Dict() if all(type(key) is ast.Constant for key in node.keys):
                keys: list[Any] = node.keys
                parts = [(key.value, self._plan(value)) for key, value in zip(keys, node.values, strict=True)]
                return (
                    MAPPING,
                    self._origins[node.lineno],
                    {key.value: self._origins[key.lineno] for key in keys},
                    parts,
                )
        return self._path(node, self._literal.values)

    def _sequence(self, origin: Origin, kind: type, items: list[ast.expr]) -> Plan:
        origins = {index: self._origins[item.lineno] for index, item in enumerate(items)}
        return SEQUENCE, origin, origins, kind, [*map(self._plan, items)]

    def _path(self, node: ast.expr, noted: set[Plan] | None = None) -> Plan:
        """The plan of `name` or `name.attribute`."""
        plan: Plan
        if type(node) is ast.Name and node.id not in READS_ITS_FRAME:
            plan = self._names.setdefault(node.id, ((NAME, len(self._names)), node))[0]
        elif type(node) is ast.Attribute and not node.attr.startswith("__"):  # only the compiler can mangle that
            plan = ATTRIBUTE, self._origins[node.lineno], self._path(node.value), node.attr
        else:
            raise _NotLiteral
        if noted is not None:
            noted.add(plan)
        return plan
