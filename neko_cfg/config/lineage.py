"""From a config and its ancestors to layers: the trees to merge, lowest first."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import TYPE_CHECKING, Any

from . import limits
from .capture import Capture
from .construction import built
from .errors import ConfigError, inherits_from_itself
from .files import Files
from .imports import search_roots
from .tree import (
    BASE,
    HYDRA_DEFAULTS,
    MINDFORMERS_BASE,
    SEQUENCES,
    UNKNOWN,
    ListNode,
    Node,
    Origin,
    container,
    is_call,
    with_origins,
)

if TYPE_CHECKING:
    from .python.modules import Modules


class Reader:
    """Each config becomes a Python class whose bases are its parents, so that Python orders them.

    `modules` gives the load's Python modules, `merged` the tree of some layers, and `composed` that of a Hydra file.
    """

    def __init__(
        self,
        files: Files,
        modules: Callable[[], Modules],
        merged: Callable[[list[Any]], Node],
        composed: Callable[[Node, str], Node],
    ) -> None:
        self._files, self._modules, self._merged, self._composed = files, modules, merged, composed
        self._lineages: dict[str, type] = {}
        self._reading: list[str] = []

    def find(self, source: Any, origin: Origin | None) -> Any:
        """The real path of a source that is a file; any other source as it is."""
        if not isinstance(source := self.locate(source, origin), str):
            return source
        file = self._files.real_path(source)
        # Run now, so that the variables that it sets in other modules are there before any make_cfg is called.
        if file.lower().endswith(".py") and self._modules().has_make_cfg(file):
            self._modules().open(file)
        return file

    def locate(self, source: Any, origin: Origin | None) -> Any:
        """Like `find`, but it runs nothing and follows no link."""
        if isinstance(source, ModuleType):
            source = getattr(source, "__file__", None) or getattr(source, "make_cfg", source)
        if not isinstance(source, (str, os.PathLike)):
            return source
        roots = [""] if os.path.isabs(source) else search_roots(origin and origin.file)
        return self._files.locate(os.fspath(source), roots, origin, may_lack_suffix=origin is not None)

    def lineage(self, source: Any, origin: Origin | None = None, may_be_list: bool = False) -> type:
        name = source if isinstance(source, str) else f"<config {id(source)}>"
        if name in self._reading:
            raise inherits_from_itself([*self._reading, name], origin)
        if len(self._reading) > limits.PARENT_DEPTH:
            problem = f"inheritance goes more than {limits.PARENT_DEPTH} files deep."
            raise ConfigError(problem, origin=origin, fix="list the files as parents of one config.")
        if name not in self._lineages:
            self._reading.append(name)
            *changes, tree = self._layers(source, origin)
            if type(tree) is not Node and not (may_be_list and type(tree) in SEQUENCES):
                raise _no_dict(source, tree)
            parents, beneath, own = self._parted(tree, source) if type(tree) is Node else ([], [], tree)
            # The source is kept so that its id, which is in the name, is not used again.
            members = dict(layers=[*beneath, *changes, own], source=source)
            self._lineages[name] = _child_of(parents, tree.origins.get(BASE, origin), members)
            self._reading.pop()
        return self._lineages[name]

    def layers(self, listed: Any, origin: Origin, may_be_list: bool = False) -> list[Any]:
        """The layers of what a `_base_` lists."""
        return layers_of(_child_of(self._parents(listed, origin, may_be_list), origin, {}))

    def release(self) -> None:
        """A class is freed only by the garbage collector, which would have to search all its layers first."""
        for lineage in self._lineages.values():
            vars(lineage)["layers"].clear()

    def _parents(self, listed: Any, origin: Origin, may_be_list: bool = False) -> list[type]:
        found = [(self.find(parent, where), where) for parent, where in listed_parents(listed, origin)]
        return [self.lineage(parent, where, may_be_list) for parent, where in found]

    def _parted(self, tree: Node, source: Any) -> tuple[list[type], list[Node], Node]:
        """A config's parents, the layers that stand for parents which are not merged deeply, and its own keys."""
        key = _parents_key(tree, source)
        if key not in tree:
            return [], [], tree
        own = container(Node, tree, tree.origins)
        parents = self._parents(own.pop(key), own.origins[key])
        return (parents, [], own) if key == BASE or len(parents) < 2 else ([], _by_section(parents), own)

    def _layers(self, source: Any, origin: Origin | None) -> list[Any]:
        suffix = os.path.splitext(source)[1].lower() if isinstance(source, str) else None
        if suffix == ".py" and not self._modules().has_make_cfg(source):
            from .readers.variables import read_variables

            return read_variables(source, self._files, self._modules(), self._inherited)
        if suffix == ".py" or callable(source):
            from .python.trees import make_cfg_of, tree_from

            modules = self._modules()
            modules.settings.enforce()
            return [tree_from(make_cfg_of(modules.open(source)) if suffix else source, modules.surroundings.effects)]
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
        tree = read(self._files.text(source), source)
        if suffix != ".json" and type(tree) is Node and type(tree.get(HYDRA_DEFAULTS)) is ListNode:
            return [self._composed(tree, source)]
        return [container(Node, (), {}) if tree is None else tree]

    def _inherited(self, listed: Any, origin: Origin) -> Node:
        return self._merged(self.layers(listed, origin))


def layers_of(*lineages: type) -> list[Any]:
    """The layers of each config in turn. An ancestor that an earlier one brought is not applied again."""
    ordered: list[type] = []
    for lineage in lineages:
        ordered += [*(ancestor for ancestor in lineage.__mro__[:0:-1] if ancestor not in ordered), lineage]
    return [layer for ancestor in ordered for layer in vars(ancestor).get("layers", ())]


def listed_parents(listed: Any, origin: Origin) -> list[tuple[Any, Origin]]:
    listed = Capture().tree(_computed(listed), origin)
    entries = with_origins(listed) if type(listed) in SEQUENCES else [(listed, origin)] if listed else []
    return [(_computed(parent), where) for parent, where in entries]


def _child_of(parents: list[type], origin: Origin | None, members: dict[str, Any]) -> type:
    try:
        return type("Lineage", tuple(dict.fromkeys(parents)), members)
    except TypeError:
        problem = "these parents cannot be ordered: one is listed as winning over a config that inherits from it."
        raise ConfigError(problem, origin=origin, fix="remove the ancestor, or list it after its child.") from None


def _by_section(parents: list[type]) -> list[Node]:
    """MindFormers' way: each top-level key comes whole from the last parent that has it."""
    layers = [(index, layer) for index, parent in enumerate(parents) for layer in layers_of(parent)]
    owners = {key: index for index, layer in layers for key in layer}
    return [
        container(Node, {key: value for key, value in layer.items() if owners[key] == index}, layer.origins)
        for index, layer in layers
    ]


def _parents_key(tree: Node, source: Any) -> str:
    if MINDFORMERS_BASE not in tree or not isinstance(source, str) or source.lower().endswith(".py"):
        return BASE
    if BASE in tree:
        problem = "_base_ and base_config order parents in opposite ways."
        raise ConfigError(problem, origin=tree.origins[MINDFORMERS_BASE], fix="list all parents under one.")
    return MINDFORMERS_BASE


def _no_dict(source: Any, tree: Any) -> ConfigError:
    if isinstance(source, str) and not source.lower().endswith(".py"):
        fix = "write `key: value` lines, with an ASCII colon and a space after it."
        return ConfigError("the top level of a config must be a dict.", origin=Origin(source, 1), fix=fix)
    origin = next(iter(tree.origins.values()), None)
    return ConfigError(f"make_cfg gives {repr(tree)[:40]}.", origin=origin, fix="end it with `return dict(...)`.")


def _computed(parent: Any) -> Any:
    """A parent may be written as a call, such as `os.path.join(...)`, and is needed now."""
    return built(parent) if is_call(parent) else parent
