"""A Python file with no `make_cfg`, read as mmcv reads it: its variables are the keys, and calls run at once."""

from __future__ import annotations

import ast
import copy
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

from ..capture import NODE_TYPE
from ..errors import ConfigError, nearest, suggest
from ..python.modules import Modules
from ..python.scopes import loaded_names
from ..python.session import SESSION, Session
from ..python.sites import Sites, handled
from ..python.source import parse
from ..tree import BASE, CONTAINERS, DELETE, PLAIN_TYPE, REPLACE, Node, Origin, Place, container, same
from .placeholders import filled


class Inherited(dict[Any, Any]):
    """What `_base_` means below its own line: the parents' values, by attribute or by item."""

    def __getattr__(self, key: str) -> Any:
        if key.startswith("__"):
            raise AttributeError(key)
        if key not in self:
            raise ConfigError(f"the parents have no key {key!r} here.", fix=suggest(key, self))
        return self[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(key, _inheritable(value))

    __setattr__, __delattr__ = __setitem__, dict.__delitem__


def _inheritable(value: Any) -> Any:
    """As in mmengine, `_base_` takes a copy, which later changes to the value do not reach."""
    if type(value) in (list, tuple):
        return type(value)(map(_inheritable, value))
    return Inherited((key, _inheritable(item)) for key, item in value.items()) if type(value) is dict else value


NODE_TYPE[Inherited] = Node


def read_variables(text: str, file: str, modules: Modules, inherit: Callable[[Any, Origin], Node]) -> list[Node]:
    """The file's layers: what it changed through `_base_`, then its variables. `inherit` merges its parents."""
    sites, session = Sites(file), Session()
    syntax = _without_script_part(parse(text, file))
    origins = {name: sites.origin(statement) for statement in syntax.body for name in _assigned(statement)}
    split = max((index + 1 for index, statement in enumerate(syntax.body) if BASE in _assigned(statement)), default=0)
    uses_parents = any(type(part) is ast.Name and part.id == BASE for s in syntax.body[split:] for part in ast.walk(s))
    _Placeholders(sites).visit(syntax)
    module, start = modules.blank(file, sites), Origin(file, 1)
    namespace, layers = vars(module), []
    token = SESSION.set(session)
    try:
        modules.run(ast.Module(syntax.body[:split], []), module)
        parents = namespace.get(BASE, [])
        before = inherit(parents, origins.get(BASE, start)) if uses_parents else None
        namespace.update({BASE: before and _thawed(Place(before), session), "__neko_copy__": copy.deepcopy})
        modules.run(ast.Module(syntax.body[split:], []), module)
    finally:
        SESSION.reset(token)
    if before:
        layers.append(_changes(before, session.tree(namespace[BASE], start), origins.get(BASE, start)))
    keys = {name: value for name, value in namespace.items() if not name.startswith("__")} | {BASE: parents}
    for name, value in list(keys.items()):
        if isinstance(value, FunctionType) and nearest(name, ["make_cfg"], cutoff=0.7):
            origin = Origin(file, value.__code__.co_firstlineno)
            raise ConfigError(f"{name} is never called.", origin=origin, fix="did you mean 'make_cfg'?")
        if isinstance(value, (FunctionType, ModuleType)):
            del keys[name]
    return [*layers, session.tree(session.own(keys, origins), start)]


def _without_script_part(module: ast.Module) -> ast.Module:
    """Drop `if __name__ == "__main__":` with the imports that only it needs, which may not be installed."""
    scripts = [part for part in module.body if type(part) is ast.If and "'__main__'" in ast.unparse(part.test)]
    if not scripts or scripts[0].orelse:
        return module
    rest = [part for part in module.body if part is not scripts[0]]
    unneeded = loaded_names(scripts[0]).difference(*map(loaded_names, rest))
    imports = [part for part in rest if isinstance(part, (ast.Import, ast.ImportFrom))]
    dropped = [part for part in imports if {alias.asname or alias.name for alias in part.names} <= unneeded]
    return ast.Module([part for part in rest if part not in dropped], [])


def _assigned(statement: ast.stmt) -> list[str]:
    targets = getattr(statement, "targets", None) or [getattr(statement, "target", statement)]
    return [
        part.id
        for target in targets
        for part in ast.walk(target)
        if type(part) is ast.Name and type(part.ctx) is ast.Store
    ]


def _thawed(place: Place, session: Session) -> Any:
    value = place.value
    if type(value) not in CONTAINERS:
        return value
    items = [_thawed(child, session) for child in place.children()]
    made = Inherited(zip(value, items, strict=True)) if type(value) is Node else PLAIN_TYPE[type(value)](items)
    return session.own(made, dict(value.origins))


def _changes(before: Node, after: Node, origin: Origin) -> Node:
    """The child config that turns `before` into `after`."""
    changed: dict[Any, Any] = {key: DELETE for key in before if key not in after}
    for key, value in after.items():
        if type(value) is type(before.get(key)) is Node and not same(value, before[key]):
            changed[key] = _changes(before[key], value, origin)
        elif key not in before or not same(value, before[key]):
            replacing = type(value) is Node
            changed[key] = (
                container(Node, {**value, REPLACE: True}, {**value.origins, REPLACE: origin}) if replacing else value
            )
    patch: Node = container(Node, changed, dict.fromkeys(changed, origin))
    return patch


class _Placeholders(ast.NodeTransformer):
    """Fills in mmcv's `{{...}}` forms, and notes the lines of each dict and list."""

    def __init__(self, sites: Sites) -> None:
        self._sites = sites

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        if type(node.value) is str:
            node.value = filled(node.value, self._sites.file)
        return node

    def visit_Set(self, node: ast.Set) -> Any:
        match node.elts:
            case [ast.Set(elts=[inherited])]:
                return handled("copy", node, inherited)
        return self.generic_visit(node)

    def visit_Call(self, node: Any) -> Any:
        is_container = getattr(node.func, "id", None) == "dict" if type(node) is ast.Call else not _is_target(node)
        site = self._sites.mark(node) if is_container else None
        self.generic_visit(node)
        return handled("made", node, site, node) if site else node

    visit_Dict = visit_List = visit_Call


def _is_target(node: ast.expr) -> bool:
    return not isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
