"""Settings in ordinary modules: the user's modules that are no configs, and so exist once in a process."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any

from ..surroundings import ABSENT, Surroundings, Variable
from ..tree import Origin


class PythonSurroundings(Surroundings):
    """Those of a load that runs Python."""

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
            self._displaced.setdefault(variable, vars(variable[0]).get(variable[1], ABSENT))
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

    def _withdraw(self) -> None:
        from .dependants import computed_from, own_modules_imported

        self.adopt_copies()
        # What a module computed from a setting while it was imported cannot be taken back. It is imported afresh.
        for module in own_modules_imported():
            is_new = module.__name__ not in self._imported
            if is_new and any(any(computed_from(variable, module)) for variable in self._settings):
                _forget(module)
        super()._withdraw()


def _copies(variable: Variable) -> list[Variable]:
    from .dependants import copies_of, own_modules_imported  # few loads set a variable

    return [copy for importer in own_modules_imported() for copy in copies_of(variable, importer)]


def _forget(module: ModuleType) -> None:
    package, _, name = module.__name__.rpartition(".")
    sys.modules.pop(module.__name__, None)
    getattr(sys.modules.get(package), "__dict__", {}).pop(name, None)
