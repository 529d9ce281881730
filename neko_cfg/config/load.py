"""Reading a config and its parents, and merging them in order."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from types import ModuleType
from typing import Any

from . import limits
from .builder import instantiate
from .capture import Capture
from .document import Document
from .errors import ConfigError, bounded, collector_paused, nearest
from .files import Files
from .imports import search_roots
from .overrides import apply_override
from .python.decorator import neko_cfg
from .python.functions import ConfigFunction
from .python.modules import Modules, defines_make_cfg
from .tree import BASE, SEQUENCES, UNKNOWN, Node, Origin, container, is_call, with_origins
from .view import Config

SUFFIXES = (".py", ".yaml", ".yml", ".json")
MINDFORMERS_BASE = "base_config"


def load_config(source: Any, overrides: Iterable[str] = (), *, texts: Mapping[str, str] | None = None) -> Config:
    """Load a `.py`, `.yaml` or `.json` file, a config module or function, a dict or a `DictConfig`.

    `overrides` are `key.path=value` texts, applied in order as further children.
    `texts` stand in for files, by real path, whether or not those still exist.
    """
    with collector_paused(), bounded():
        loader = _Loader(texts or {})
        found = loader.find(source, None)
        document = loader.merged(loader.lineage(found))
        document.files, document.source_file = loader.files.texts, found if isinstance(found, str) else None
        document.side_effects = loader.modules.side_effects
        loader.release()
        for override in [overrides] if isinstance(overrides, str) else overrides:
            apply_override(document, override)
        return Config(document)


class _Loader:
    """Each config becomes a Python class whose bases are its parents, so that Python orders them."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self.files = Files(texts)
        self.modules = Modules(self.files)
        self._lineages: dict[str, type] = {}
        self._reading: list[Any] = []

    def merged(self, lineage: type) -> Document:
        document = Document()
        for ancestor in reversed(lineage.__mro__):
            for layer in vars(ancestor).get("layers", ()):
                document.apply(layer)
        return document

    def release(self) -> None:
        """A class is freed only by the garbage collector, which would have to search all its layers first."""
        for lineage in self._lineages.values():
            vars(lineage)["layers"].clear()

    def find(self, source: Any, origin: Origin | None) -> Any:
        """The real path of a source that is a file; any other source as it is."""
        if isinstance(source, ModuleType):
            source = getattr(source, "__file__", None) or getattr(source, "make_cfg", source)
        if not isinstance(source, (str, os.PathLike)):
            return source
        name = os.path.expanduser(os.fspath(source))
        roots = [""] if os.path.isabs(name) else search_roots(origin and origin.file)
        tried = [os.path.join(root, name) for root in roots]
        file = next(filter(self.files.exists, tried), None)
        if file is None:
            raise ConfigError(f"there is no config file {name!r}.", origin=origin, fix=_nearby_file(name, tried))
        if not file.lower().endswith(SUFFIXES):
            raise ConfigError(
                f"{name!r} is not a config file.", origin=origin, fix=f"use one of {', '.join(SUFFIXES)}."
            )
        file = self.files.real_path(file)
        # Run now, so that the variables that it sets in other modules are there before any make_cfg is called.
        if file.lower().endswith(".py") and defines_make_cfg(self.files.text(file), file):
            self.modules.open(file)
        return file

    def lineage(self, source: Any, origin: Origin | None = None) -> type:
        name = source if isinstance(source, str) else f"<config {id(source)}>"
        if name in self._reading:
            chain = " -> ".join(map(os.path.basename, [*self._reading[self._reading.index(name) :], name]))
            raise ConfigError(f"a config inherits from itself: {chain}.", origin=origin, fix="remove one _base_.")
        if len(self._reading) > limits.PARENT_DEPTH:
            problem = f"inheritance goes more than {limits.PARENT_DEPTH} files deep."
            raise ConfigError(problem, origin=origin, fix="list the files as parents of one config.")
        if name not in self._lineages:
            self._reading.append(name)
            *changes, tree = self._layers(source, origin)
            own = container(Node, tree, tree.origins)
            key = _parents_key(own, source)
            listed, where = own.pop(key, None), own.origins.get(key, UNKNOWN)
            # The source is kept so that its id, which is in the name, is not used again.
            self._lineages[name] = self._child_of(listed, where, key != BASE, layers=[*changes, own], source=source)
            self._reading.pop()
        return self._lineages[name]

    def _child_of(self, listed: Any, origin: Origin, last_wins: bool = False, **members: Any) -> type:
        listed = Capture().tree(_computed(listed), origin)
        entries = with_origins(listed) if type(listed) in SEQUENCES else [(listed, origin)] if listed else []
        found = [(self.find(_computed(parent), where), where) for parent, where in entries]
        lineages = list(dict.fromkeys(self.lineage(parent, where) for parent, where in found))
        try:
            return type("Lineage", tuple(lineages[:: -1 if last_wins else 1]), members)
        except TypeError:
            problem = "these parents cannot be ordered: one is listed as winning over a config that inherits from it."
            raise ConfigError(problem, origin=origin, fix="remove the ancestor, or list it after its child.") from None

    def _layers(self, source: Any, origin: Origin | None) -> list[Node]:
        suffix = os.path.splitext(source)[1].lower() if isinstance(source, str) else None
        if suffix == ".py" and not defines_make_cfg(self.files.text(source), source):
            from .readers.variables import read_variables

            return read_variables(self.files.text(source), source, self.modules, self._inherited)
        if suffix == ".py" or callable(source):
            return [_called(_make_cfg(self.modules.open(source)) if suffix else source)]
        if suffix == ".json":
            from .readers.json_file import read_json as read
        elif suffix:
            from .readers.yaml_file import read_yaml as read
        elif isinstance(source, Mapping):
            tree = Capture().tree(source, origin or UNKNOWN)
            return [tree if type(tree) is Node else Capture().tree(dict(source), origin or UNKNOWN)]
        else:
            fix = "give a path, an imported config module or a dict."
            raise ConfigError(f"{source!r} is not a config.", origin=origin, fix=fix)
        tree = read(self.files.text(source), source)
        if tree is not None and type(tree) is not Node:
            fix = "write `key: value` lines, with an ASCII colon and a space after it."
            raise ConfigError("the top level of a config must be a dict.", origin=Origin(source, 1), fix=fix)
        return [tree or container(Node, (), {})]

    def _inherited(self, listed: Any, origin: Origin) -> Any:
        return self.merged(self._child_of(listed, origin)).root


def _parents_key(tree: Node, source: Any) -> str:
    if MINDFORMERS_BASE not in tree or not isinstance(source, str) or source.lower().endswith(".py"):
        return BASE
    if BASE in tree:
        problem = "_base_ and base_config order parents in opposite ways."
        raise ConfigError(problem, origin=tree.origins[MINDFORMERS_BASE], fix="list all parents under one.")
    return MINDFORMERS_BASE


def _make_cfg(module: ModuleType) -> Any:
    origin = Origin(str(module.__file__), 1)
    if not callable(getattr(module, "make_cfg", None)):
        raise ConfigError("make_cfg is not a function of this file.", origin=origin, fix="define it at the top level.")
    if hasattr(module, BASE):
        problem = "a top-level _base_ does nothing in a file with make_cfg."
        raise ConfigError(problem, origin=origin, fix="move it inside: return dict(_base_=[...], ...).")
    return module.make_cfg


def _called(function: Any) -> Node:
    is_decorated_further = isinstance(getattr(function, "__wrapped__", None), ConfigFunction)
    tree = function() if is_decorated_further else neko_cfg(function).tree()  # type: ignore[attr-defined]
    if type(tree) is not Node or tree.built:
        import inspect

        code = inspect.unwrap(function).__code__
        gives = "a finished object" if type(tree) is Node else repr(tree)[:40]
        origin = Origin(code.co_filename, code.co_firstlineno)
        raise ConfigError(f"{code.co_name} gives {gives}.", origin=origin, fix="end it with `return dict(...)`.")
    return tree


def _computed(parent: Any) -> Any:
    """A parent may be written as a call, such as `os.path.join(...)`, and is needed now."""
    return instantiate(parent) if is_call(parent) else parent


def _nearby_file(name: str, tried: list[str]) -> str:
    for path in tried:
        folder, wanted = os.path.split(os.path.normpath(path))
        names = os.listdir(folder) if os.path.isdir(folder) else []
        files = [file for file in names if file.lower().endswith(SUFFIXES)]
        if close := nearest(wanted, files):
            return f"did you mean {os.path.join(os.path.dirname(name), close[0])!r}?"
    return "give a path from the working directory, or from the file that names it."
