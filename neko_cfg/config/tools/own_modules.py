"""The user's own Python files that a config reaches, found without importing or building anything."""

from __future__ import annotations

import ast
import os
import re
import sys
from collections.abc import Iterator
from typing import Any

from ..construction import CUSTOM_IMPORTS
from ..imports import is_own_file, search_roots
from ..targets import REGISTRATIONS
from ..text import with_braces
from ..tree import TARGET, Place, bare_value, walk
from ..view import located

_IMPORTED = re.compile(r"\$\{\s*(?:lazy_)?import\s*:\s*([\w.]+)")


def own_modules(config: Any) -> list[str]:
    """The real paths of the modules that a loaded config's files import or its values name, and of what those import.

    Installed packages and the config's own files are left out.
    """
    document, _ = located(config)
    found = {file for place in walk(Place(document.root)) for file in _named_at(place)}
    for file, text in document.files.items():
        if file.endswith(".py"):
            found.update(_imported_by(file, text))
    waiting = list(found := found - document.files.keys())
    for file in waiting:
        with open(file, "rb") as stream:
            new = set(_imported_by(file, stream.read())) - found if file.endswith(".py") else set()
        found |= new
        waiting += new
    return sorted(found)


def _named_at(place: Place) -> Iterator[str]:
    value = bare_value(place.value)
    file = place.origin.file if place.origin else None
    if type(value) is not str:
        yield from _defining(value, file)
        return
    is_name = place.key in (TARGET, "type")
    is_path = (place.key == TARGET and "." in value) or place.path[0] == CUSTOM_IMPORTS
    for name in [value] if is_path else _IMPORTED.findall(with_braces(value)):
        yield from _files_of(name, _roots(file))
    for lookup in REGISTRATIONS if is_name else ():
        for _, target, *_ in lookup(value):
            yield from _defining(target, file)


def _defining(value: Any, file: str | None) -> Iterator[str]:
    name = value.__name__ if isinstance(value, type(sys)) else getattr(value, "__module__", None)
    home = getattr(sys.modules.get(name), "__file__", None) if isinstance(name, str) else None
    if name and home and is_own_file(home) and os.path.isfile(home) and not home.startswith(_OWN_FOLDER):
        yield os.path.realpath(home)
        yield from _files_of(name, _roots(file))


def _imported_by(file: str, source: str | bytes) -> Iterator[str]:
    try:
        syntax = ast.parse(source)
    except (SyntaxError, ValueError):  # importing it will say so
        return
    roots = _roots(file)
    for node in ast.walk(syntax):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _files_of(alias.name, roots)
        elif isinstance(node, ast.ImportFrom):
            package = os.path.normpath(os.path.join(file, *[".."] * node.level))
            if node.level and os.path.isfile(start := os.path.join(package, "__init__.py")):
                yield start
            for alias in node.names:
                name = f"{node.module}.{alias.name}" if node.module else alias.name
                yield from _files_on_the_way(name, package) if node.level else _files_of(name, roots)


def _roots(file: str | None) -> list[str]:
    return [root for root in (*search_roots(file), *map(os.path.abspath, sys.path)) if is_own_file(root + os.sep)]


def _files_of(name: str, roots: list[str]) -> list[str]:
    """The files that importing a dotted name runs, if they are the user's."""
    top = name.partition(".")[0]
    imported = getattr(sys.modules.get(top), "__file__", None)
    if top in sys.stdlib_module_names or top == "neko_cfg" or (imported and not is_own_file(imported)):
        return []
    return next(filter(None, (_files_on_the_way(name, root) for root in roots)), [])


def _files_on_the_way(name: str, folder: str) -> list[str]:
    files = []
    for step in name.split("."):
        folder = os.path.join(folder, step)
        files += [file for file in (os.path.join(folder, "__init__.py"), folder + ".py") if os.path.isfile(file)][:1]
    return list(map(os.path.realpath, files))


_OWN_FOLDER = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep
