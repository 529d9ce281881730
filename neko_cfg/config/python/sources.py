"""Sources: iterators and random generators, which give something else each time that a call draws on them."""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterator
from types import BuiltinMethodType, CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from ..imports import is_own_file
from ..targets import is_method_name
from ..tree import ARGS, CONTAINERS, SCALARS, SELF, TARGET, Node, is_call

_GENERATOR_FLAG = 0x20  # inspect.CO_GENERATOR; that module is slow to import
_ITERATOR_MAKERS = ("iter", "open")
_TAKING = frozenset({"pop", "popleft", "popitem", "send", "__next__"})
_CHANGING_FUNCTIONS = frozenset({
    "delattr", "heapify", "heappop", "heappush", "heappushpop", "heapreplace", "insort_left", "insort_right",
    "next", "setattr",
})  # fmt: skip
# For what a helper function gives, whose type is unknown until it has run.
DRAWING_METHODS = frozenset({
    "beta", "binomial", "choice", "choices", "gauss", "getrandbits", "integers", "normal", "permutation", "rand",
    "randint", "randn", "random", "randrange", "read", "readline", "sample", "shuffle", "standard_normal", "uniform",
})  # fmt: skip
# Functions and methods that write, move or delete a file, apart from `open`.
FILE_WRITERS = frozenset({
    "copy2", "copyfile", "copytree", "extractall", "imwrite", "rmtree", "save", "save_checkpoint", "save_file",
    "savetxt", "savez", "savez_compressed", "symlink", "to_csv", "to_json", "to_parquet", "touch", "unlink",
    "unpack_archive", "urlretrieve", "write_bytes", "write_text",
})  # fmt: skip
_QUALIFIED_WRITERS = {("os", "remove"), ("os", "rename"), ("os", "replace"), ("shutil", "copy"), ("shutil", "move")}


def is_file_writer(module: str, name: str) -> bool:
    return name in FILE_WRITERS or (module, name) in _QUALIFIED_WRITERS


def is_known_writer(target: Any) -> bool:
    """Whether it is a library's function or method that writes files."""
    if type(target) not in (FunctionType, BuiltinMethodType, MethodType) and type(target).__module__ != "numpy":
        return False
    module = str(getattr(target, "__module__", "")).replace("posix", "os")
    return is_file_writer(module, getattr(target, "__name__", "")) and not is_own_function(target)


def is_standard(target: Any) -> bool:
    return str(getattr(target, "__module__", "")).partition(".")[0].lstrip("_") in sys.stdlib_module_names


def is_own_function(function: Any) -> bool:
    """Whether the user wrote it. A dataclass's `__init__` has no file."""
    file = function.__code__.co_filename if type(function) is FunctionType else "<string>"
    is_made = file == "<string>" or file.startswith("<frozen ")
    return not is_made and is_own_file(file) and not str(function.__module__).startswith("neko_cfg.")


def own_functions(target: Any) -> list[Any]:
    """The user's own functions that a call of a function or a class starts with."""
    if not isinstance(target, type):
        return [target] if is_own_function(target) else []
    found = (vars(kind).get(name) for kind in target.__mro__[:-1] for name in ("__init__", "__post_init__"))
    return list(filter(is_own_function, found))


def changes_first_argument(target: Any) -> bool:
    is_function = type(target) in (BuiltinMethodType, FunctionType)
    return is_function and target.__name__ in _CHANGING_FUNCTIONS and is_standard(target)


def is_source_type(kind: type) -> bool:
    if hasattr(kind, "__next__"):
        return is_standard(kind)
    for base in kind.__mro__:
        if base.__module__ in ("random", "_random") or str(base.__module__).startswith("numpy.random"):
            return base.__name__ not in ("SystemRandom", "SeedSequence")
    return False


def is_source(value: Any) -> bool:
    return is_source_type(type(value)) and all(value is not stream for stream in (sys.stdout, sys.stderr))


def makes_source(target: Any) -> bool:
    if isinstance(target, type):
        return is_source_type(target) or target is reversed
    if type(target) is FunctionType and target.__code__.co_flags & _GENERATOR_FLAG:
        return True
    name = getattr(target, "__name__", None) if callable(target) else None
    return name == "default_rng" or (name in _ITERATOR_MAKERS and is_standard(target))


def takes_item(call: Node) -> bool:
    """Whether a call removes something from its receiver, as `pop` does."""
    target = call[TARGET]
    if is_method_name(target):
        return target[1:] in _TAKING
    return type(target) is BuiltinMethodType and target.__name__ in _TAKING


def direct_sources(call: Node) -> list[Any]:
    """The sources, and the waiting calls that give one, which a call is handed or is a method of."""
    target = call[TARGET]
    found = [source for key, part in call.items() if key != TARGET for source in _sources_in(part)]
    receiver: Any = call.get(SELF)
    is_from_helper = is_call(receiver) and type(receiver[TARGET]) is FunctionType
    if is_from_helper and is_method_name(target) and target[1:] in DRAWING_METHODS:
        found.append(receiver)
    elif target is next:
        found += [part for part in call.get(ARGS, ())[:1] if is_call(part)]
    return found + owning_source(target)


def _sources_in(value: Any) -> Iterator[Any]:
    if is_call(value):
        if is_source(value.built.value) if value.built else makes_source(value[TARGET]):
            yield value
    elif type(value) in CONTAINERS:
        for item in value.values() if type(value) is Node else value:
            yield from () if type(item) in SCALARS else _sources_in(item)
    elif is_source(value):
        yield value


def owning_source(function: Any) -> list[Any]:
    """The source that a function is a method of. Those of `random` and `numpy.random` are methods of hidden ones."""
    if type(function) is functools.partial:
        return [*owning_source(function.func), *filter(is_source, function.args)]
    if type(function) in (MethodType, BuiltinMethodType) and is_source(function.__self__):
        return [function.__self__]
    numpy = sys.modules.get("numpy.random")
    name = getattr(function, "__name__", None) if numpy and callable(function) else None
    if numpy and type(name) is str and vars(numpy).get(name) is function and not makes_source(function):
        return [] if isinstance(function, type) else [numpy.rand.__self__]
    return []


def hidden_sources(function: Any, seen: set[Any] | None = None) -> list[Any]:
    """The sources that the user's own function names, itself or through other such functions."""
    seen = set() if seen is None else seen
    if not is_own_function(function) or function in seen:
        return []
    seen.add(function)
    names = names_in(function.__code__)
    values = [function.__globals__[name] for name in names if name in function.__globals__]
    values += [cell.cell_contents for cell in function.__closure__ or () if cell != CellType()]
    modules = [vars(value).get("__name__") for value in values if isinstance(value, ModuleType)]
    if "random" in names or "numpy.random" in modules or "random" in modules:
        values += _module_members(function.__code__, function.__globals__)
    return [
        source
        for value in values
        for source in ([value] if is_source(value) else owning_source(value) or hidden_sources(value, seen))
    ]


def _module_members(code: CodeType, variables: dict[str, Any]) -> Iterator[Any]:
    """What a function's code reads as `module.name`, at any depth of packages."""
    import dis

    value = None
    for step in dis.get_instructions(code):
        if step.opname == "LOAD_GLOBAL":
            value = variables.get(step.argval)
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD") and isinstance(value, ModuleType):
            # NumPy 2 imports `random` on first use.
            is_lazy = step.argval == "random" and vars(value).get("__name__") == "numpy"
            yield (value := value.random if is_lazy else vars(value).get(step.argval))
        elif step.opname != "EXTENDED_ARG":
            value = None
    for part in code.co_consts:
        yield from _module_members(part, variables) if isinstance(part, CodeType) else ()


def names_in(code: CodeType) -> set[str]:
    """The global names and attributes that a function's code uses."""
    return set(code.co_names).union(*(names_in(part) for part in code.co_consts if isinstance(part, CodeType)))
