"""Finding the user's own modules and files, from any working directory, and keeping projects apart."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from .errors import ConfigError

# Python has one table of modules for a process, so these are for the process too.
APPENDED_ROOTS: dict[str, list[str]] = {}  # by config file, the folders that it appends to sys.path
_set_aside: dict[str, dict[str, ModuleType]] = {}  # by project root, its modules whose names another project has taken
_latest_root: list[str] = []

_INSTALLED = os.path.dirname(os.__file__) + os.sep


def is_own_file(file: str) -> bool:
    """Whether a file is the user's, and not part of Python or of an installed package."""
    return not (file.startswith(_INSTALLED) or "site-packages" in file or "dist-packages" in file)


def search_roots(file: str | None) -> list[str]:
    """Where a file's names are looked up: beside it, in the working directory, then in its ancestors."""
    ancestors: list[str] = []
    while file and os.path.isabs(file) and file != (folder := os.path.dirname(file)):
        ancestors.append(file := folder)
    return list(dict.fromkeys([*ancestors[:1], os.getcwd(), *ancestors[1:]]))


@contextmanager
def importable(name: str, file: str | None) -> Iterator[None]:
    """Let `import name` find a module of the project that `file` belongs to."""
    root = project_root(name, file)
    if root is not None:
        _enter(root)
    imported = getattr(sys.modules.get(top := name.partition(".")[0]), "__file__", None)
    if imported and file and root == os.path.dirname(file):
        _refuse_namesake(top, imported, file)
    if root is None or imported:
        yield
        return
    # First for this import, as for a script; last afterwards, so that it shadows nothing else.
    sys.path.insert(0, root)
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(root)
        if root not in sys.path:
            sys.path.append(root)


def _refuse_namesake(name: str, imported: str, config: str) -> None:
    """The program's own module cannot be set aside, and the config must not get it for the one beside its file."""
    beside = os.path.dirname(config) + imported.removeprefix(_root_of(name, imported))
    if beside in (imported, config) or not (os.path.isfile(beside) and os.path.isfile(imported)):
        return
    import filecmp

    if not filecmp.cmp(beside, imported, shallow=False):
        problem = f"{name} would be {beside}, but the program has already imported {imported} under that name."
        raise ConfigError(problem, fix="rename one of the two, or load this config in another process.")


def project_root(name: str, file: str | None) -> str | None:
    """The folder of the user's project that holds the module `name`, if one does."""
    top, *rest = name.split(".")
    if not top.isidentifier() or top in sys.stdlib_module_names or top == __name__.partition(".")[0]:
        return None
    if imported := getattr(sys.modules.get(top), "__file__", None):
        if not is_own_file(imported):
            return None
        if file and _root_of(top, imported) == os.path.dirname(file) and imported != file:
            return os.path.dirname(file)
        known = imported
    else:
        known = None if top in sys.modules else getattr(importlib.util.find_spec(top), "origin", None)
    is_installed = known is not None and _root_of(top, known) not in _set_aside
    for root in search_roots(file)[: 2 if is_installed else None] + APPENDED_ROOTS.get(file or "", []):
        stem = os.path.join(root, top)
        if (os.path.isfile(stem + ".py") and stem + ".py" != file) or os.path.isfile(os.path.join(stem, "__init__.py")):
            return root
        inner = os.path.join(stem, *rest[:1])
        if not is_installed and (os.path.isdir(inner) or os.path.isfile(inner + ".py")):
            return root
    return _root_of(top, imported) if imported else None


def _root_of(name: str, file: str) -> str:
    """The folder from which `name` was imported."""
    for _ in range(name.count(".") + 1 + (os.path.basename(file) == "__init__.py")):
        file = os.path.dirname(file)
    return file


def _enter(root: str) -> None:
    """Set aside other projects' modules that this project has files for, and bring back its own."""
    if _latest_root == [root]:
        return
    _latest_root[:] = [root]
    own = _set_aside.setdefault(root, {})
    rivals = {
        name.partition(".")[0]: home
        for name, file in (_module_files() if len(_set_aside) > 1 else ())
        if (home := _root_of(name, file)) != root and home in _set_aside and _has_another(root, file, home)
    }
    for name in [name for name in sys.modules if name.partition(".")[0] in rivals] if rivals else ():
        _set_aside[rivals[name.partition(".")[0]]][name] = sys.modules.pop(name)
    for name in list(own):
        sys.modules.setdefault(name, own.pop(name))


def _module_files() -> Iterator[tuple[str, str]]:
    roots = tuple(_set_aside)
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if type(module) is ModuleType and name != "__main__" else None
        if isinstance(file, str) and file.startswith(roots) and not name.startswith("neko_cfg"):
            yield name, file


def _has_another(root: str, file: str, home: str) -> bool:
    other = os.path.join(root, os.path.relpath(file, home))
    return os.path.isfile(other) and os.path.realpath(other) != os.path.realpath(file)
