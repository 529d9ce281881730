"""Filling each group with its file: the one that `_base_` names, or the one that an override chooses."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from . import limits
from .document import Document, reach
from .errors import ConfigError, inherits_from_itself, too_deep
from .files import Files
from .groups import Group, stem
from .lineage import Reader, listed_parents
from .merge import Merger
from .open_groups import OpenGroup, OpenGroups
from .overrides import Override, is_plain_text
from .references import Resolver
from .targets import short_name
from .text import is_special
from .tree import (
    ARGS,
    BASE,
    DELETE,
    EDITS,
    REQUIRED,
    TARGET,
    UNKNOWN,
    KeyPath,
    Node,
    Origin,
    Place,
    format_path,
    is_text,
    nested,
    replacing,
    walk,
)


class Chooser:
    """Works from the outside in, since a group's file may bring more groups.

    It removes from `overrides` those that it takes. Each use of a file gets a new reader, and so objects of its own.
    """

    def __init__(
        self,
        document: Document,
        overrides: list[Override],
        files: Files,
        new_reader: Callable[[], Reader],
        roots: list[str],
        needs_choices: bool,
    ) -> None:
        self._document, self._overrides, self._files, self._new_reader = document, overrides, files, new_reader
        self._roots, self._needs_choices = roots, needs_choices  # `roots` are where an override's file is sought
        self._chains: dict[OpenGroup, tuple[str, ...]] = {}  # the files that wrote the groups around each
        self._values = 0

    def fill(self) -> None:
        while True:
            self._open_for_files()
            places = [place for place in walk(Place(self._document.root)) if type(place.value) is OpenGroup]
            if not places:
                return
            merger = Merger(groups=self._document.open_groups)
            for place in places:
                if id(place.value) not in merger.successors:
                    filled = self._filled(place, merger, self._chains.get(place.value, ()))
                    merger.successors[id(place.value)] = filled
            self._document.settle(merger)
            for place in places:  # a key's history may keep the group, which must not keep the files' trees
                place.value.close()

    def _open_for_files(self) -> None:
        """Make a group of each key that is none, and is given `=@file`."""
        document = self._document
        for override in sorted(self._overrides, key=lambda override: len(override.steps)):
            if override.file is None or override.sign == "~":
                continue
            last = reach(document.root, override.steps).value
            is_settled = not any(type(place.value) is OpenGroup for place in walk(Place(document.root)))
            if type(last) is OpenGroup or (type(last) is str and is_special(last) and not is_settled):
                continue
            try:
                path, current = override.destination(document)
            except ConfigError:  # a later file may bring the key; if none does, applying the override says so
                continue
            if not is_plain_text(current):
                file = self._files.locate(override.file, self._roots, override.origin)
                node = replacing(nested((BASE,), file, override.origin), override.origin)
                document.apply(nested(path, node, override.origin))
                self._overrides.remove(override)

    def _filled(self, place: Place, merger: Merger, users: tuple[str, ...]) -> Any:
        open_group, reader, layers = place.value, self._new_reader(), []
        if len(place.path) > limits.NESTING:
            raise too_deep(place.origin)
        if open_group.base is not None and not is_text(open_group.base.value, DELETE):
            users += (open_group.base.origin.file,)
            group, sources, override = self._choose(place, reader, users)
            for file in group.files:
                if file in users:
                    raise inherits_from_itself([*users, file], group.origin)
            layers = reader.layers(sources, group.origin or UNKNOWN, may_be_list=True)
            self._count(layers, place)
            if override:
                _refuse_other_target(open_group, layers, override)
            if group.folders and EDITS not in place.path:
                self._document.groups.append(group)
        opened = self._document.open_groups or OpenGroups()
        before = len(opened)
        value = open_group.filled([place.holding(layer) for layer in layers], merger)
        self._chains |= dict.fromkeys(opened[before:], users)
        reader.release()
        if EDITS in place.path and open_group.replaces and type(value) is Node:  # the merge that it waits for is later
            return replacing(value, place.origin or UNKNOWN)
        return value

    def _choose(self, place: Place, reader: Reader, users: tuple[str, ...]) -> tuple[Group, list[Any], Override | None]:
        """The group at a place, what is to be read for it, and the override that says so."""
        base = place.value.base
        listed = listed_parents(base.value, base.origin)
        path, last = self._named_path(place), None
        group = Group(format_path(path), "null", base.origin, path, (), self._folders(listed, reader), users)
        for override in [override for override in self._overrides if self._is_choice(override, place)]:
            self._overrides.remove(override)
            last, group = override, group._replace(origin=override.origin)
            if override.file is not None:
                listed = [(self._files.locate(override.file, self._roots, override.origin), override.origin)]
            else:
                listed = [(self._file_of(group._replace(chosen=str(override.name))), override.origin)]
        if any(_is_unchosen(parent) for parent, _ in listed):
            group, listed = group._replace(chosen=REQUIRED), []
            if self._needs_choices:
                raise group.no_such_choice()
        sources = [reader.locate(parent, where) for parent, where in listed]
        if files := [source for source in sources if isinstance(source, str)]:
            real = tuple(map(self._files.real_path, files))
            group = group._replace(chosen=", ".join(map(stem, files)), files=real)
        return group, sources, last

    def _folders(self, listed: list[tuple[Any, Origin]], reader: Reader) -> tuple[str, ...]:
        """The folder of the first file. `_base_="model/???"` names a folder, and leaves the choice to the user."""
        for parent, where in listed[:1]:
            if _is_unchosen(parent):
                return (os.path.normpath(os.path.join(os.path.dirname(where.file), os.path.dirname(parent))),)
            if isinstance(file := reader.locate(parent, where), str):
                return (os.path.dirname(file),)
        return ()

    def _is_choice(self, override: Override, place: Place) -> bool:
        root = self._document.root
        if override.sign == "~" or reach(root, override.steps).value is not place.value:
            return False
        is_inside = reach(root, override.steps[:-1]).value is place.value
        return not is_inside and (override.file is not None or override.name is not None)

    def _file_of(self, group: Group) -> str:
        if not group.folders:
            problem = f"{group.key} has no choices: its _base_ names no file."
            raise ConfigError(problem, origin=group.origin, fix=f"give a file, with {group.key}=@FILE.")
        try:
            return self._files.locate(group.chosen, list(group.folders), group.origin)
        except ConfigError:
            if any(stem(choice) == group.chosen for choice in group.choices):  # it needs its suffix
                raise
            raise group.no_such_choice() from None

    def _named_path(self, place: Place) -> KeyPath:
        """The path with positional arguments by name, as users write it and `show` prints it."""
        if place.parent is None:
            return ()
        call = place.parent.parent
        if call and place.parent.key == ARGS:
            names = Resolver(self._document.root, may_run=False).positional_names(call)
            if place.key in range(len(names)):
                return (*self._named_path(call), names[place.key])
        return (*self._named_path(place.parent), place.key)

    def _count(self, layers: list[Any], place: Place) -> None:
        self._values += _FILE_WEIGHT + sum(1 for layer in layers for _ in walk(Place(layer)))
        if self._values > limits.COPIED_VALUES:
            problem = f"groups expand to more than {limits.COPIED_VALUES:,} values."
            raise ConfigError.at(place, problem, "nest fewer of them.")


_FILE_WEIGHT = 20  # reading a file takes about as long as merging this many values


def _is_unchosen(parent: Any) -> bool:
    return isinstance(parent, str) and os.path.basename(parent) == REQUIRED


def _refuse_other_target(group: OpenGroup, layers: list[Any], override: Override) -> None:
    """A call that is written over the group would hide the chosen one. A given file takes its place; a name cannot."""
    chosen = [layer[TARGET] for layer in layers if type(layer) is Node and TARGET in layer]
    written = [edit.child(TARGET) for _, edit in group.edits if TARGET in edit.value]
    if not (chosen and written) or _class_name(chosen[-1]) == _class_name(written[-1].value):
        return
    if override.file is None:
        raise ConfigError(
            f"this choice makes {short_name(chosen[-1])}, but {short_name(written[-1].value)} is written over it.",
            origin=override.origin,
            fix=f"choose with _base_ there, or replace the whole call with {override.key}=@FILE.",
            related=[("that is at", written[-1].origin)],
        )
    group.edits, group.replaces = [], True


def _class_name(target: Any) -> str:
    return short_name(target).rpartition(".")[2]
