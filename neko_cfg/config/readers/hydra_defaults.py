"""Hydra's defaults lists: which files make up a config, in what order, and at which key each goes.

In Hydra's words, a group is a folder, and a package is the key path at which a file's content is put.
"""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from .. import limits
from ..errors import ConfigError, inherits_from_itself, suggest
from ..files import Files, package_folders
from ..groups import Group, stem
from ..overrides import Override
from ..tree import BASE, HYDRA_DEFAULTS, REQUIRED, SELF, KeyPath, ListNode, Node, Origin, Place, container, with_origins
from ..values import parse_value
from ..view import to_dict
from .yaml_file import read_yaml

HYDRA = "hydra"

_GLOBAL = "_global_"
_SUFFIXES = (".yaml", ".yml")
_HEADER = re.compile(r"(?:\s*#\s*@.*\n)*?\s*#\s*@package +(\S+)")
_CHOICE_REFERENCE = re.compile(r"\$\{\s*([^${}:\s]+)\s*\}")
_ENTRY_LIMIT = limits.COPIED_VALUES // 50


class Layer(NamedTuple):
    package: KeyPath
    content: Any
    origin: Origin


class Entry(NamedTuple):
    """One line of a defaults list: `folder: name`, or without `is_group` the plain `folder/name`."""

    folder: str  # as written: from the search path if it starts with "/", else from the parent's group
    name: Any  # a text, a list of them, or None
    package: str | None
    origin: Origin
    is_group: bool = True
    is_optional: bool = False
    is_override: bool = False
    parent_group: str = ""
    parent_package: str = ""

    @property
    def group(self) -> str:
        return posixpath.join(self.parent_group, self.folder).strip("/")

    @property
    def key(self) -> str:
        """What an override calls it."""
        package = self.final_package()
        return self.group if package == self.group.replace("/", ".") else f"{self.group}@{package or _GLOBAL}"

    @property
    def is_hydras(self) -> bool:
        return self.group.startswith(f"{HYDRA}/") or self.group == HYDRA

    def final_package(self, header: str | None = None) -> str:
        own = self.package
        if own is None:
            own = self.folder.strip("/").replace("/", ".") if header in (None, "_group_") else f"{_GLOBAL}.{header}"
        own = own.replace("_group_", f"{_GLOBAL}.{self.group.replace('/', '.')}").replace("_name_", str(self.name))
        joined = f"{self.parent_package}.{'' if own == '_here_' else own}"
        return joined.rpartition(_GLOBAL)[2].strip(".")


class Defaults:
    """The defaults lists below one primary file.

    Lists are read from the end, so that an `override` line is known before the group that it changes.
    """

    def __init__(self, files: Files, tree: Node, file: str, roots: list[str], needs_choices: bool) -> None:
        self._files, self._file, self._roots, self._needs_choices = files, file, roots, needs_choices
        self._trees: dict[str, Any] = {file: tree}
        self._search_path = [os.path.dirname(file)]
        self._overridden: dict[str, Entry] = {}
        self._deleted: dict[str, Entry] = {}
        self._met: dict[str, Entry] = {}
        self._count = 0
        self.groups: list[Group] = []
        self.left_out: list[str] = []
        self.notes: list[str] = []

    def parts(self, overrides: list[Override]) -> list[Layer]:
        """What to merge, lowest first. The overrides that concern groups are removed from their list."""
        self._search_path += self._more_folders(overrides)
        added = [entry for override in list(overrides) for entry in self._take(override, overrides)]
        origin = Origin(self._file, 1)
        parts = self._parts_of(self._file, Entry("", stem(self._file), None, origin, is_group=False), (), added)
        if f"{HYDRA}/output" not in self._met:  # the one of Hydra's own groups that a config can depend on
            parts[:0] = self._expand(Entry(f"{HYDRA}/output", None, None, origin), ())
        for key, entry in (*self._overridden.items(), *self._deleted.items()):
            if entry.is_hydras and key not in self._met:
                self.left_out.append(key)
            elif key not in self._met or (key in self._deleted and self._met[key].name is not None):
                raise self._unmatched(key, entry)
        self.groups.reverse()
        return parts

    def _take(self, override: Override, overrides: list[Override]) -> Iterator[Entry]:
        """Note an override that concerns a group, and give the entries that it adds to the primary file's list."""
        folder, _, package = override.key.partition("@")
        if override.is_on_top:
            file = self._files.locate(override.text[1:], self._roots, override.origin)
            if file.endswith(_SUFFIXES) and (self._header(file) or self._entries(self._tree(file))):
                overrides.remove(override)
                yield Entry("", override.text, _GLOBAL, override.origin, is_group=False)
            return
        value = parse_value(override.text) if override.has_value else None
        is_folder = any(self._files.is_folder(os.path.join(root, folder)) for root in self._search_path)
        name = list(map(str, value)) if type(value) is list else override.name if override.has_value else None
        is_plain_value = override.text[:1] == "{" or (name is None and value is not None)
        if is_plain_value or not (is_folder or folder.startswith(f"{HYDRA}/")):
            return
        overrides.remove(override)
        entry = Entry(folder, name, package or None, override.origin)
        if override.sign == "+" and not entry.is_hydras:
            yield entry
        else:
            (self._deleted if override.sign == "~" else self._overridden)[override.key] = entry

    def _more_folders(self, overrides: list[Override]) -> Iterator[str]:
        tree = self._trees[self._file]
        listed = tree[HYDRA].get("searchpath") if type(tree.get(HYDRA)) is Node else None
        for override in overrides:
            listed = parse_value(override.text) if override.key == f"{HYDRA}.searchpath" else listed
        for written in listed if isinstance(listed, list) else [listed] if listed else ():
            scheme, _, path = _resolved(str(written), Origin(self._file, 1)).rpartition("://")
            folders = [path] if scheme in ("", "file") else []
            if scheme == "pkg":
                folders = [*package_folders(path), path.replace(".", os.sep)]
            if found := [os.path.abspath(folder) for folder in folders if self._files.is_folder(folder)]:
                yield from found
            else:
                self.notes.append(f"{written} in hydra.searchpath is no folder here, and is left out.")

    def _parts_of(self, file: str, entry: Entry, chain: tuple[str, ...], added: list[Entry]) -> list[Layer]:
        if file in chain:
            raise inherits_from_itself([*chain, file], entry.origin)
        tree, package = self._tree(file), entry.final_package(self._header(file))
        entries = self._entries(tree)
        if not any(line.name == SELF for line in entries):
            entries.append(Entry("", SELF, None, entry.origin, is_group=False))
        entries = [line._replace(parent_group=entry.group, parent_package=package) for line in (*entries, *added)]
        for line in entries:
            if line.is_override:
                self._overridden.setdefault(line.key, line)
        lines = [line for line in entries if not line.is_override]
        found: dict[int, list[Layer]] = {}
        # A name with a reference waits for the other choices.
        for index, line in sorted(reversed(list(enumerate(lines))), key=lambda pair: _has_reference(pair[1])):
            if line.name == SELF:
                found[index] = [Layer(tuple(package.split(".") if package else ()), _content(tree), entry.origin)]
            else:
                found[index] = self._expand(line, (*chain, file))
        if not package and type(tree) is not Node:
            raise ConfigError("the top level of a config must be a dict.", origin=Origin(file, 1), fix="add a key.")
        return [part for index in sorted(found) for part in found[index]]

    def _expand(self, entry: Entry, chain: tuple[str, ...]) -> list[Layer]:
        self._count += 1
        if self._count > _ENTRY_LIMIT:
            problem = f"the defaults lists expand to more than {_ENTRY_LIMIT:,} entries."
            raise ConfigError(problem, origin=entry.origin, fix="nest fewer of them.")
        entry = self._chosen(entry)
        names = entry.name if isinstance(entry.name, list) else [] if entry.name is None else [entry.name]
        folders = tuple(os.path.join(root, entry.group) for root in self._search_path)
        group = Group(entry.key, ", ".join(names) or "null", entry.origin, (), (), folders, suffixes=_SUFFIXES)
        parts: list[Layer] = []
        for name in reversed(names):
            one = entry._replace(name=name)
            if isinstance(entry.name, list) and "/" in name:  # each is a plain entry, which its folder places
                one = one._replace(folder=posixpath.join(entry.folder, posixpath.dirname(name)))
            if file := self._find(name, folders, entry.origin):
                # Hydra lets one choice come twice only if it has a defaults list of its own.
                other = self._met[entry.key] if entry.is_group else entry
                if other is not entry and other.name == entry.name == name and not self._entries(self._tree(file)):
                    raise _chosen_twice(other, entry)
                parts[:0] = self._parts_of(file, one, chain, [])
                path = tuple(filter(None, one.final_package(self._header(file)).split(".")))
                group = group._replace(path=path, files=(file, *group.files))
            elif entry.is_hydras:
                self.left_out.append(entry.key)
            elif not entry.is_optional and (name != REQUIRED or self._needs_choices):
                raise group._replace(chosen=name).no_such_choice() if entry.is_group else _no_file(one, group)
        if entry.is_group and not entry.is_hydras:
            self.groups.append(group)
        return parts

    def _chosen(self, entry: Entry) -> Entry:
        """The entry after overrides, deletions and references."""
        key = entry.key
        if entry.is_group and key in self._overridden:
            entry = entry._replace(name=self._overridden[key].name, origin=self._overridden[key].origin)
        if _has_reference(entry):
            folder, name = (self._interpolated(text, entry.origin) for text in (entry.folder, entry.name))
            entry = entry._replace(folder=folder, name=name)
        if not entry.is_group:
            return entry
        if key in self._deleted and self._deleted[key].name in (None, entry.name):
            entry = entry._replace(name=None, origin=self._deleted[key].origin)
        other = self._met.setdefault(key, entry)
        if other.name != entry.name and not (isinstance(other.name, list) or isinstance(entry.name, list)):
            raise _chosen_twice(other, entry)
        return entry

    def _interpolated(self, text: str, origin: Origin) -> str:
        def choice(found: re.Match[str]) -> str:
            if found[1] not in self._met:
                problem = f"a defaults list can refer only to a group's choice, and {found[1]!r} is no group in it."
                raise ConfigError(problem, origin=origin, fix=suggest(found[1], self._met))
            return str(self._met[found[1]].name)

        return _resolved(_CHOICE_REFERENCE.sub(choice, text), origin)

    def _find(self, name: str, folders: tuple[str, ...], origin: Origin) -> str | None:
        if name.startswith("@"):
            return self._files.real_path(self._files.locate(name[1:], self._roots, origin))
        names = [name] if name.endswith(_SUFFIXES) else [name + suffix for suffix in _SUFFIXES]
        paths = (os.path.join(folder, each) for folder in folders for each in names)
        return next(map(self._files.real_path, filter(self._files.exists, paths)), None)

    def _tree(self, file: str) -> Any:
        if not file.endswith(_SUFFIXES):
            problem = f"Hydra's groups hold YAML files, and {os.path.basename(file)} is none."
            raise ConfigError(problem, fix="put it at its key in a file on top, with _base_.")
        if file not in self._trees:
            tree = read_yaml(self._files.text(file), file)
            self._trees[file] = container(Node, (), {}) if tree is None else tree
        return self._trees[file]

    def _header(self, file: str) -> str | None:
        found = _HEADER.match(self._files.text(file), 0, 512)  # as far as Hydra looks
        return found[1] if found else None

    def _entries(self, tree: Any) -> list[Entry]:
        if type(tree) is not Node or HYDRA_DEFAULTS not in tree:
            return []
        if BASE in tree or type(tree[HYDRA_DEFAULTS]) is not ListNode:
            problem = "cannot stand beside _base_." if BASE in tree else "must be a list in a file of a Hydra project."
            raise ConfigError.at(Place(tree).child(HYDRA_DEFAULTS), problem, "list the parents under `defaults`.")
        return [_entry(item, origin) for item, origin in with_origins(tree[HYDRA_DEFAULTS])]

    def _unmatched(self, key: str, entry: Entry) -> ConfigError:
        name = entry.name or "NAME"
        alike = [other for other, met in self._met.items() if met.group == entry.group and other != key]
        fix = f"did you mean {' or '.join(alike)}?" if alike else f"to add the group, write +{key}={name}."
        if key in self._deleted:
            key, fix = f"{key}={entry.name}" if entry.name else key, "`neko show --choices` lists what is chosen."
        return ConfigError(f"no defaults list has {key}.", origin=entry.origin, fix=fix)


def _entry(item: Any, origin: Origin) -> Entry:
    if type(item) is str:
        path, at, package = item.partition("@")
        return Entry(*posixpath.split(path), package if at else None, origin, is_group=False)
    if type(item) is Node and len(item) == 1:
        ((key, name),) = item.items()
        *words, target = str(key).split() or [""]
        folder, at, package = target.partition("@")
        names = name if type(name) is ListNode else [] if name is None else [name]
        if folder and set(words) <= {"optional", "override"} and all(type(each) is str for each in names):
            flags = dict(is_optional="optional" in words, is_override="override" in words)
            return Entry(folder, name, package if at else None, origin, **flags)  # type: ignore[arg-type]
    raise ConfigError(
        "a list under `defaults` is Hydra's defaults list, and this is no entry of one.",
        origin=origin,
        fix="write `- file`, `- group: name` or `- optional group: name`. For plain data, rename the key.",
    )


def _has_reference(entry: Entry) -> bool:
    return type(entry.name) is str and "${" in entry.folder + entry.name


def _content(tree: Any) -> Any:
    if type(tree) is not Node:
        return tree
    return container(Node, {key: value for key, value in tree.items() if key != HYDRA_DEFAULTS}, tree.origins)


def _resolved(text: str, origin: Origin) -> str:
    """Text that is needed before there is a config, and may ask resolvers such as `oc.env`."""
    return str(to_dict(container(Node, {HYDRA: text}, {HYDRA: origin}))[HYDRA]) if "${" in text else text


def _chosen_twice(later: Entry, earlier: Entry) -> ConfigError:
    key = later.key
    fix = f"to change a choice, write `override {key}: NAME` in a file, or {key}=NAME with no plus."
    return ConfigError(f"{key} is chosen twice.", origin=later.origin, fix=fix, related=[("and at", earlier.origin)])


def _no_file(entry: Entry, group: Group) -> ConfigError:
    problem = f"there is no {posixpath.join(entry.group, entry.name)}.yaml in the config's folder or hydra.searchpath."
    fix = f"{suggest(entry.name, group.choices)} A schema in Hydra's ConfigStore is not read: write it as YAML."
    return ConfigError(problem, origin=entry.origin, fix=fix.strip())
