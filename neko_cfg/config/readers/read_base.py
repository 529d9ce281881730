"""mmengine's `with read_base():` files. Parents are imported as variables, and all else stays a dotted name."""

from __future__ import annotations

import ast
import builtins
import contextlib
import os
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any, NamedTuple, NoReturn

from .. import limits
from ..capture import HasTree
from ..errors import ConfigError
from ..files import Files, package_folders
from ..imports import search_roots
from ..python.modules import Modules
from ..python.session import Session
from ..python.sites import Sites
from ..tree import BASE, Node, Origin
from .mmengine_dict import inherited
from .mmengine_syntax import Placeholders, assigned, keys_of, parsed

_READ_BASE = "read_base"


def is_lazy(syntax: ast.Module) -> bool:
    """Whether a file is of this kind: it has the `with` block, or imports only to store, a `type` among them."""
    if any(map(_is_read_base, syntax.body)):
        return True
    names = _imported_names(syntax, with_standard_library=False)
    if not names or any(BASE in assigned(statement) for statement in syntax.body):
        return False
    has_type = False
    for parent in ast.walk(syntax):
        for child in ast.iter_child_nodes(parent) if type(parent) is not ast.Attribute else ():
            if _first_name(child) in names:
                if not isinstance(parent, (ast.keyword, ast.Dict, ast.List, ast.Tuple, ast.Assign)):
                    return False
                has_type |= getattr(parent, "arg", None) == "type" or _is_type_item(parent, child)
    return has_type


def read_lazily(syntax: ast.Module, file: str, files: Files, modules: Modules) -> Node:
    with Session() as session:
        variables, origins, imported = _Reader(files, modules).run(file, syntax)
    keys = keys_of({name: value for name, value in variables.items() if name not in imported}, file)
    return session.tree(session.own(keys, origins), Origin(file, 1))


class Imported(HasTree):
    """What an import gives in such a file: a name, which building turns into the object."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __getattr__(self, attribute: str) -> Imported:
        if attribute == "__all__":
            raise ConfigError(f"`from {self.__name__} import *` is not read.", fix="import the names that are used.")
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        return Imported(f"{self.__name__}.{attribute}")

    def __call__(self, *arguments: Any, **keywords: Any) -> NoReturn:
        problem = f"{self.__name__} is only a name while a file with read_base loads, so its value cannot be used."
        raise ConfigError(problem, fix=f"store it, as in dict(type={self}, ...), or write a config with make_cfg.")

    __bool__ = __iter__ = __getitem__ = __call__

    def __str__(self) -> str:
        return self.__name__.rpartition(".")[2]

    def _as_tree(self) -> str:
        return f"${{lazy_import:{self.__name__}}}"


class _Result(NamedTuple):
    variables: dict[str, Any]
    origins: dict[str, Origin]
    imported: set[str]  # these are no keys


class _Reader:
    def __init__(self, files: Files, modules: Modules) -> None:
        self._files, self._modules = files, modules
        self._results: dict[str, _Result] = {}
        self._running: list[str] = []

    def run(self, file: str, syntax: ast.Module) -> _Result:
        sites = Sites(file)
        own = {name: sites.origin(statement) for statement in syntax.body for name in assigned(statement)}
        if BASE in own:
            problem = "mmengine's _base_ and its read_base cannot be mixed."
            raise ConfigError(problem, origin=own[BASE], fix="import the parents inside `with read_base():`.")
        importer = _Importer(self, file)
        imported = _imported_names(syntax, with_standard_library=True)
        module = self._modules.blank(file, sites)
        vars(module)["__builtins__"] = {**vars(builtins), "__import__": importer}
        self._running.append(file)
        self._modules.run(Placeholders(sites).visit(syntax), module, sites)
        self._running.pop()
        variables = {name: value for name, value in vars(module).items() if not name.startswith("__")}
        origins = {name: origin for parent in importer.parents for name, origin in parent.origins.items()}
        return _Result(variables, origins | own, imported.union(*(parent.imported for parent in importer.parents)))

    def parent(self, name: str, level: int, child: str) -> _Result:
        top, *rest = steps = name.split(".")
        if level:
            stems = [os.path.join(child, *[".."] * level, *steps)]
        else:
            stems = [os.path.join(root, *steps) for root in search_roots(child)]
            stems += [os.path.join(folder, *rest) for folder in package_folders(top)]
        file = next(filter(self._files.exists, (f"{os.path.normpath(stem)}.py" for stem in stems)), None)
        if file is None:
            problem = f"there is no parent config {'.' * level}{name}."
            raise ConfigError(problem, fix=f"it would be {os.path.normpath(stems[0])}.py; check the dots and the name.")
        if (file := self._files.real_path(file)) in self._running or len(self._running) > limits.NESTING:
            chain = " -> ".join(map(os.path.basename, [*self._running, file][-limits.NESTING // 10 :]))
            raise ConfigError(f"a config inherits from itself, or too deeply: {chain}.", fix="remove one import.")
        if file not in self._results:
            self._results[file] = self.run(file, parsed(self._files.text(file), file))
        return self._results[file]


class _Importer:
    """One file's `__import__`."""

    def __init__(self, reader: _Reader, file: str) -> None:
        self._reader, self._file = reader, file
        self._is_reading_base = False
        self._copies: dict[int, ModuleType] = {}
        self.parents: list[_Result] = []

    def __call__(self, name: str, scope: Any = None, _: Any = None, wanted: Any = (), level: int = 0) -> Any:
        if self._is_reading_base:
            return self._parent(name, wanted, level)
        if level:
            raise ConfigError("a relative import is read only as a parent.", fix="put it inside `with read_base():`.")
        if name.partition(".")[0] in sys.stdlib_module_names:
            return builtins.__import__(name, None, None, wanted)
        module = Imported(name if wanted else name.partition(".")[0])
        vars(module)[_READ_BASE] = self._read_base
        return module

    @contextlib.contextmanager
    def _read_base(self) -> Iterator[None]:
        self._is_reading_base = True
        yield
        self._is_reading_base = False

    def _parent(self, name: str, wanted: Any, level: int) -> ModuleType:
        if not (name and wanted):
            raise ConfigError("this import is not read inside read_base.", fix="write `from .parent import *`.")
        result = self._reader.parent(name, level, self._file)
        if id(result) not in self._copies:
            module = self._copies[id(result)] = ModuleType(name)
            vars(module).update({key: inherited(value, is_copy=True) for key, value in result.variables.items()})
            vars(module)["__all__"] = list(result.variables)
            self.parents.append(result)
        return self._copies[id(result)]


def _is_read_base(statement: ast.stmt) -> bool:
    return type(statement) is ast.With and ast.unparse(statement.items[0]).endswith(f"{_READ_BASE}()")


def _imported_names(syntax: ast.Module, with_standard_library: bool) -> set[str]:
    return {
        alias.asname or alias.name.partition(".")[0]
        for statement in syntax.body
        if isinstance(statement, (ast.Import, ast.ImportFrom)) and not getattr(statement, "level", 0)
        for alias in statement.names
        if with_standard_library
        or getattr(statement, "module", alias.name).partition(".")[0] not in sys.stdlib_module_names
    }


def _first_name(expression: ast.AST) -> str | None:
    while type(expression) is ast.Attribute:
        expression = expression.value
    return expression.id if type(expression) is ast.Name else None


def _is_type_item(parent: ast.AST, value: ast.AST) -> bool:
    pairs = zip(parent.keys, parent.values, strict=True) if type(parent) is ast.Dict else ()
    return any(item is value and getattr(key, "value", None) == "type" for key, item in pairs)
