"""Whose settings stay in force after a load or a build. A built object may go on reading a module's variable."""

from __future__ import annotations

import functools
import gc
from itertools import islice
from types import FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from ..capture import Capture
from ..errors import ConfigError
from ..module_settings import ABSENT, ModuleSettings, Variable
from ..tree import PARTIAL, SCALARS, TARGET, Place, same, walk
from .bodies import body_of
from .footprints import Footprint, Key, variable_key
from .sources import is_own_function, names_in

_CONSTRUCTORS = ("__new__", "__init__", "__post_init__")
_MOST_PARTS, _MOST_ITEMS = 20_000, 200  # of one object, and of one list or dict in it: the rest is data


class _Need(NamedTuple):
    variable: Variable
    settings: ModuleSettings  # whose value it must have
    reader: str


def lasting_owners(
    latest: ModuleSettings, earlier: ModuleSettings | None, tree: Any, has_built: bool
) -> tuple[dict[Variable, ModuleSettings], ConfigError | None]:
    """Whose value each variable is to have and, if two configs' objects need different ones, the error for that."""
    others = [*filter(None, [earlier]), *(other for _, other in list(ModuleSettings.built.values()))]
    variables = {variable_key(*variable): variable for each in {latest, *others} for variable in each.values}
    read = {variables[key] for key in _footprint_of(_functions_in(tree)) & variables.keys()}
    if has_built:
        latest.read_by_functions |= read

    # A module's function is one object for all configs, so it has the values of the latest that uses it.
    owners = dict.fromkeys(latest.values, latest)
    owners |= dict.fromkeys(earlier.read_by_functions, earlier) if earlier else {}
    owners |= dict.fromkeys([*read, *latest.read_by_functions, *(latest.values if has_built else ())], latest)

    needs = _needs_of_objects(variables)
    if not all(_agree(need, latest) for need in needs):
        gc.collect()  # the other config's objects may have been dropped
        needs = _needs_of_objects(variables)
    owners |= {need.variable: need.settings for need in reversed(needs)}  # the oldest object's
    rival = _rival(needs, latest)
    return owners, _refusal(rival, latest) if rival else None


def _rival(needs: list[_Need], settings: ModuleSettings) -> _Need | None:
    """Another config's need of a variable that the objects of this one need with another value."""
    own = {need.variable for need in needs if need.settings is settings}
    return next((need for need in needs if need.variable in own and not _agree(need, settings)), None)


def _agree(need: _Need, settings: ModuleSettings) -> bool:
    variable, both = need.variable, (settings, need.settings)
    displaced = ModuleSettings.in_force.displaced if ModuleSettings.in_force else {}
    default = displaced.get(variable, vars(variable[0]).get(variable[1], ABSENT))
    one, other = (each.values.get(variable, default) for each in both)
    # Two loads of one file set it at one line, but each makes its own functions and objects.
    is_one_line = all(variable in each.values for each in both) and len({each.origins[variable] for each in both}) == 1
    return same(one, other) or (is_one_line and type(one) not in (*SCALARS, list, tuple, dict))


def _refusal(rival: _Need, settings: ModuleSettings) -> ConfigError:
    (module, name), origin = rival.variable, settings.origins.get(rival.variable)
    problem = (
        f"a {rival.reader} that another config has built goes on reading {module.__name__}.{name}, and this config's "
        "objects need another value there."
    )
    fix = "pass the value as an argument, or drop the other config's objects first, or use two processes."
    related = [("the other config sets it at", rival.settings.origins.get(rival.variable))]
    return ConfigError(problem, origin=origin, fix=fix, related=related)


def _needs_of_objects(variables: dict[Key, Variable]) -> list[_Need]:
    needs: list[_Need] = []
    seen: dict[ModuleSettings, set[int]] = {}
    for reference, settings in list(ModuleSettings.built.values()):
        made = reference()
        if type(made) is not FunctionType or made.__closure__:  # else it lives as long as its module
            reads = _footprint_of(_code_of(made, seen.setdefault(settings, set())))
            needs += [_Need(variables[key], settings, type(made).__name__) for key in reads & variables.keys()]
    return needs


def _footprint_of(functions: list[Any]) -> set[Key]:
    footprint = Footprint(Capture(), body_of)
    for function in functions:
        footprint.of_any_call(function)
    return footprint.reads


def _functions_in(tree: Any) -> list[Any]:
    """Those that building hands out uncalled."""
    places = (place for place in walk(Place(tree)) if callable(place.value) and place.parent)
    return [place.value for place in places if place.key != TARGET or PARTIAL in place.parent.value]  # type: ignore[union-attr]


def _code_of(made: Any, seen: set[int]) -> list[Any]:
    """The functions and methods that may run when an object, or a part of it, is used. Each class counts once."""
    parts, code = [made], []
    for part in islice(parts, _MOST_PARTS):
        if type(part) in SCALARS or isinstance(part, (type, ModuleType)) or id(part) in seen:
            continue
        seen.add(id(part))
        if type(part) in (FunctionType, MethodType, functools.partial):
            code.append(part)
            continue
        if id(type(part)) not in seen:
            seen.add(id(type(part)))
            code += [MethodType(method, part) for method in _later_methods(type(part))]
        if isinstance(part, (list, tuple, dict)):
            parts += islice(dict.values(part) if isinstance(part, dict) else part, _MOST_ITEMS)
        parts += getattr(part, "__dict__", {}).values()
    return code


def _later_methods(kind: type) -> list[Any]:
    """The user's methods of a class, less its constructors and what those call."""
    members = {name: member for base in kind.__mro__[::-1] for name, member in vars(base).items()}
    members |= {name: member.fget for name, member in members.items() if type(member) is property}
    methods = {name: member for name, member in members.items() if is_own_function(member)}
    early = [name for name in _CONSTRUCTORS if name in methods]
    for name in early:
        early += [other for other in names_in(methods[name].__code__) if other in methods and other not in early]
    return [method for name, method in methods.items() if name not in early]
