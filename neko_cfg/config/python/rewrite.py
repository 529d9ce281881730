"""The AST rewrite. It only tells stored from needed; the interpreter decides the rest, by the objects it meets."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from typing import Any

from .effects import Reporting, Watcher
from .literals import READS_ITS_FRAME, Planner
from .plain_code import PlainCode
from .scopes import bound_names, is_spelt, loaded_names
from .sites import LOAD, Sites, handled, interpreter_method

_MANY_KEYWORDS = 500
_LITERAL_KINDS = frozenset({ast.Call, ast.Dict, ast.List, ast.Tuple})


def _constant(value: str | int, at: ast.AST) -> ast.expr:
    return ast.copy_location(ast.Constant(value), at)


def _is_bare_call(node: ast.expr) -> bool:
    """Whether it is a call of one constant or of nothing, for which a plan would save nothing."""
    if type(node) is not ast.Call or len(node.args) + len(node.keywords) > 1:
        return False
    given = node.keywords[0].value if node.keywords else node.args[0] if node.args else None
    return given is None or type(given) is ast.Constant


def _gather_keywords(call: ast.Call) -> None:
    """Pass them as one dict: the compiler's search for a repeated keyword takes quadratic time."""
    names = [keyword.arg for keyword in call.keywords]
    if None not in names and len(set(names)) == len(names):
        table = ast.Dict([_constant(str(name), call) for name in names], [keyword.value for keyword in call.keywords])
        call.keywords = [ast.copy_location(ast.keyword(None, ast.copy_location(table, call)), call)]


class Rewriter:
    """Rewrites one config function in place."""

    def __init__(self, sites: Sites, spellings: dict[str, set[str]], outer: Iterable[str] = ()) -> None:
        self.sites, self.spellings = sites, spellings
        self.variables = set(outer)  # only these names can hold a deferred call
        self.globals: set[str] = set()
        self.open_resources: set[str] = set()
        self.returned: ast.expr | None = None
        self.planner = Planner(sites)

    def function(self, definition: ast.FunctionDef) -> None:
        own, self.globals = bound_names(definition)
        self.variables = (self.variables | own) - self.globals
        Watcher(self.sites.spots, self.variables).block(definition.body)
        self.block(definition.body)

    def expand(self, definition: ast.FunctionDef) -> None:
        """Rewrite a definition, and make it a config function whether or not it is decorated as one."""
        Rewriter(self.sites, self.spellings, self.variables).function(definition)
        others = [mark for mark in definition.decorator_list if not is_spelt(mark, self.spellings["neko_cfg"])]
        definition.decorator_list = [*others, interpreter_method("expands", definition)]

    def is_decorated(self, node: ast.AST) -> bool:
        names = self.spellings["neko_cfg"]
        return type(node) is ast.FunctionDef and any(is_spelt(mark, names) for mark in node.decorator_list)

    # Statements

    def block(self, statements: list[ast.stmt]) -> None:
        statements[:] = [self.statement(statement) for statement in statements]

    def statement(self, node: Any) -> Any:
        match node:
            case Reporting():
                return node
            case ast.Return(value=ast.expr() as value):
                self.returned = value
                node.value = self.stored(value)
            case ast.Assign():
                if self.open_resources and not self.open_resources.isdisjoint(loaded_names(node.value)):
                    self.open_resources |= {target.id for target in node.targets if type(target) is ast.Name}
                node.value = self.assigned(node.value, node.targets)
                node.targets = [self.target(target) for target in node.targets]
            case ast.AnnAssign(value=ast.expr() as value):
                node.value, node.target = self.assigned(value, [node.target]), self.target(node.target)
            case ast.AugAssign(target=ast.Name(id=name)) if name not in self.globals:
                current = ast.copy_location(ast.Name(name, LOAD), node)
                result = self.operation(node, f"i{type(node.op).__name__}", current, node.value)
                return ast.copy_location(ast.Assign([node.target], result), node)
            case ast.AugAssign():
                node.value = self.used(node.value) if type(node.target) is ast.Name else self.needed(node.value)
                node.target = self.target(node.target)
            case ast.Delete():
                node.targets = [self.target(target) for target in node.targets]
            case ast.Expr():
                node.value = self.expression(node.value, now=True)
            case ast.If() | ast.While():
                node.test = self.needed(node.test)
            case ast.For():
                node.iter, node.target = self.needed(node.iter), self.target(node.target)
            case ast.With():
                return self.with_statement(node)
            case ast.Raise() | ast.Assert() | ast.Match():
                for field in ("exc", "cause", "test", "msg", "subject"):
                    if part := getattr(node, field, None):
                        setattr(node, field, self.needed(part) if field == "test" else self.used(part))
            case ast.FunctionDef() if self.is_decorated(node):
                self.expand(node)
                return node
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                return PlainCode(self.variables).visit(node)
        for clause in (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())):
            if getattr(clause, "guard", None):
                clause.guard = self.needed(clause.guard)
            for field in ("body", "orelse", "finalbody"):
                self.block(getattr(clause, field, []))
        if getattr(node, "handlers", None):
            trying = ast.withitem(handled("trying", node))
            node.body = [ast.copy_location(ast.With([trying], node.body), node)]
        return node

    def with_statement(self, node: ast.With) -> Any:
        if any(is_spelt(item.context_expr, self.spellings["disable_neko_cfg"]) for item in node.items):
            return PlainCode(self.variables).visit(node)
        outer = self.open_resources
        for item in node.items:
            item.context_expr = handled("enter", node, self.needed(item.context_expr))
            if type(item.optional_vars) is ast.Name:
                self.open_resources = self.open_resources | {item.optional_vars.id}
        self.block(node.body)
        self.open_resources = outer
        return node

    def assigned(self, value: ast.expr, targets: list[ast.expr]) -> ast.expr:
        if any(type(target) is ast.Name and target.id in self.globals for target in targets):
            return self.used(value)
        unpacks = any(type(target) in (ast.Tuple, ast.List) for target in targets)
        return self.needed(value) if unpacks else self.stored(value)

    def target(self, node: Any) -> Any:
        if type(node) in (ast.Tuple, ast.List):
            node.elts = [self.target(element) for element in node.elts]
        elif type(node) is ast.Starred:
            node.value = self.target(node.value)
        elif type(node) is not ast.Name:
            node.value = handled("mutate", node, self.sites.mark(node), self.expression(node.value, now=True))
            if type(node) is ast.Subscript:
                node.slice = self.used(node.slice)
        return node

    # Expressions

    def stored(self, node: ast.expr) -> ast.expr:
        return node if type(node) is ast.Constant else self.expression(node, now=False)

    def needed(self, node: ast.expr) -> ast.expr:
        """The value itself is needed. The items of a container may go on waiting."""
        return self.forced("need", node)

    def used(self, node: ast.expr) -> ast.expr:
        """The value is needed, and so is everything in it."""
        return self.forced("use", node)

    def forced(self, method: str, node: Any) -> Any:
        if type(node) is ast.Constant and type(node.value) is not str:
            return node
        if type(node) is ast.Slice:
            node.lower, node.upper, node.step = (
                part and self.used(part) for part in (node.lower, node.upper, node.step)
            )
            return node
        return handled(method, node, self.expression(node, now=True))

    def expression(self, node: Any, now: bool) -> Any:
        """`now` says that a call in this position runs at once."""
        kind = type(node)
        # A plan looks its names up first, so nothing that runs on the way may rebind them.
        may_be_planned = kind in _LITERAL_KINDS and not (now or self.open_resources or self.sites.rebinds_names)
        if (
            may_be_planned
            and not _is_bare_call(node)
            and (literal := self.planner.literal(node, node is self.returned))
        ):
            self.sites.literals.append(literal[0])
            return handled("literal", node, _constant(len(self.sites.literals) - 1, node), *literal[1])
        if kind is ast.Call:
            return self.call(node, now)
        if kind is ast.Name or kind is ast.Constant:
            return node
        match node:
            case ast.Attribute():
                return self.attribute(node, now)
            case ast.List() | ast.Tuple():
                site = self.sites.mark(node)
                node.elts = [
                    self.forced("use", item) if type(item) is ast.Slice else self.stored(item) for item in node.elts
                ]
                return handled("made", node, site, node)
            case ast.Dict():
                site = self.sites.mark(node)
                pairs = zip(node.keys, node.values, strict=True)
                node.values = [self.stored(value) if key else self.needed(value) for key, value in pairs]
                node.keys = [key if type(key) is ast.Constant else key and self.used(key) for key in node.keys]
                return handled("made", node, site, node)
            case ast.ListComp() | ast.GeneratorExp() | ast.SetComp() | ast.DictComp():
                return self.comprehension(node)
            case ast.BinOp():
                return self.operation(node, type(node.op).__name__, node.left, node.right)
            case ast.Subscript():
                node.value, node.slice = self.needed(node.value), self.used(node.slice)
                return handled("made", node, self.sites.mark(node), node) if type(node.slice) is ast.Slice else node
            case ast.Lambda():
                return PlainCode(self.variables).visit(node)
            case ast.Set():
                node.elts = [self.stored(item) if type(item) is ast.Starred else self.used(item) for item in node.elts]
                return handled("made", node, self.sites.mark(node), node)
            case ast.Starred() | ast.YieldFrom():
                node.value = self.needed(node.value)
            case ast.Yield(value=ast.expr() as value):
                node.value = self.stored(value)
            case ast.UnaryOp():
                node.operand = self.needed(node.operand)
            case ast.BoolOp():
                node.values = [*map(self.needed, node.values[:-1]), self.expression(node.values[-1], now)]
            case ast.IfExp():
                node.test = self.needed(node.test)
                node.body, node.orelse = self.expression(node.body, now), self.expression(node.orelse, now)
            case ast.NamedExpr():
                self.variables.add(node.target.id)
                node.value = self.expression(node.value, now)
            case ast.Compare():
                ways = {ast.Is: "need", ast.IsNot: "need", ast.In: "members", ast.NotIn: "members"}
                node.left = self.needed(node.left) if type(node.ops[0]) in (ast.Is, ast.IsNot) else self.used(node.left)
                operands = zip(node.ops, node.comparators, strict=True)
                node.comparators = [self.forced(ways.get(type(test), "use"), operand) for test, operand in operands]
            case ast.JoinedStr():
                node.values = [self.stored(part) for part in node.values]
            case ast.FormattedValue():
                only_joins = node.format_spec is None and node.conversion == -1
                node.value = self.forced("read" if only_joins else "use", node.value)
                node.format_spec = node.format_spec and self.stored(node.format_spec)
        return node

    def call(self, node: ast.Call, now: bool) -> ast.expr:
        function = node.func
        if type(function) is ast.Name and function.id in READS_ITS_FRAME:
            return PlainCode(self.variables).visit(node)
        # A file opened by `with` will be closed by the time anything is built.
        late = not now and bool(self.open_resources) and not self.open_resources.isdisjoint(loaded_names(node))
        site = self.sites.mark(node)
        function = function if type(function) is ast.Name else self.expression(function, now)
        node.args = [site, function, *map(self.stored, node.args)]
        for keyword in node.keywords:
            if type(keyword.value) is not ast.Constant:
                keyword.value = self.expression(keyword.value, False) if keyword.arg else self.needed(keyword.value)
        if len(node.keywords) > _MANY_KEYWORDS:
            _gather_keywords(node)
        node.func = interpreter_method("run" if now or late else "call", node)
        return node

    def attribute(self, node: ast.Attribute, now: bool) -> ast.expr:
        base = node.value
        while type(base) is ast.Attribute:
            base = base.value
        if type(base) is ast.Name and base.id not in self.variables:
            return node
        if node.attr.startswith("__") and not node.attr.endswith("__"):  # only the compiler can mangle it
            node.value = self.needed(node.value)
            return node
        return handled(
            "attribute", node, self.sites.mark(node), self.expression(node.value, now), _constant(node.attr, node)
        )

    def operation(self, node: Any, name: str, left: ast.expr, right: ast.expr) -> ast.expr:
        operands = self.expression(left, now=True), self.expression(right, now=True)
        return handled("operate", node, self.sites.mark(node), _constant(name, node), *operands)

    def comprehension(self, node: Any) -> ast.expr:
        for loop in node.generators:
            self.variables.update(part.id for part in ast.walk(loop.target) if type(part) is ast.Name)
            loop.iter, loop.ifs = self.needed(loop.iter), [self.needed(test) for test in loop.ifs]
        if type(node) is ast.DictComp:
            node.key, node.value = self.used(node.key), self.stored(node.value)
        else:
            node.elt = self.used(node.elt) if type(node) is ast.SetComp else self.stored(node.elt)
        return handled("made", node, self.sites.mark(node), node)
