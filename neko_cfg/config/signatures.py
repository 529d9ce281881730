"""Which arguments a target takes."""

from __future__ import annotations

import ast
import functools
import sys
import weakref
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from .errors import ConfigError, suggest
from .targets import short_name
from .tree import ARGS, MARKERS, PARTIAL, SELF, TARGET, Place

if TYPE_CHECKING:
    from inspect import Signature

# For libraries that hide their signatures. An adapter gives None for a target that it does not know.
SIGNATURE_ADAPTERS: list[Callable[[Any], Signature | None]] = []


class Parameters(NamedTuple):
    positional: tuple[str, ...]
    keywords: tuple[str, ...]
    required: tuple[str, ...]
    annotations: dict[str, Any]
    none_by_default: tuple[str, ...]
    any_positional: bool
    any_keyword: bool


OPEN = Parameters((), (), (), {}, (), any_positional=True, any_keyword=True)


def signature_of(target: Any) -> Signature | None:
    import inspect  # slow to import, and most loads never ask

    for adapter in SIGNATURE_ADAPTERS:
        if signature := adapter(target):
            return signature
    try:
        return inspect.signature(target)
    except (TypeError, ValueError):
        return None


def parameters_of(target: Any) -> Parameters:
    """The parameters of a callable; `OPEN` when nothing is known, so that nothing is refused."""
    if not callable(target):
        return OPEN
    return _cached_parameters(target) if _is_lasting(target) else _parameters(target)


def _is_lasting(target: Any) -> bool:
    """Whether it is a class of an imported module. A cache would keep a config's class alive, and all of its load."""
    return isinstance(target, type) and getattr(sys.modules.get(target.__module__), "__spec__", None) is not None


def _parameters(target: Any) -> Parameters:
    signature = signature_of(target)
    if signature is None:
        return OPEN
    every = signature.parameters.values()
    named = [p for p in every if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    return Parameters(
        positional=tuple(p.name for p in named if p.kind is not p.KEYWORD_ONLY),
        keywords=tuple(p.name for p in named if p.kind is not p.POSITIONAL_ONLY),
        required=tuple(p.name for p in named if p.default is p.empty),
        annotations={p.name: p.annotation for p in named if p.annotation is not p.empty},
        none_by_default=tuple(p.name for p in named if p.default is None),
        any_positional=any(p.kind is p.VAR_POSITIONAL for p in every),
        any_keyword=any(p.kind is p.VAR_KEYWORD for p in every),
    )


_cached_parameters = functools.lru_cache(maxsize=1024)(_parameters)


def accepted_keywords(target: Any) -> tuple[str, ...] | None:
    """Every keyword that `target` takes, following `**kwargs` to base classes. None means any."""
    parameters = parameters_of(target)
    if not parameters.any_keyword:
        return parameters.keywords
    if isinstance(target, type) and target not in _INHERITED:
        _INHERITED[target] = _inherited_keywords(target)
    inherited = _INHERITED[target] if isinstance(target, type) else None
    return None if inherited is None else tuple(dict.fromkeys(parameters.keywords + inherited))


_INHERITED: weakref.WeakKeyDictionary[type, tuple[str, ...] | None] = weakref.WeakKeyDictionary()


def _inherited_keywords(target: type) -> tuple[str, ...] | None:
    if any("__new__" in vars(owner) for owner in target.__mro__[:-1] if owner.__flags__ & _PYTHON_CLASS):
        return None
    if not any("__init__" in vars(owner) for owner in target.__mro__[:-1]):
        return None  # a built-in `__new__`, such as timedelta's, takes the arguments
    names: tuple[str, ...] = ()
    for owner in target.__mro__[:-1]:
        if "__init__" in vars(owner):
            parameters = _parameters(functools.partial(vars(owner)["__init__"], None))
            names += parameters.keywords
            if not parameters.any_keyword:
                break
            if not _only_forwards_keywords(vars(owner)["__init__"], owner.__name__):
                return None
    return names


_PYTHON_CLASS = 1 << 9  # Py_TPFLAGS_HEAPTYPE


def _only_forwards_keywords(constructor: Any, class_name: str) -> bool:
    """Whether the one thing done with `**kwargs` is to hand it to the next `__init__` in line."""
    import inspect
    import textwrap

    try:
        definition = ast.parse(textwrap.dedent(inspect.getsource(constructor))).body[0]
    except (OSError, TypeError, SyntaxError):
        return False
    if not isinstance(definition, ast.FunctionDef) or definition.args.kwarg is None or definition.decorator_list:
        return False
    name, parts = definition.args.kwarg.arg, list(ast.walk(definition))
    next_in_line = ("super().__init__", f"super({class_name}, self).__init__")
    calls = [part for part in parts if isinstance(part, ast.Call) and ast.unparse(part.func) in next_in_line]
    forwarded = [keyword.value for call in calls for keyword in call.keywords if keyword.arg is None]
    uses = [part for part in parts if isinstance(part, ast.Name) and part.id == name]
    return bool(uses) and all(use in forwarded for use in uses)


def argument_problems(place: Place, target: Any) -> Iterator[ConfigError]:
    """What keeps the call at `place` from fitting `target`."""
    call, name = place.value, short_name(target)
    if SELF in call:
        return
    parameters = parameters_of(target)
    count = len(call[ARGS]) if isinstance(call.get(ARGS), (list, tuple)) else 0
    by_position = parameters.positional[:count]
    keywords = [key for key in call if key not in MARKERS]
    unknown = [key for key in keywords if key not in parameters.keywords]
    accepted = accepted_keywords(target) if unknown else None
    if accepted is not None:
        unknown = [key for key in unknown if key not in accepted]
        for key in unknown:
            yield unwanted(place, key, f"{name} takes no argument {key!r}.", suggest(key, accepted) or "remove it.")
    if count > len(parameters.positional) and not parameters.any_positional:
        problem = f"{name} takes {len(parameters.positional)} positional arguments, not {count}."
        yield unwanted(place, ARGS, problem, f"its parameters are ({', '.join(parameters.positional)}).")
    for key in keywords:
        if key in by_position and key in parameters.keywords:
            yield ConfigError.at(place.child(key), f"{name} gets {key!r} twice.", "give it by position or by name.")
    missing = [key for key in parameters.required if key not in (*by_position, *keywords)]
    # A misspelt argument is one mistake, not two.
    missing = [key for key in missing if not any(repr(key) in suggest(slip, accepted or ()) for slip in unknown)]
    if missing and not call.get(PARTIAL) and (count or ARGS not in call):
        problem = f"{name} needs {' and '.join(map(repr, missing))}."
        raise_at = call.origins[TARGET]
        yield ConfigError(problem, path=place.path, origin=raise_at, fix=f"add {missing[0]}=... to the call.")


def unwanted(place: Place, key: Any, problem: str, fix: str) -> ConfigError:
    """The error for an argument that does not fit, which may be left over from a parent's other target."""
    call = place.value
    written, chosen = call.origins[key], call.origins[TARGET]
    setting = chosen
    while setting.earlier is not None and written.file != chosen.file:
        old_target, setting = setting.earlier
        if short_name(old_target) != short_name(call[TARGET]):
            return ConfigError.at(
                place.child(key),
                f"{problem} It is left over from {short_name(old_target)}.",
                f"set {key}='---' to drop this one, or add _replace_=True to the new call to inherit none.",
                related=[("the target changed at", chosen)],
            )
    return ConfigError.at(place.child(key), problem, fix)
