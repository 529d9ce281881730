"""What was computed from a variable that a child then sets: it follows, or the load is refused."""

from __future__ import annotations

import ast
import os
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from ..module_settings import Variable
from ..tree import Origin
from .dependants import computed_from, own_modules_imported
from .effects import Reporting
from .frames import config_frames
from .settings import HAS_RUN, LATE_FIX, Setting, running_setter, stale_error
from .sources import is_source
from .statements import Statement, imported_from, reached_from

_FIX = "compute that value inside make_cfg(), or in a function that it calls."


class Follower:
    """`statements` are each module's, in the order in which the modules finished. `execute` runs some again."""

    def __init__(
        self,
        statements: dict[ModuleType, list[ast.stmt]],
        settings_of: Callable[[ModuleType], dict[str, Setting]],
        execute: Callable[[list[ast.stmt], ModuleType], None],
    ) -> None:
        self._statements, self._settings_of, self._execute = statements, settings_of, execute

    def follow(self, changed: Variable) -> set[Variable]:
        """Run again the statements that computed something from a variable, with all that they need as it then was."""
        lines = {id(frame.f_globals): frame.f_lineno for frame in config_frames() if frame.f_code.co_name == "<module>"}
        statements, setter = list(self._finished_statements(lines, changed[0])), running_setter()
        own = {statement for statement in statements if _is_own(statement, lines, setter)}
        stale, due = self._spread(changed, statements, own)
        chosen = [
            statement
            for statement in statements
            if statement in due and not self._is_superseded(statement)
            if statement not in own or self._follows_in_setter(statement, changed, stale)
        ]
        self._refuse_what_cannot_follow(chosen, changed, stale)
        for statement in chosen:
            futures = [part for part in self._statements[statement.module] if _is_future_import(part)]
            self._execute([*futures, statement.syntax], statement.module)
        return stale

    def _spread(
        self, changed: Variable, statements: list[Statement], own: set[Statement]
    ) -> tuple[set[Variable], set[Statement]]:
        """The variables that a change makes stale, and the statements that touch one. `own` are the setter's."""
        stale, due = {changed}, set[Statement]()
        while found := [part for part in statements if part not in due and self._is_due(part, changed, stale)]:
            due.update(found)
            for statement in found:
                if statement not in own:
                    # What it read and a later statement changed must first be put back, by running its makers again.
                    changed_later = set().union(*(later.changes for later in statements[statements.index(statement) :]))
                    needed = statement.changes | (statement.reads & changed_later)
                    stale |= {variable for variable in needed if not self._is_set(variable)}
                elif self._follows_in_setter(statement, changed, stale):
                    stale |= statement.binds
        return stale, due

    def refuse_stale_ordinary(self, changed: Variable, origin: Origin | None) -> None:
        """An ordinary module cannot be run again, so whatever it computed from a variable must be set as well."""
        # A module of constants has a copy in this load, whose statements have run again.
        followed = {os.path.realpath(str(module.__file__)) for module in self._statements}
        users = [user for user in own_modules_imported() if os.path.realpath(str(user.__file__)) not in followed]
        for statement in (statement for user in users for statement in computed_from(changed, user)):
            if not all(map(self._is_set, statement.changes)):
                fix = "set what that line computes as well, or compute it inside a function."
                raise stale_error(changed, statement.origin, fix, origin)

    def unsuperseded(self, statements: list[ast.stmt], module: ModuleType) -> list[ast.stmt]:
        return [syntax for syntax in statements if not self._is_superseded(Statement(syntax, module, []))]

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
            raise stale_error(changed, statement.origin, f"set {changed[1]} above that line.")
        return True

    def _is_set(self, variable: Variable) -> bool:
        return variable[1] in self._settings_of(variable[0])

    def _is_superseded(self, statement: Statement) -> bool:
        """Whether a statement only fills in a value that the child has replaced, and would now change the child's."""
        replaced = [variable for variable in statement.mutates if self._is_set(variable)]
        binds_more = statement.binds - {*replaced} and not _is_loop(statement)
        does_more = len(replaced) < len(statement.mutates) or binds_more
        if replaced and does_more:
            module, name = replaced[0]
            raise stale_error(replaced[0], statement.origin, _FIX, self._settings_of(module)[name].origin)
        return bool(replaced)

    def _refuse_what_cannot_follow(self, chosen: list[Statement], changed: Variable, stale: set[Variable]) -> None:
        made_anew = set[Variable]().union(*(part.binds for part in chosen if type(part.syntax) is not ast.ImportFrom))
        for statement in chosen:
            foreign = [vars(module).get(name) for module, name in statement.mutates - made_anew]
            if statement.changes_library or any(type(held) in (list, dict, set) or is_source(held) for held in foreign):
                raise stale_error(changed, statement.origin, _FIX)
        for module in self._statements:
            function = vars(module).get("make_cfg")
            if vars(module).get(HAS_RUN) and not stale.isdisjoint(reached_from(function) | {(module, "make_cfg")}):
                raise stale_error(changed, vars(module)[HAS_RUN], LATE_FIX)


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
    return type(statement.syntax) is ast.For and sum(type(part) is not Reporting for part in statement.syntax.body) == 1


def _is_future_import(statement: ast.stmt) -> bool:
    return type(statement) is ast.ImportFrom and statement.module == "__future__"
