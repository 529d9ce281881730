"""What a written config repeats of the statements that its files ran: the settings, and not what was done to files."""

from __future__ import annotations

import ast
import copy
import os
import re
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

from ..capture import Deferred
from ..errors import ConfigError
from ..imports import is_own_file
from ..module_settings import ModuleSettings, Variable
from ..python.bodies import body_of, writes_file
from ..python.effects import Effect, appended_root, first_name, leads_outside, subject_of
from ..python.sources import is_own_function, names_in
from ..secrets import Secrets, is_secret_name
from ..targets import import_name
from ..tree import Origin
from ..view import located
from .outline import leaf_text
from .own_modules import own_modules
from .python_module import ParentVariables, PythonModule
from .source_code import Unwritable

SET_UP = "(set-up)"  # stands where a key would, for what a config sets outside its tree

_DESTRUCTIVE = re.compile(r"shutil\.(rmtree|move)$|os\.(remove|unlink|rmdir|removedirs|rename|replace)$")
# These leave nothing behind in the process: they print, wait, act on files, or change their argument.
_PASSING = re.compile(
    r"(builtins|bisect|heapq|json|pathlib|pickle|pprint|shutil|subprocess|tarfile|time|zipfile)\.|sys\.std"
    r"|os\.(?!environ|putenv|umask|chdir)|logging\.(debug|info|warning|error|log)$|warnings\.warn$|.*\.shuffle$"
)


def set_up_of(config: Any) -> str:
    """On one line, all that a config sets outside its tree. It is the same for a config and for its written form."""
    surroundings = located(config)[0].surroundings
    if not (surroundings.effects or (surroundings.settings and surroundings.settings.values)):
        return ""
    effects = [each for each in surroundings.effects if not (_sets_own_variable(each) or appended_root(each.statement))]
    lines = [_with_values(*written) for written in filter(None, map(_repeated, effects))]
    settings = surroundings.settings.values if surroundings.settings else {}
    used = own_modules(config) if settings else []
    lines += sorted(
        f"{owner.__name__}.{name} = {leaf_text(value)}"
        for (owner, name), value in settings.items()
        if os.path.realpath(str(owner.__file__)) in used
    )
    return Secrets(config).redact(" ".join("; ".join(lines).split()))


def _with_values(statement: ast.stmt, scope: dict[str, Any]) -> str:
    """Its source with each variable's value in place of the name, since writing a config may rename them."""
    statement = ParentVariables(scope).visit(statement)
    for part in ast.walk(statement):
        if type(part) is ast.Name and part.id in scope:
            value = scope[part.id]
            part.id = value.__name__ if isinstance(value, ModuleType) else leaf_text(value)
    return ast.unparse(statement)


def repeat_effects(config: Any, module: PythonModule) -> dict[Variable, Any]:
    """Add the statements to a written module, and give the settings in ordinary modules that those do not make."""
    surroundings = located(config)[0].surroundings
    settings = surroundings.settings or ModuleSettings()
    lines = set()
    for effect in surroundings.effects:
        file, statement = effect.scope["__file__"], effect.statement
        try:
            if written := _repeated(effect):
                module.repeat(*written)
                lines |= {Origin(file, line) for line in range(statement.lineno, statement.end_lineno + 1)}
        except Unwritable as reason:
            problem = f"this line cannot be written again: {reason}."
            fix = "move it into a module that the config imports."
            raise ConfigError(problem, origin=Origin(file, statement.lineno), fix=fix) from None
    return {variable: value for variable, value in settings.values.items() if settings.origins[variable] not in lines}


def repeat_settings(settings: dict[Variable, Any], config: Any, module: PythonModule) -> None:
    """The tree holds what config files made of these variables, but ordinary modules read them too."""
    used = {*own_modules(config), *module.constant_files} if settings else set()
    for (owner, name), value in settings.items():
        if os.path.realpath(str(owner.__file__)) in used:
            try:
                module.definitions.append(f"{module.imported(owner.__name__)}.{name} = {module.expression(value)}")
            except Unwritable as reason:
                raise ConfigError(f"{owner.__name__}.{name} cannot be written as Python: {reason}.") from None


def _repeated(effect: Effect) -> tuple[ast.stmt, dict[str, Any]] | None:
    """A copy of the statement to write, and the variables that it reads. None if it is not to be repeated."""
    statement, scope, guards = effect
    scope = {name: _result(value) for name, value in scope.items()}
    if (guards is not None and _sets_own_variable(effect)) or not _is_setting(statement, scope, guards is None):
        return None
    for guard in reversed(guards or ()):
        if guard is None:
            statement = ast.Try([statement], [ast.ExceptHandler(ast.Name("Exception"), None, [ast.Pass()])], [], [])
        elif type(effect.statement) is ast.Expr:
            statement = ast.If(guard, [statement], [])
    return ast.fix_missing_locations(copy.deepcopy(statement)), scope


def _sets_own_variable(effect: Effect) -> bool:
    """Whether it is `module.name = ...` for a module of the user's, which the config's settings hold anyway."""
    subject = subject_of(effect.statement)
    owner = _value(subject.value, effect.scope) if type(subject) is ast.Attribute else None
    is_own = isinstance(owner, ModuleType) and is_own_file(vars(owner).get("__file__") or re.__file__)
    return is_own and type(effect.statement) is not ast.Expr


def _result(value: Any) -> Any:
    return value.node.built.value if isinstance(value, Deferred) and value.node.built else value


def _is_setting(statement: Any, scope: dict[str, Any], is_top_level: bool = False) -> bool:
    subject = subject_of(statement)
    if type(statement) is not ast.Expr:  # a secret that it puts into the environment would be read from there
        is_variable = type(subject) is ast.Subscript and _value(subject.value, scope) is os.environ
        return not (is_variable and is_secret_name(str(getattr(subject.slice, "value", ""))))
    callee, name = _value(subject, scope), _dotted_name(subject, scope)
    if is_own_function(callee):
        bodies = [(body_of(function.__code__), function.__globals__) for function in _reached(callee)]
        if name and (is_top_level or not any(body.writes_files for body, _ in bodies)):
            return True
        return any(_is_library_setting(part, variables) for body, variables in bodies for part in body.parts)
    if is_top_level and "(" not in ast.unparse(subject):
        return bool(name) and not _DESTRUCTIVE.match(name)
    return bool(name) and not (_PASSING.match(name) or writes_file(statement.value))


def _is_library_setting(statement: ast.AST, scope: dict[str, Any]) -> bool:
    subject = subject_of(statement)
    if subject is None or is_own_function(_value(subject, scope)):
        return False
    return leads_outside(scope.get(first_name(subject))) and _is_setting(statement, scope)


def _reached(function: FunctionType) -> Iterator[FunctionType]:
    """It, and the user's functions that it names, at any depth."""
    found: list[Any] = [function]
    for each in found:
        yield each
        named = map(each.__globals__.get, sorted(names_in(each.__code__)))
        found += [value for value in named if is_own_function(value) and value not in found]


def _value(expression: Any, scope: dict[str, Any]) -> Any:
    """What `name` or `module.name` is, or None."""
    if type(expression) is ast.Attribute and isinstance(owner := _value(expression.value, scope), ModuleType):
        return vars(owner).get(expression.attr)
    return scope.get(expression.id) if type(expression) is ast.Name else None


def _dotted_name(subject: ast.expr, scope: dict[str, Any]) -> str:
    """With the real name of what it starts with. Empty for a class of the config's, whose methods only serve it."""
    first = first_name(subject)
    start = scope.get(first)
    real = start.__name__ if isinstance(start, ModuleType) else ".".join(import_name(start) or ())
    if not real and getattr(start, "__module__", None) == "__main__":
        real = f"__main__.{first}"
    return real and re.sub(r"\A(posix|nt)\.", "os.", real) + ast.unparse(subject).removeprefix(first)
