"""What both of mmengine's kinds of Python file share: their placeholders, their lines, and their variables as keys."""

from __future__ import annotations

import ast
from types import FunctionType, ModuleType
from typing import Any

from ..errors import ConfigError, nearest
from ..python.scopes import loaded_names
from ..python.sites import Sites, handled
from ..python.source import parse
from ..text import escape
from ..tree import Origin
from .placeholders import ENVIRONMENT, VARIABLE, environment_value, with_file_names

_DEPRECATION = "_deprecation_"  # a notice for mmengine to print, and no key


def parsed(text: str, file: str) -> ast.Module:
    """Without `if __name__ == "__main__":` and the imports that only it needs, which may not be installed."""
    module = parse(text, file)
    scripts = [part for part in module.body if type(part) is ast.If and "'__main__'" in ast.unparse(part.test)]
    if not scripts or scripts[0].orelse:
        return module
    rest = [part for part in module.body if part is not scripts[0]]
    unneeded = loaded_names(scripts[0]).difference(*map(loaded_names, rest))
    imports = [part for part in rest if isinstance(part, (ast.Import, ast.ImportFrom))]
    dropped = [part for part in imports if {alias.asname or alias.name for alias in part.names} <= unneeded]
    return ast.Module([part for part in rest if part not in dropped], [])


def assigned(statement: ast.stmt) -> list[str]:
    targets = getattr(statement, "targets", None) or [getattr(statement, "target", statement)]
    if all(type(target) is ast.Name for target in targets) and type(statement) is ast.Assign:  # nearly always
        return [target.id for target in targets]
    return [
        part.id
        for target in targets
        for part in ast.walk(target)
        if type(part) is ast.Name and type(part.ctx) is ast.Store
    ]


def keys_of(variables: dict[str, Any], file: str) -> dict[str, Any]:
    keys = {name: value for name, value in variables.items() if not name.startswith("__") and name != _DEPRECATION}
    for name, value in keys.items():
        if isinstance(value, FunctionType) and nearest(name, ["make_cfg"], cutoff=0.7):
            origin = Origin(file, value.__code__.co_firstlineno)
            raise ConfigError(f"{name} is never called.", origin=origin, fix="did you mean 'make_cfg'?")
    return {name: value for name, value in keys.items() if not isinstance(value, (FunctionType, ModuleType))}


class Placeholders(ast.NodeTransformer):
    """Fills in the `{{...}}` forms, and notes the lines of each dict and list."""

    def __init__(self, sites: Sites) -> None:
        self._sites = sites

    def generic_visit(self, node: Any) -> Any:
        """The standard one with less to do, since no node is removed."""
        for field in node._fields:
            child: Any = getattr(node, field, None)
            if type(child) is list:
                child[:] = [self.visit(item) if _may_change(item) else item for item in child]
            elif _may_change(child):
                setattr(node, field, self.visit(child))
        return node

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        text, origin = with_file_names(str(node.value), self._sites.file), self._sites.origin(node)
        node.value = ENVIRONMENT.sub(lambda found: escape(environment_value(found, origin)), text)
        return node

    def visit_Set(self, node: ast.Set) -> Any:
        match node.elts:
            case [ast.Set(elts=[ast.Constant(value=str(text))])] if found := VARIABLE.fullmatch(text):
                return self._literal(environment_value(found, self._sites.origin(node)), found[1], node)
            case [ast.Set(elts=[inherited])]:
                return handled("copy", node, inherited)
        return self.generic_visit(node)

    def visit_Call(self, node: Any) -> Any:
        is_container = getattr(node.func, "id", None) == "dict" if type(node) is ast.Call else not _is_target(node)
        site = self._sites.mark(node) if is_container else None
        self.generic_visit(node)
        return handled("made", node, site, node) if site else node

    visit_Dict = visit_List = visit_Call

    def _literal(self, text: str, variable: str, at: ast.expr) -> ast.expr:
        """mmengine pastes the value into the code. Here it must be a literal, so that a variable runs nothing."""
        try:
            expression = ast.parse(text.strip(), mode="eval").body
            ast.literal_eval(expression)
        except (SyntaxError, ValueError, TypeError):
            fix = "set it to a number, a list or quoted text; for plain text write '{{$NAME:default}}'."
            raise ConfigError(f"${variable} is no Python literal.", origin=self._sites.origin(at), fix=fix) from None
        for part in ast.walk(expression):
            ast.copy_location(part, at)
        return expression


def _may_change(node: Any) -> bool:
    if type(node) is ast.Constant:
        return type(node.value) is str and "{{" in node.value
    return isinstance(node, ast.AST) and not isinstance(node, (ast.Name, ast.expr_context, ast.alias))


def _is_target(node: ast.expr) -> bool:
    return not isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
