"""A Python file with no `make_cfg`, read as mmcv reads it: its variables are the keys, and calls run at once."""

from __future__ import annotations

import ast
import copy
from collections.abc import Callable
from typing import Any

from ..files import Files
from ..python.modules import Modules
from ..python.session import Session
from ..python.sites import Sites
from ..tree import BASE, CONTAINERS, DELETE, PLAIN_TYPE, Node, Origin, Place, container, replacing, same
from .mmengine_dict import Inherited
from .mmengine_syntax import Placeholders, assigned, keys_of, parsed
from .read_base import is_lazy, read_lazily


def read_variables(file: str, files: Files, modules: Modules, inherit: Callable[[Any, Origin], Node]) -> list[Node]:
    """The file's layers: what it changed through `_base_`, then its variables. `inherit` merges its parents."""
    syntax = parsed(files.text(file), file)
    if is_lazy(syntax):
        return [read_lazily(syntax, file, files, modules)]
    sites, session = Sites(file), Session()
    origins = {name: sites.origin(statement) for statement in syntax.body for name in assigned(statement)}
    split = max((index + 1 for index, statement in enumerate(syntax.body) if BASE in assigned(statement)), default=0)
    uses_parents = any(type(part) is ast.Name and part.id == BASE for s in syntax.body[split:] for part in ast.walk(s))
    Placeholders(sites).visit(syntax)
    module, start = modules.blank(file, sites), Origin(file, 1)
    namespace, layers = vars(module), []
    with session:
        modules.run(ast.Module(syntax.body[:split], []), module, sites)
        parents = namespace.get(BASE, [])
        before = inherit(parents, origins.get(BASE, start)) if uses_parents else None
        namespace.update({BASE: before and _thawed(Place(before), session), "__neko_copy__": copy.deepcopy})
        modules.run(ast.Module(syntax.body[split:], []), module, sites)
    if before:
        layers.append(_changes(before, session.tree(namespace[BASE], start), origins.get(BASE, start)))
    return [*layers, session.tree(session.own(keys_of(namespace, file) | {BASE: parents}, origins), start)]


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
            changed[key] = replacing(value, origin) if type(value) is Node else value
    patch: Node = container(Node, changed, dict.fromkeys(changed, origin))
    return patch
