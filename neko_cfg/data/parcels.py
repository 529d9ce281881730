"""Pickling for worker processes: the steps as they are now, and batches on their way back.

The user's own functions and classes go by value, with just the variables that they read. So a worker need not find
their file, imports nothing else that it imports, and sees what a config or a hook has set in it.
"""

from __future__ import annotations

import functools
import io
import mmap
import os
import pickle
import random
import re
import site
import sys
import sysconfig
import threading
import zlib
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
from PIL import ImageFile

from ..config.python import namespaces
from .memory import SharedFile
from .types import with_settings

LARGE_ARRAY = 2**16  # bytes, from which workers share an array, and cannot write to it
_INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
_REGISTRY = threading.RLock()  # cloudpickle has one list of the modules that go by value


def is_own(module: Any) -> bool:
    """Whether it is the user's Python, and not an installed library or this one."""
    facts = getattr(module, "__dict__", {})
    name, file = facts.get("__name__", ""), facts.get("__file__") or ""
    if name.partition(".")[0] == "neko_cfg":
        return False
    is_stand_in = type(module).__module__ in (namespaces.__name__, __name__)
    return is_stand_in or name == "__main__" or _is_own_file(file)


def _goes_by_value(home: Any) -> bool:
    return home is None or is_own(home)


@functools.cache
def _is_own_file(file: str) -> bool:
    return file.endswith(".py") and not file.startswith(_INSTALLED) and "site-packages" not in file


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _reduced_array(value: Any) -> Any:
    """NumPy would copy the data of a subclass into the pickle, and lose its attributes."""
    kind: Any = type(value)
    if isinstance(value, np.memmap):
        return np.asarray, (np.asarray(value),)
    if isinstance(value, np.ndarray) and kind is not np.ndarray and kind.__reduce__ is np.ndarray.__reduce__:
        return with_settings, (kind, np.asarray(value), getattr(value, "__dict__", {}))
    return NotImplemented


def _mapped_file(array: Any) -> Any:
    """The read-only mapping of a file that an array is a view of."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    is_mapped = isinstance(array, np.memmap) and array.mode == "r" and array.filename
    return array if is_mapped and os.path.isfile(array.filename) else None


def _view_of_file(file: str, start: int, shape: Any, dtype: Any, strides: Any) -> Any:
    return np.ndarray(shape, dtype, np.memmap(file, mode="r"), start, strides)


class Packer(cloudpickle.Pickler):
    """Pickles `value` into `content`, but for its large arrays, which go into `buffers`."""

    def __init__(self, value: Any) -> None:
        self.content, self.buffers = io.BytesIO(), list[Any]()
        super().__init__(self.content, 5, self._is_in_band)
        self.classes: list[type] = []  # that went by value
        self._modules: list[ModuleType] = []
        self._names: set[str] = set()
        self.dump(value)
        self._dump_variables()

    def _dump_variables(self) -> None:
        """Of the user's modules, those that any packed code names. They may bring more code, and more modules."""
        done: set[tuple[ModuleType, str]] = set()
        while new := [
            (module, name)
            for module in self._modules
            for name in sorted(self._names & vars(module).keys())
            if (module, name) not in done and name != "__builtins__"
        ]:
            done.update(new)
            self.dump([(module, name, vars(module)[name]) for module, name in new])
        self.dump(tuple(self.classes))

    def _is_in_band(self, buffer: pickle.PickleBuffer) -> bool:
        if is_large := buffer.raw().nbytes >= LARGE_ARRAY:
            self.buffers.append(buffer.raw())
        return not is_large

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ModuleType) and is_own(value):
            self._modules.append(value)
            return _OwnModule, (value.__name__,)
        for which in (0, 1):  # `from random import uniform` is a method of the global generator
            if value is _global_generator(which):
                return _global_generator, (which,)
        if isinstance(value, (type, FunctionType)):
            return self._reduced_code(value)
        if isinstance(value, np.ndarray) and value.size and (whole := _mapped_file(value)) is not None:
            start = whole.offset + value.ctypes.data - whole.ctypes.data
            return _view_of_file, (whole.filename, start, value.shape, value.dtype, value.strides)
        if isinstance(value, ImageFile.ImageFile) and getattr(value, "tile", None):
            raise pickle.PicklingError("pickling an opened image would read it")
        if isinstance(value, functools._lru_cache_wrapper) and _goes_by_value(sys.modules.get(value.__module__)):
            return _cached, (value.__wrapped__, value.cache_parameters())
        return _reduced_array(value)

    def _reduced_code(self, code: Any) -> Any:
        home = sys.modules.get(code.__module__)
        with _REGISTRY:
            registers = is_own(home) and code.__module__ not in cloudpickle.list_registry_pickle_by_value()
            if registers:
                cloudpickle.register_pickle_by_value(home)
            try:
                reduced = super().reducer_override(code)
            finally:
                if registers:
                    cloudpickle.unregister_pickle_by_value(home)
        if reduced is not NotImplemented and isinstance(code, type):
            self.classes.append(code)
        elif reduced is not NotImplemented:
            # A step is chosen by its annotations, whose text may name what its code does not.
            texts = [text for name, text in code.__annotations__.items() if isinstance(text, str) and name != "return"]
            words = re.findall(r"\w+", " ".join(texts))
            reduced[2][1]["__globals__"] |= {word: code.__globals__[word] for word in words if word in code.__globals__}
            self._names.update(words, _names_in(code.__code__))
        return reduced


class _OwnModule(ModuleType):
    """In a worker, the part of a user's module that the steps name."""


def _global_generator(which: int) -> Any:
    methods: Any = random.uniform, np.random.uniform
    return methods[which].__self__


def _cached(function: Any, options: dict[str, Any]) -> Any:
    return functools.lru_cache(**options)(function)


class Parcel:
    """A value with all that it needs."""

    def __init__(self, value: Any) -> None:
        packer = Packer(value)
        self._parts, self.classes = [packer.content.getbuffer(), *packer.buffers], packer.classes
        self.size = sum(part.nbytes for part in self._parts)

    def digest(self) -> list[int]:
        return [zlib.crc32(part) for part in self._parts]

    def shared(self) -> SharedParcel:
        file = SharedFile()
        return SharedParcel(file, file.store(self._parts))


class SharedParcel(NamedTuple):
    file: SharedFile
    places: list[slice]

    def opened(self) -> tuple[Any, tuple[type, ...]]:
        """The value, and this process's copies of the parcel's `classes`."""
        memory = memoryview(mmap.mmap(self.file.descriptor, 0, access=mmap.ACCESS_READ))
        content, *buffers = (memory[place] for place in self.places)
        unpickler = pickle.Unpickler(io.BytesIO(content), buffers=buffers)
        value = unpickler.load()
        while isinstance(more := unpickler.load(), list):
            for module, name, variable in more:
                setattr(module, name, variable)
        return value, more


def write_result(result: Any, classes: tuple[type, ...], file: SharedFile) -> list[slice]:
    """The user's classes go back as their numbers, so that the batch has the originals."""
    content, buffers, numbers = io.BytesIO(), list[Any](), {id(kind): number for number, kind in enumerate(classes)}

    class Writer(pickle.Pickler):
        def persistent_id(self, value: Any) -> int | None:
            return numbers.get(id(value))

        def reducer_override(self, value: Any) -> Any:
            return _reduced_array(value)

    Writer(content, 5, buffer_callback=buffers.append).dump(result)
    return file.store([content.getbuffer(), *(buffer.raw() for buffer in buffers)])


def read_result(places: list[slice], classes: list[type], memory: Any) -> Any:
    """Its arrays are views of `memory`, which has the bytes of the file."""
    content, *buffers = (memory[place] for place in places)

    class Reader(pickle.Unpickler):
        def persistent_load(self, number: int) -> type:
            return classes[number]

    return Reader(io.BytesIO(content.data), buffers=buffers).load()
