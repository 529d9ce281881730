"""A child setting another module's variable. What was computed from the variable follows, or the load is refused."""

from __future__ import annotations

import ast
import linecache
import os
from collections.abc import Iterator
from types import ModuleType
from typing import Any, NamedTuple

from ..errors import ConfigError, suggest
from ..surroundings import Surroundings
from ..tree import Origin, same
from .frames import config_frames, running_line
from .namespaces import SET_VARIABLE
from .source import compiled, parse
from .sources import is_source
from .statements import Statement, Variable, imported_from, reached_from

IMPORTED = "__neko_imported__"  # in a config module, its file and those of all that it imports
HAS_RUN = "__neko_has_run__"  # in a config module, that its make_cfg has given its tree

_FIX = "compute that value inside make_cfg(), or in a function that it calls."
_LATE_FIX = "import the file that sets it, where now a path names it, so that it runs first."


class _Setting(NamedTuple):
    value: Any
    setter: str | None
    origin: Origin | None
    mistake: ConfigError | None  # what is wrong with it, should the module turn out to be a parent


class Variables:
    """The variables of one load's config modules."""

    def __init__(self) -> None:
        self._settings: dict[str, dict[str, _Setting]] = {}  # by file, since one with no make_cfg may run twice
        self._unchecked: list[Variable] = []
        self._statements: dict[ModuleType, list[ast.stmt]] = {}  # in the order in which the modules finished

    def run(self, statements: list[ast.stmt], module: ModuleType) -> None:
        """Run more of a module's top level. Its variables that are set already keep those values."""
        self._statements.setdefault(module, []).extend(filter(_may_compute, statements))
        if settings := self._settings_of(module):
            for setting in settings.values():
                if setting.mistake:
                    raise setting.mistake
            statements = [part for part in statements if not self._is_superseded(Statement(part, module, []))]
        self._execute(statements, module)
        self._statements[module] = self._statements.pop(module)

    def assign(self, module: ModuleType, name: str, value: Any) -> set[Variable]:
        """Set a config module's variable from outside it, and give all the variables that this changed."""
        if name not in vars(module) and not name.startswith("__"):
            raise _no_variable(module, name, None)
        if not self._record(module, name, value):
            return set()
        before, vars(module)[name] = vars(module).get(name), value
        return {(module, name)} if same(before, value) else self._follow((module, name))

    def assign_ordinary(self, module: ModuleType, name: str, value: Any, surroundings: Surroundings) -> None:
        """Set a variable of a module that exists only once. It may yet be read as a parent, too."""
        is_new, before = name not in vars(module), vars(module).get(name)
        if self._record(module, name, value, _no_variable(module, name, running_line()) if is_new else None):
            surroundings.set_variable(module, name, value)
            if not same(before, value):
                self._unchecked.append((module, name))
                self._follow((module, name))

    def refuse_stale_ordinary(self) -> None:
        """An ordinary module cannot be run again, so whatever it computed from a variable must be set as well."""
        while self._unchecked:
            changed = module, name = self._unchecked.pop()
            file = str(module.__file__)
            for syntax in parse("".join(linecache.getlines(file, vars(module))), file).body:
                statement = Statement(syntax, module, [])
                if changed in statement.reads and not all(map(self._is_set, statement.changes)):
                    fix = "set what that line computes as well, or compute it inside a function."
                    raise _stale(changed, statement.origin, fix, self._settings_of(module)[name].origin)

    def _record(self, module: ModuleType, name: str, value: Any, mistake: ConfigError | None = None) -> bool:
        """Note a setting, unless an earlier one wins over it."""
        setter, settings = _setter(), self._settings_of(module)
        # A file wins over those that it imports. Otherwise the first wins: it is the child, or the first parent.
        if setter and name in settings and settings[name].setter not in (None, *setter[IMPORTED]):
            return False
        for other in self._statements:
            if other is not module and self._settings_of(other) is settings and name in vars(other):
                raise _stale((module, name), Origin(str(other.__file__), 1), _LATE_FIX)
        settings[name] = _Setting(value, setter.get("__file__"), running_line(), mistake)
        return True

    def _settings_of(self, module: ModuleType) -> dict[str, _Setting]:
        file = str(vars(module).get("__file__"))
        return self._settings.setdefault(file if SET_VARIABLE in vars(module) else os.path.realpath(file), {})

    def _follow(self, changed: Variable) -> set[Variable]:
        """Run again the statements that computed something from a variable, with all that they need as it then was."""
        lines = {id(frame.f_globals): frame.f_lineno for frame in config_frames() if frame.f_code.co_name == "<module>"}
        statements, setter = list(self._finished_statements(lines, changed[0])), _setter()
        if not setter:  # the program sets it after the load, as plain Python
            return {changed}
        stale, again = {changed}, set[Statement]()
        while due := [part for part in statements if part not in again and self._is_due(part, changed, stale)]:
            for statement in due:
                again.add(statement)
                if _is_own(statement, lines, setter):
                    stale |= statement.binds if self._follows_in_setter(statement, changed, stale) else set()
                    continue
                later = [other.changes for other in statements[statements.index(statement) :]]
                needed = statement.changes | (statement.reads & set().union(*later))
                stale |= {variable for variable in needed if not self._is_set(variable)}
        chosen = [part for part in statements if part in again and not self._is_superseded(part)]
        chosen = [
            part for part in chosen if not _is_own(part, lines, setter) or self._follows_in_setter(part, changed, stale)
        ]
        self._refuse_what_cannot_follow(chosen, changed, stale)
        for statement in chosen:
            futures = [part for part in self._statements[statement.module] if _is_future_import(part)]
            self._execute([*futures, statement.syntax], statement.module)
        return stale

    def _finished_statements(self, running_lines: dict[int, int], changed: ModuleType) -> Iterator[Statement]:
        modules = [*self._statements, changed]
        for module in sorted(self._statements, key=lambda module: id(vars(module)) in running_lines):
            for syntax in self._statements[module]:
                if (syntax.end_lineno or 0) < running_lines.get(id(vars(module)), float("inf")):
                    yield from (Statement(part, module, modules) for part in _one_name_each(syntax, modules))

    def _is_due(self, statement: Statement, changed: Variable, stale: set[Variable]) -> bool:
        return not stale.isdisjoint(statement.reads | (statement.changes - {changed}))

    def _follows_in_setter(self, statement: Statement, changed: Variable, stale: set[Variable]) -> bool:
        """The setter's earlier lines saw the old value, as in Python. They may not keep what was computed from it."""
        if not (statement.reads | statement.changes) & (stale - {changed}):
            return False
        if type(statement.syntax) is not ast.ImportFrom or not statement.reads & stale:
            raise _stale(changed, statement.origin, f"set {changed[1]} above that line.")
        return True

    def _is_set(self, variable: Variable) -> bool:
        return variable[1] in self._settings_of(variable[0])

    def _is_superseded(self, statement: Statement) -> bool:
        """Whether a statement only fills in a value that the child has replaced, and would now change the child's."""
        replaced = [variable for variable in statement.mutates if self._is_set(variable)]
        if replaced and (
            len(replaced) < len(statement.mutates) or (statement.binds - set(replaced) and not _is_loop(statement))
        ):
            raise _stale(replaced[0], statement.origin, _FIX, self._settings_of(replaced[0][0])[replaced[0][1]].origin)
        return bool(replaced)

    def _refuse_what_cannot_follow(self, chosen: list[Statement], changed: Variable, stale: set[Variable]) -> None:
        made_anew = set[Variable]().union(*(part.binds for part in chosen if type(part.syntax) is not ast.ImportFrom))
        for statement in chosen:
            foreign = [vars(module).get(name) for module, name in statement.mutates - made_anew]
            if statement.changes_library or any(type(held) in (list, dict, set) or is_source(held) for held in foreign):
                raise _stale(changed, statement.origin, _FIX)
        for module in self._statements:
            function = vars(module).get("make_cfg")
            if vars(module).get(HAS_RUN) and not stale.isdisjoint(reached_from(function) | {(module, "make_cfg")}):
                raise _stale(changed, vars(module)[HAS_RUN], _LATE_FIX)

    def _execute(self, statements: list[ast.stmt], module: ModuleType) -> None:
        file = str(module.__file__)
        settings = self._settings.get(file)
        code = compiled(ast.Module(statements, []), file)
        exec(code, vars(module), _Pinned(vars(module), settings) if settings else None)  # type: ignore[arg-type]


class _Pinned:
    """A module's variables as its own statements see them, once a child has set some."""

    def __init__(self, variables: dict[str, Any], settings: dict[str, _Setting]) -> None:
        self._variables, self._settings = variables, settings

    def __getitem__(self, name: str) -> Any:
        return self._variables[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self._variables[name] = self._settings[name].value if name in self._settings else value

    def __delitem__(self, name: str) -> None:
        del self._variables[name]


def _setter() -> dict[str, Any]:
    """The variables of the config module whose code is running."""
    return next((frame.f_globals for frame in config_frames() if IMPORTED in frame.f_globals), {})


def _no_variable(module: ModuleType, name: str, origin: Origin | None) -> ConfigError:
    names = [key for key, held in vars(module).items() if not (key[0] == "_" or isinstance(held, ModuleType))]
    problem = f"{os.path.basename(str(module.__file__))} has no variable {name!r} to set."
    return ConfigError(problem, origin=origin, fix=suggest(name, names))


def _may_compute(statement: ast.stmt) -> bool:
    """A bare `def` computes nothing, and make_cfg's syntax is too large to keep."""
    if type(statement) is not ast.FunctionDef:
        return True
    marks = [mark for mark in statement.decorator_list if getattr(mark, "id", None) != "__neko_expands__"]
    return bool(marks or statement.args.defaults or any(statement.args.kw_defaults))


def _one_name_each(syntax: ast.stmt, modules: list[ModuleType]) -> list[ast.stmt]:
    """A `from parent import ...` as one statement for each name, so that only those that change are taken again."""
    sources = imported_from(syntax, modules)
    if not sources or not isinstance(syntax, ast.ImportFrom):
        return [syntax]
    names = syntax.names
    if names[0].name == "*":
        public = vars(sources[0]).get("__all__") or [name for name in vars(sources[0]) if name[0] != "_"]
        names = [ast.copy_location(ast.alias(name), syntax) for name in public]
    return [ast.copy_location(ast.ImportFrom(syntax.module, [name], syntax.level), syntax) for name in names]


def _is_own(statement: Statement, running_lines: dict[int, int], setter: dict[str, Any]) -> bool:
    """Whether a statement is the setter's, or that of a file which is importing the setter."""
    return vars(statement.module) is setter or id(vars(statement.module)) in running_lines


def _is_loop(statement: Statement) -> bool:
    return type(statement.syntax) is ast.For and len(statement.syntax.body) == 1


def _is_future_import(statement: ast.stmt) -> bool:
    return type(statement) is ast.ImportFrom and statement.module == "__future__"


def _stale(variable: Variable, computed: Origin, fix: str, origin: Origin | None = None) -> ConfigError:
    problem = f"{variable[1]} is set here, but a line has already used its old value in a way that cannot be redone."
    return ConfigError(problem, origin=origin or running_line(), fix=fix, related=[("that line is", computed)])
