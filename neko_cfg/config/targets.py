"""From what stands under `_target_` to a callable, and back to a name."""

from __future__ import annotations

import builtins
import importlib
import sys
from collections.abc import Callable
from types import BuiltinMethodType, MethodType, ModuleType
from typing import Any

from .errors import IMPORT_FIX, ConfigError, describe, suggest
from .imports import importable
from .tree import TARGET, Place

# These are filled by the package's `__init__`, so that the engine depends on neither the registry nor MindSpore.
NAME_LOOKUPS: list[Callable[[str], Any]] = []
OBJECT_NAMERS: list[Callable[[Any], str | None]] = []
REGISTRATIONS: list[Callable[[str], list[tuple[Any, ...]]]] = []  # (function, *arguments) that make a name known again


_PROCESS_OBJECTS = (("os", "environ"), ("os", "environb"), ("sys", "stdin"), ("sys", "stdout"), ("sys", "stderr"))


def is_method_name(target: Any) -> bool:
    return type(target) is str and target.startswith(".")


def find_target(name: str, place: Place) -> Any:
    """Import a dotted path or look up a registered name. `place` is where the name is written."""
    try:
        if "." in name and ":" not in name:
            return _import_path(name, place.origin.file if place.origin else None)
        if hasattr(builtins, name) and name.islower():
            return getattr(builtins, name)
        return NAME_LOOKUPS[-1](name)
    except ConfigError as error:
        if error.origin is not None:
            raise
        raise ConfigError.at(place, error.problem, error.fix) from error.__cause__
    except Exception as error:
        raise ConfigError.at(place, f"cannot import {name!r}. {describe(error)}", IMPORT_FIX) from error


def _import_path(name: str, file: str | None) -> Any:
    first, *rest = name.split(".")
    with importable(name, file):
        found: Any = importlib.import_module(first)
        for step in rest:
            if not hasattr(found, step) and isinstance(found, ModuleType) and hasattr(found, "__path__"):
                module = f"{found.__name__}.{step}"
                try:
                    found = importlib.import_module(module)
                    continue
                except ModuleNotFoundError as error:
                    if error.name != module:  # the module exists, and something that it imports does not
                        raise
            if not hasattr(found, step):
                public = (known for known in dir(found) if not known.startswith("_"))
                raise ConfigError(f"cannot import {name!r}: there is no {step!r}.", fix=suggest(step, public))
            found = getattr(found, step)
    return found


def short_name(target: Any) -> str:
    if isinstance(target, dict):
        return f"{short_name(target.get(TARGET))}(...)"
    return target if type(target) is str else getattr(target, "__name__", type(target).__name__)


def import_name(value: Any) -> tuple[str, str] | None:
    """The shortest (module, attribute path) that gives this very object in any process, if there is one."""
    for namer in OBJECT_NAMERS:
        if name := namer(value):
            module, _, attribute = name.rpartition(".")
            return module, attribute
    if named := _process_object(value):
        return named
    owner = getattr(value, "__self__", None)
    if isinstance(owner, type) or _process_object(owner):
        named = import_name(owner)
        return named and (named[0], f"{named[1]}.{value.__name__}")
    if owner is not None and type(value) in (MethodType, BuiltinMethodType):
        # A module may offer the methods of one object as its functions, as `random` does.
        packages = [module for module in ("random", "numpy.random") if module in sys.modules]
        if module := next((m for m in packages if getattr(sys.modules[m], value.__name__, None) == value), ""):
            return module, value.__name__
    qualified = getattr(value, "__qualname__", None) or getattr(value, "__name__", None)
    home = getattr(value, "__module__", None) or type(value).__module__
    if not isinstance(qualified, str):  # an instance, such as an enum member, may be a class attribute
        qualified, home = f"{type(value).__qualname__}.{getattr(value, 'name', '')}", type(value).__module__
    steps = home.split(".")
    candidates = [".".join(steps[:count]) for count in range(1, len(steps) + 1)]
    for module in ["os.path"] * home.endswith(("posixpath", "ntpath", "genericpath")) + candidates:
        found: Any = sys.modules.get(module)
        if module == "__main__" or getattr(found, "__spec__", None) is None:
            continue
        for step in qualified.split("."):
            found = getattr(found, step, None)
        if found is value and value is not None:
            return module, qualified
    return None


def _process_object(value: Any) -> tuple[str, str] | None:
    """The name of an object that every process has one of, such as `os.environ`."""
    for module, name in _PROCESS_OBJECTS if value is not None else ():
        if getattr(sys.modules[module], name, None) is value:
            return module, name
    return None
