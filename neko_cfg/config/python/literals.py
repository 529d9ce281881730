"""Expressions made only of calls, containers, names and constants, which are most of a config.

Rewriting and compiling one takes longer than all else in a load, so it is turned into a plan, which the interpreter
follows. The compiled code only looks up the names.
"""

from __future__ import annotations

import ast
from typing import Any

from .sites import Sites

READS_ITS_FRAME = frozenset({"super", "locals", "globals", "vars", "eval", "exec"})

# A plan is a tuple that starts with its kind.
CONSTANT = 0  # the value
NAME = 1  # its position among the names
ATTRIBUTE = 2  # the site, the receiver's plan, the attribute
SEQUENCE = 3  # the site, `list` or `tuple`, a plan for each item
MAPPING = 4  # the site, (key, plan) pairs
CALL = 5  # the site, the callee's plan, those of the positional arguments, the constant keywords, (keyword, plan) pairs

Plan = tuple[Any, ...]


class _NotLiteral(Exception):
    pass


class Planner:
    def __init__(self, sites: Sites) -> None:
        self._sites = sites
        self._names: dict[str, tuple[Plan, ast.Name]] = {}
        self._refused: set[ast.expr] = set()  # the rewrite goes on to ask about their parts

    def literal(self, node: ast.expr) -> tuple[Plan, list[ast.Name]] | None:
        """The plan of an expression and the names that it reads, if it is such an expression."""
        if node in self._refused:
            return None
        self._names = {}
        try:
            return self._plan(node), [name for _, name in self._names.values()]
        except _NotLiteral:
            return None

    def _plan(self, node: Any) -> Plan:
        kind = type(node)
        if kind is ast.Name and node.id not in READS_ITS_FRAME:
            return (self._names.get(node.id) or self._names.setdefault(node.id, ((NAME, len(self._names)), node)))[0]
        if kind is ast.Constant:
            return CONSTANT, node.value
        try:
            if kind is ast.Call:
                callee, arguments = self._plan(node.func), [*map(self._plan, node.args)]
                constants, parts = {}, []
                for keyword in node.keywords:
                    if type(value := keyword.value) is ast.Constant:
                        constants[keyword.arg] = value.value
                    else:
                        constants[keyword.arg] = None
                        parts.append((keyword.arg, self._plan(value)))
                if None not in constants and len(constants) == len(
                    node.keywords
                ):  # a repeat is the compiler's to report
                    return CALL, self._sites.site(node), callee, arguments, constants, parts
            elif plan := self._other(node):
                return plan
            raise _NotLiteral
        except _NotLiteral:
            self._refused.add(node)
            raise

    def _other(self, node: ast.expr) -> Plan | None:
        match node:
            case ast.Attribute() if not node.attr.startswith("__"):  # only the compiler can mangle such a name
                return ATTRIBUTE, self._sites.site(node), self._plan(node.value), node.attr
            case ast.List() | ast.Tuple():
                return (
                    SEQUENCE,
                    self._sites.site(node),
                    list if type(node) is ast.List else tuple,
                    [*map(self._plan, node.elts)],
                )
            case ast.Dict() if all(type(key) is ast.Constant for key in node.keys):
                parts = [
                    (ast.literal_eval(key), self._plan(value))
                    for key, value in zip(node.keys, node.values, strict=True)
                    if key
                ]
                return MAPPING, self._sites.site(node), parts
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
                return CONSTANT, -number
        return None
