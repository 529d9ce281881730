"""Making settings in ordinary modules, and finding the copies that other modules took of those variables."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any

from ..module_settings import ABSENT, ModuleSettings, Variable
from ..tree import Origin


class PythonSettings(ModuleSettings):
    """Those of a load that runs Python."""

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
            self.displaced.setdefault(variable, vars(variable[0]).get(variable[1], ABSENT))
            self.values[variable] = vars(variable[0])[variable[1]] = value
            self.origins[variable] = origin if variable == variables[0] else None
        ModuleSettings.in_force = self
        return variables

    def adopt_copies(self) -> list[tuple[Variable, Variable]]:
        """Count as set the copies that were imported under a setting, and give each with its original."""
        self.enforce()
        adopted, originals = [], list(self.values)
        for original in originals:
            for copy in _copies(original):
                if copy not in self.values:
                    self.values[copy], self.displaced[copy] = self.values[original], self.displaced[original]
                    self.origins[copy] = None
                    originals.append(copy)
                    adopted.append((copy, original))
        return adopted

    def _settle(self, latest: ModuleSettings, earlier: ModuleSettings | None, tree: Any, has_built: bool) -> None:
        from .late_readers import lasting_owners

        owners, refusal = lasting_owners(latest, earlier, tree, has_built)
        (latest if all(owner is latest for owner in owners.values()) else _combined(owners)).enforce()
        if refusal:
            raise refusal

    def _withdraw(self) -> None:
        from .dependants import computed_from, own_modules_imported

        self.adopt_copies()
        # What a module computed from a setting while it was imported cannot be taken back. It is imported afresh.
        for module in own_modules_imported():
            is_new = module.__name__ not in self._imported
            if is_new and any(any(computed_from(variable, module)) for variable in self.values):
                _forget(module)
        super()._withdraw()


def _combined(owners: dict[Variable, ModuleSettings]) -> PythonSettings:
    combined = PythonSettings()
    for variable, owner in owners.items():
        combined.read_by_functions |= owner.read_by_functions & {variable}
        if variable in owner.values:
            combined.values[variable], combined.origins[variable] = owner.values[variable], owner.origins[variable]
    return combined


def _copies(variable: Variable) -> list[Variable]:
    from .dependants import copies_of, own_modules_imported  # few loads set a variable

    return [copy for importer in own_modules_imported() for copy in copies_of(variable, importer)]


def _forget(module: ModuleType) -> None:
    package, _, name = module.__name__.rpartition(".")
    sys.modules.pop(module.__name__, None)
    getattr(sys.modules.get(package), "__dict__", {}).pop(name, None)
