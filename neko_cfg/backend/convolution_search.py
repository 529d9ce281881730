"""Whether some objects could ever run a convolution, told from what they hold and what their code names.

Nothing is run, and any doubt counts as a yes.
"""

from __future__ import annotations

import dis
import gc
import re
import sys
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

_CONVOLVING = re.compile("conv(?!ert|erg|ex)|correlate|ssim|graphcell", re.IGNORECASE)
# With these, code can reach what it does not name.
_OPEN_ENDED = {"getattr", "attrgetter", "methodcaller", "globals", "vars", "__dict__", "eval", "exec"}
_OPEN_ENDED |= {"__import__", "import_module", "modules", "pickle", "instantiate", "load_config"}
_LIBRARIES = {"mindspore", "numpy", "PIL", *sys.stdlib_module_names}  # judged by the names of what is taken from them
_BUILDERS = ("neko_cfg.inference", "neko_cfg.registry", "neko_cfg.train.start")  # of whatever they are asked for
_ADAPTERS = "neko_cfg.models.lora"  # it names convolutions, but only adapts those that are there


class _Doubt(Exception):
    pass


def may_convolve(roots: Iterable[Any]) -> bool:
    waiting, seen = list(roots), dict[int, Any]()
    try:
        while waiting:
            value = waiting.pop()
            if not isinstance(value, (str, int, float)) and id(value) not in seen:
                seen[id(value)] = value
                waiting += _reached_from(value)
    except _Doubt:
        return True
    return False


def _reached_from(value: Any) -> list[Any]:
    if isinstance(value, ModuleType):  # handed around, so anything may be taken from it
        _doubt_if(not _is_library(value.__name__))
        return []
    if isinstance(value, type):
        return [*value.__bases__, *(vars(value).values() if _needs_reading(value.__module__, value.__name__) else ())]
    if isinstance(value, FunctionType):
        held = [value.__closure__, value.__defaults__, value.__kwdefaults__]
        module = str(value.__globals__.get("__name__"))
        if _needs_reading(module, value.__name__):
            held += _named_by(value.__code__, value.__globals__, is_ours=module.startswith("neko_cfg."))
        return held
    return [type(value), *gc.get_referents(value)]


def _needs_reading(module: str, name: str) -> bool:
    """Whether the code of a class or a function must be read. Of our own, only that of the networks can convolve."""
    _doubt_if(bool(_CONVOLVING.search(name)) or module.startswith(_BUILDERS))
    if module.partition(".")[0] == "neko_cfg":
        return module.startswith("neko_cfg.models") and module != _ADAPTERS
    return not _is_library(module)


def _named_by(code: CodeType, variables: dict[str, Any], is_ours: bool) -> Iterator[Any]:
    names = set(code.co_names)
    words = [text for text in code.co_consts if isinstance(text, str) and text.isidentifier()]
    _doubt_if(any(map(_CONVOLVING.search, names)))
    if not is_ours:
        imported = (step.argval for step in dis.get_instructions(code) if step.opname == "IMPORT_NAME")
        _doubt_if(bool(names & _OPEN_ENDED) or any(map(_CONVOLVING.search, words)))
        _doubt_if(not all(map(_is_library, imported)))
    yield from _taken_from(variables, names, set())
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _named_by(inner, variables, is_ours)


def _taken_from(variables: dict[str, Any], names: set[str], opened: set[str]) -> Iterator[Any]:
    for value in (variables[name] for name in names & variables.keys()):
        if not isinstance(value, ModuleType):
            yield value
        elif not _is_library(value.__name__) and value.__name__ not in opened:
            _doubt_if("__getattr__" in vars(value))
            yield from _taken_from(vars(value), names, opened | {value.__name__})


def _is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES


def _doubt_if(condition: bool) -> None:
    if condition:
        raise _Doubt
