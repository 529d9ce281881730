"""What a load's Python did outside the tree."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any, ClassVar

from ..tree import Origin

Variable = tuple[ModuleType, str]

_ABSENT = object()


class Surroundings:
    """An ordinary module is one for the whole process, so what a config sets in it cannot be that load's alone.

    Those settings are in force from when the config loads or builds until another one does.
    """

    in_force: ClassVar[Surroundings | None] = None

    def __init__(self) -> None:
        self.has_run_python = False
        self.statements: list[tuple[Any, dict[str, Any]]] = []  # to repeat in a written config, each with its variables
        self.secrets: dict[str, str] = {}  # those of the environment before the Python ran, which may remove them
        self.modules: list[ModuleType] = []  # those that define classes or functions, kept for the config
        self._settings: dict[Variable, Any] = {}
        self._origins: dict[Variable, Origin | None] = {}  # of the settings that no kept statement makes
        self._displaced: dict[Variable, Any] = {}
        self._imported: set[str] = set()  # the modules that were there when the settings came into force

    @property
    def unwritten(self) -> dict[Variable, Any]:
        """The settings that repeating the `statements` would not make."""
        return {variable: self._settings[variable] for variable in self._origins}

    def keep_statement(self, statement: Any, variables: dict[str, Any]) -> None:
        self.statements.append((statement, variables))
        lines = [Origin(variables["__file__"], line) for line in range(statement.lineno, statement.end_lineno + 1)]
        self._origins = {variable: origin for variable, origin in self._origins.items() if origin not in lines}

    def set_variable(
        self, module: ModuleType, name: str, value: Any, origin: Origin | None, reaches_copies: bool = True
    ) -> list[Variable]:
        """Set it, and the copies that `from module import name` has made of it. Give all of those."""
        self.enforce()
        self._imported = self._imported or set(sys.modules)
        variables = [(module, name)]
        for variable in variables if reaches_copies else ():
            variables += [copy for copy in _copies(variable) if copy not in variables]
        for variable in variables:
            self._displaced.setdefault(variable, vars(variable[0]).get(variable[1], _ABSENT))
            self._settings[variable] = vars(variable[0])[variable[1]] = value
            self._origins[variable] = origin if variable == variables[0] else None
        Surroundings.in_force = self
        return variables

    def adopt_copies(self) -> list[tuple[Variable, Variable]]:
        """Count as set the copies that were imported under a setting, and give each with its original."""
        self.enforce()
        adopted, originals = [], list(self._settings)
        for original in originals:
            for copy in _copies(original):
                if copy not in self._settings:
                    self._settings[copy], self._displaced[copy] = self._settings[original], self._displaced[original]
                    self._origins[copy] = None
                    originals.append(copy)
                    adopted.append((copy, original))
        return adopted

    def enforce(self) -> None:
        """Put this load's settings in force, and take back those of any other."""
        other = Surroundings.in_force
        if other is self:
            return
        if other is not None:
            other._withdraw()
        self._displaced = {(module, name): vars(module).get(name, _ABSENT) for module, name in self._settings}
        self._imported = set(sys.modules) if self._settings else set()
        for (module, name), value in self._settings.items():
            vars(module)[name] = value
        Surroundings.in_force = self if self._settings else None

    def _withdraw(self) -> None:
        from .dependants import computed_from, own_modules_imported

        self.adopt_copies()
        # What a module computed from a setting while it was imported cannot be taken back. It is imported afresh.
        for module in own_modules_imported():
            is_new = module.__name__ not in self._imported
            if is_new and any(any(computed_from(variable, module)) for variable in self._settings):
                _forget(module)
        for (module, name), value in self._displaced.items():
            if vars(module).get(name) is not self._settings[module, name]:  # the program has set it since
                continue
            if value is _ABSENT:
                del vars(module)[name]
            else:
                vars(module)[name] = value


def _copies(variable: Variable) -> list[Variable]:
    from .dependants import copies_of, own_modules_imported  # few loads set a variable

    return [copy for importer in own_modules_imported() for copy in copies_of(variable, importer)]


def _forget(module: ModuleType) -> None:
    package, _, name = module.__name__.rpartition(".")
    sys.modules.pop(module.__name__, None)
    getattr(sys.modules.get(package), "__dict__", {}).pop(name, None)
