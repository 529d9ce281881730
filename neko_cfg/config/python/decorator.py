"""`@neko_cfg` on a function that was compiled as plain Python: in a library, a class or a notebook cell."""

from __future__ import annotations
import __future__

import ast
import functools
import linecache
from collections.abc import Callable
from types import CellType, CodeType, FunctionType
from typing import Any, TypeVar

from ..errors import ConfigError
from ..tree import Origin
from .functions import ConfigFunction
from .interpreter import Interpreter
from .rewrite import Rewriter
from .scopes import first_line, spellings_in
from .sites import Sites
from .source import compiled, parse

Function = TypeVar("Function", bound=Callable[..., Any])


def neko_cfg(function: Function) -> Function:
    """Make a function config code: its calls wait, and a config that calls it expands it in place."""
    return _rewritten(function)


def _rewritten(function: Any) -> Any:
    if isinstance(function, ConfigFunction):
        return function
    if isinstance(function, (staticmethod, classmethod)):
        return type(function)(_rewritten(function.__func__))
    if not isinstance(function, FunctionType) or hasattr(function, "__wrapped__") or function.__name__ == "<lambda>":
        raise ConfigError(f"@neko_cfg cannot rewrite {function!r}.", fix="put it directly above a plain `def`.")
    old = function.__code__
    linecache.checkcache(old.co_filename)
    source = _source_file(old.co_filename, _Lines(linecache.getlines(old.co_filename, function.__globals__)))
    code = source.rewritten(old)
    cells = {name: CellType(method) for name, method in source.interpreter.names().items()}
    cells |= zip(old.co_freevars, function.__closure__ or (), strict=True)
    closure = tuple(cells[name] for name in code.co_freevars)
    body = FunctionType(code, function.__globals__, None, function.__defaults__, closure)
    body.__kwdefaults__ = function.__kwdefaults__
    return ConfigFunction(functools.update_wrapper(body, function))


class _Lines:
    """A file's lines as a cache key that is quick to compare: linecache keeps one list until the file changes."""

    def __init__(self, lines: list[str]) -> None:
        self.lines = lines

    def __hash__(self) -> int:
        return id(self.lines)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Lines) and other.lines is self.lines


class _SourceFile:
    """Parsed once, however many of its functions are decorated."""

    def __init__(self, file: str, lines: _Lines) -> None:
        module = parse(text := "".join(lines.lines), file)
        self._sites, self._spellings = Sites(file, text), spellings_in(module)
        self.interpreter = Interpreter(self._sites)
        self._codes: dict[tuple[int, str], CodeType] = {}
        self._definitions = {
            (first_line(node), node.name): node for node in ast.walk(module) if type(node) is ast.FunctionDef
        }

    def rewritten(self, old: CodeType) -> CodeType:
        key = old.co_firstlineno, old.co_name
        if key not in self._definitions:
            fix = "define it with `def` in a file or a notebook cell."
            raise ConfigError(
                f"cannot find the source of {old.co_name}.", origin=Origin(old.co_filename, key[0]), fix=fix
            )
        if key not in self._codes:
            self._codes[key] = self._compile(self._definitions[key], old)
        return self._codes[key]

    def _compile(self, definition: ast.FunctionDef, old: CodeType) -> CodeType:
        Rewriter(self._sites, self._spellings, old.co_freevars).function(definition)
        definition.decorator_list = []
        # The scaffold is never run. It makes these names free variables, and mangles private ones as before.
        owners = [name for name in old.co_qualname.split(".")[-2:-1] if name.isidentifier()] or ["_"]
        free = ", ".join({*old.co_freevars, *self.interpreter.names()})
        guard = "" if owners[0] in old.co_freevars else f"global {owners[0]}"
        scaffold: Any = ast.parse(f"def scaffold({free}):\n {guard}\n class {owners[0]}: pass")
        scaffold.body[0].body[-1].body = [definition]
        code = compiled(scaffold, old.co_filename, __future__.annotations.compiler_flag)
        for name in ("scaffold", owners[0], old.co_name):
            code = [part for part in code.co_consts if isinstance(part, CodeType) and part.co_name == name][-1]
        return code.replace(co_qualname=old.co_qualname)


_source_file = functools.lru_cache(maxsize=16)(_SourceFile)
