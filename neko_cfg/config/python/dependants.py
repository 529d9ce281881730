"""What ordinary modules took from another module's variable while they were imported."""

from __future__ import annotations

import ast
import linecache
import sys
from collections.abc import Iterator
from types import ModuleType

from ..imports import is_own_file
from ..module_settings import Variable
from .source import parse
from .statements import Statement


def own_modules_imported() -> list[ModuleType]:
    """The user's ordinary modules. The running script is none: a config sets nothing in it."""
    found = {id(module): module for name, module in list(sys.modules.items()) if _is_own(name, module)}
    return list(found.values())


def _is_own(name: str, module: ModuleType) -> bool:
    file = vars(module).get("__file__") if type(module) is ModuleType else None
    is_program = name in ("__main__", "__mp_main__") or name.partition(".")[0] == "neko_cfg"
    return isinstance(file, str) and file.endswith(".py") and is_own_file(file) and not is_program


def copies_of(variable: Variable, importer: ModuleType) -> Iterator[Variable]:
    """The variables that `importer` got by `from module import name`, and that still hold the same value."""
    module, name = variable
    value = vars(module).get(name, importer)
    may_have_copy = any(held is value for held in vars(importer).values())
    for syntax in _top_level(importer, module.__name__.rpartition(".")[2]) if may_have_copy else ():
        if type(syntax) is ast.ImportFrom and _source_of(syntax, importer) == module.__name__:
            bound = [alias.asname or name for alias in syntax.names if alias.name in (name, "*")]
            yield from ((importer, copy) for copy in bound if vars(importer).get(copy, importer) is value)


def computed_from(variable: Variable, user: ModuleType) -> Iterator[Statement]:
    """The top-level statements of `user` that read a variable, its own or one of a module that it imports."""
    module, name = variable
    holders = {(user, key) for key, held in vars(user).items() if _leads_to(held, module)}
    for syntax in _top_level(user, name) if user is module or holders else ():
        statement = Statement(syntax, user, [])
        if variable in statement.reads or (holders & statement.reads and name in statement.attributes):
            yield statement


def _leads_to(held: object, module: ModuleType) -> bool:
    return type(held) is ModuleType and f"{module.__name__}.".startswith(f"{held.__name__}.")


def _top_level(module: ModuleType, word: str) -> list[ast.stmt]:
    """Its statements, if its text has that word."""
    text = "".join(linecache.getlines(file := str(module.__file__), vars(module)))
    return parse(text, file).body if word in text else []


def _source_of(syntax: ast.ImportFrom, importer: ModuleType) -> str:
    package = (importer.__package__ or "").split(".")
    start = package[: len(package) + 1 - syntax.level] if syntax.level else []
    return ".".join([*start, *filter(None, [syntax.module])])
