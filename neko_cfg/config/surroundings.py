"""What a load's Python did outside the tree."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any, ClassVar

from .tree import Origin

Variable = tuple[ModuleType, str]

ABSENT = object()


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

    def enforce(self) -> None:
        """Put this load's settings in force, and take back those of any other."""
        other = Surroundings.in_force
        if other is self:
            return
        if other is not None:
            other._withdraw()
        self._displaced = {(module, name): vars(module).get(name, ABSENT) for module, name in self._settings}
        self._imported = set(sys.modules) if self._settings else set()
        for (module, name), value in self._settings.items():
            vars(module)[name] = value
        Surroundings.in_force = self if self._settings else None

    def _withdraw(self) -> None:
        for (module, name), value in self._displaced.items():
            if vars(module).get(name) is not self._settings[module, name]:  # the program has set it since
                continue
            if value is ABSENT:
                del vars(module)[name]
            else:
                vars(module)[name] = value
