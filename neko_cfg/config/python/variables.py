"""The variables of one load's modules, and who may set them."""

from __future__ import annotations

import ast
import contextlib
import os
from collections.abc import Iterator
from types import CodeType, ModuleType
from typing import Any

from ..errors import ConfigError, suggest
from ..module_settings import Variable
from ..tree import Origin, same
from .frames import running_line
from .namespaces import SET_VARIABLE
from .ordinary import PythonSettings
from .settings import IMPORTED, LATE_FIX, Setting, running_setter, stale_error
from .source import compiled


class Variables:
    def __init__(self) -> None:
        self.ordinary = PythonSettings()
        self._settings: dict[str, dict[str, Setting]] = {}  # by file, since one with no make_cfg may run twice
        self._in_ordinary: dict[Variable, Origin | None] = {}  # the changes made in ordinary modules, and where
        self._statements: dict[ModuleType, list[ast.stmt]] = {}  # in the order in which the modules finished

    @contextlib.contextmanager
    def running(self, statements: list[ast.stmt], module: ModuleType) -> Iterator[tuple[CodeType, dict[str, Any], Any]]:
        """The arguments of the `exec` that runs more of a module. Its variables that are set already keep those values.

        The caller does that itself, since each frame between two imports shortens the longest chain of files.
        """
        self._statements.setdefault(module, []).extend(filter(_may_compute, statements))
        if settings := self._settings_of(module):
            for setting in settings.values():
                if setting.mistake:
                    raise setting.mistake
            statements = self._follower().unsuperseded(statements, module)
        yield self._to_execute(statements, module)
        self._statements[module] = self._statements.pop(module)

    def assign(self, module: ModuleType, name: str, value: Any, follows: bool) -> set[Variable]:
        """Set a config module's variable from outside it, and give all the variables that this changed."""
        if name not in vars(module) and not name.startswith("__"):
            raise _no_variable(module, name, None)
        if not self._record(module, name, value):
            return set()
        before, vars(module)[name] = vars(module).get(name), value
        return self._follow((module, name)) if follows and not same(before, value) else {(module, name)}

    def assign_ordinary(self, module: ModuleType, name: str, value: Any) -> None:
        """Set a variable of a module that exists only once. It may yet be read as a parent, too."""
        is_new = name not in vars(module)
        if self._record(module, name, value, _no_variable(module, name, running_line()) if is_new else None):
            for variable in self.share((module, name), value):
                self._follow(variable)

    def share(self, variable: Variable, value: Any) -> list[Variable]:
        """Put a value in force in an ordinary module, and give the variables that this changed."""
        is_same = variable[1] in vars(variable[0]) and same(getattr(*variable), value)
        changed = self.ordinary.set_variable(*variable, value, running_line())
        self._in_ordinary |= {} if is_same else dict.fromkeys(changed, running_line())
        return [] if is_same else changed

    def refuse_stale_ordinary(self) -> None:
        """Modules may have been imported since a setting, so each is looked at again."""
        for copy, original in self.ordinary.adopt_copies() if self._in_ordinary else ():
            self._in_ordinary.setdefault(copy, self._in_ordinary.get(original))
        for variable, origin in self._in_ordinary.items():
            self._follower().refuse_stale_ordinary(variable, origin)

    def _record(self, module: ModuleType, name: str, value: Any, mistake: ConfigError | None = None) -> bool:
        """Note a setting, unless an earlier one wins over it."""
        setter, settings = running_setter(), self._settings_of(module)
        # A file wins over those that it imports. Otherwise the first wins: it is the child, or the first parent.
        if setter and name in settings and settings[name].setter not in (None, *setter[IMPORTED]):
            return False
        for other in self._statements:
            if other is not module and self._settings_of(other) is settings and name in vars(other):
                raise stale_error((module, name), Origin(str(other.__file__), 1), LATE_FIX)
        settings[name] = Setting(value, setter.get("__file__"), running_line(), mistake)
        return True

    def _settings_of(self, module: ModuleType) -> dict[str, Setting]:
        file = str(vars(module).get("__file__"))
        return self._settings.setdefault(file if SET_VARIABLE in vars(module) else os.path.realpath(file), {})

    def _follow(self, changed: Variable) -> set[Variable]:
        return self._follower().follow(changed) if running_setter() else {changed}  # else the load is over

    def _follower(self) -> Any:
        from .following import Follower  # few loads set a variable

        return Follower(self._statements, self._settings_of, self._execute)

    def _execute(self, statements: list[ast.stmt], module: ModuleType) -> None:
        exec(*self._to_execute(statements, module))

    def _to_execute(self, statements: list[ast.stmt], module: ModuleType) -> tuple[CodeType, dict[str, Any], Any]:
        settings, code = self._settings_of(module), compiled(ast.Module(statements, []), str(module.__file__))
        return code, vars(module), _Pinned(vars(module), settings) if settings else None


class _Pinned:
    """A module's variables as its own statements see them, once a child has set some."""

    def __init__(self, variables: dict[str, Any], settings: dict[str, Setting]) -> None:
        self._variables, self._settings = variables, settings

    def __getitem__(self, name: str) -> Any:
        return self._variables[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self._variables[name] = self._settings[name].value if name in self._settings else value

    def __delitem__(self, name: str) -> None:
        del self._variables[name]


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
