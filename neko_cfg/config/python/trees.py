"""The tree that a config file's `make_cfg`, or any other function, gives."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from ..errors import ConfigError
from ..tree import BASE, SEQUENCES, Node, Origin
from .effects import Effect
from .functions import ConfigFunction
from .session import Session


def make_cfg_of(module: ModuleType) -> Any:
    origin = Origin(str(module.__file__), 1)
    if not callable(getattr(module, "make_cfg", None)):
        raise ConfigError("make_cfg is not a function of this file.", origin=origin, fix="define it at the top level.")
    if hasattr(module, BASE):
        problem = "a top-level _base_ does nothing in a file with make_cfg."
        raise ConfigError(problem, origin=origin, fix="move it inside: return dict(_base_=[...], ...).")
    return module.make_cfg


def tree_from(function: Any, effects: list[Effect]) -> Any:
    """`effects` gets what the function does outside the tree."""
    if isinstance(function, ConfigFunction):
        tree = function.tree(session := Session(effects))
        if len(session.calls) == 1 and tree is session.calls[0] is session.plain_tree:
            tree.needs_no_copy = True
    elif isinstance(getattr(function, "__wrapped__", None), ConfigFunction):  # it is decorated further
        tree = function()
    else:
        from .decorator import neko_cfg

        return tree_from(neko_cfg(function), effects)
    if type(tree) not in SEQUENCES and (type(tree) is not Node or tree.built):
        import inspect

        code = inspect.unwrap(function).__code__
        gives = "a finished object" if type(tree) is Node else repr(tree)[:40]
        origin = Origin(code.co_filename, code.co_firstlineno)
        raise ConfigError(f"{code.co_name} gives {gives}.", origin=origin, fix="end it with `return dict(...)`.")
    return tree
