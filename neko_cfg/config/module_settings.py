"""What one config sets in ordinary modules: the user's modules that are no configs.

Such a module exists once in a process, so the configs take turns. While one loads or builds, its settings are in force.
Afterwards they stay, unless what another config has built still reads the variables (python/late_readers.py).
"""

from __future__ import annotations

import contextlib
import functools
import sys
import weakref
from collections.abc import Iterable
from types import ModuleType
from typing import Any, ClassVar

from .tree import Origin

Variable = tuple[ModuleType, str]

ABSENT = object()


class ModuleSettings:
    in_force: ClassVar[ModuleSettings | None] = None  # None also while a config with no settings has its turn
    built: ClassVar[dict[int, tuple[weakref.ref[Any], ModuleSettings]]] = {}  # live objects, each with its config's

    def __init__(self) -> None:
        self.values: dict[Variable, Any] = {}
        self.origins: dict[Variable, Origin | None] = {}  # None for a copy that `from module import name` made
        self.displaced: dict[Variable, Any] = {}  # what they have taken the place of, while they are in force
        self.read_by_functions: set[Variable] = set()  # by those that building has handed out uncalled
        self._imported: set[str] = set()  # the modules that were there when they came into force

    def enforce(self) -> None:
        """Put these in force, and take back any others."""
        other = ModuleSettings.in_force
        if other is self:
            return
        if other is not None:
            other._withdraw()
        self.displaced = {(module, name): vars(module).get(name, ABSENT) for module, name in self.values}
        self._imported = set(sys.modules) if self.values else set()
        for (module, name), value in self.values.items():
            vars(module)[name] = value
        ModuleSettings.in_force = self if self.values else None

    def _withdraw(self) -> None:
        for (module, name), value in self.displaced.items():
            if vars(module).get(name) is not self.values[module, name]:  # the program has set it since
                continue
            if value is ABSENT:
                del vars(module)[name]
            else:
                vars(module)[name] = value

    def end_turn(self, earlier: ModuleSettings | None, tree: Any, has_built: bool) -> None:
        """The config has loaded or built `tree`. The `earlier` settings were in force before that."""
        if with_values := self if self.values else earlier:
            with_values._settle(self, earlier, tree, has_built)

    def _settle(self, latest: ModuleSettings, earlier: ModuleSettings | None, tree: Any, has_built: bool) -> None:
        raise NotImplementedError  # only a load that runs Python has values

    def note_built(self, objects: Iterable[Any]) -> None:
        for made in objects:
            with contextlib.suppress(TypeError):  # a list or a dict has no weak reference, and no code of the user's
                forget = functools.partial(self.built.pop, id(made))
                self.built[id(made)] = weakref.ref(made, forget), self
