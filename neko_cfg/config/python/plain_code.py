"""The rewrite of plain Python inside a config function: lambdas, helpers and `disable_neko_cfg` blocks."""

from __future__ import annotations

import ast
from typing import Any

from .scopes import bound_names, loaded_names
from .sites import LOAD, handled, interpreter_method


class PlainCode(ast.NodeTransformer):
    """Leaves code as it is, except that reading a config function's variable builds what it holds."""

    def __init__(self, variables: set[str]) -> None:
        self.variables = variables

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return handled("read", node, node) if type(node.ctx) is ast.Load and node.id in self.variables else node

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        self.generic_visit(node)
        if type(node.target) is not ast.Name or node.target.id not in self.variables:
            return node
        current = self.visit_Name(ast.copy_location(ast.Name(node.target.id, LOAD), node))
        return [ast.copy_location(ast.Assign([node.target], current), node), node]

    def visit_Lambda(self, node: Any) -> Any:
        node.args = self.visit(node.args)
        outer = self.variables - bound_names(node)[0]
        is_closure = not outer.isdisjoint(loaded_names(node))
        if type(node) is ast.Lambda:
            node.body = PlainCode(outer).visit(node.body)
            return handled("closure", node, node) if is_closure else node
        node.body = PlainCode(outer).visit(ast.Module(node.body, [])).body
        node.decorator_list = [
            *map(self.visit, node.decorator_list),
            *[interpreter_method("closure", node)] * is_closure,
        ]
        return node

    visit_FunctionDef = visit_AsyncFunctionDef = visit_Lambda
