"""Finding the user's own modules and files, from any working directory."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def search_roots(file: str | None) -> list[str]:
    """Where a file's names are looked up: beside it, in the working directory, then in its ancestors."""
    ancestors: list[str] = []
    while file and os.path.isabs(file) and file != os.path.dirname(file):
        file = os.path.dirname(file)
        ancestors.append(file)
    return list(dict.fromkeys([*ancestors[:1], os.getcwd(), *ancestors[1:]]))


@contextmanager
def importable(name: str, file: str | None) -> Iterator[None]:
    """Let `import name` find a module of the project that `file` belongs to."""
    root = project_root(name, file)
    if root is None:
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


def project_root(name: str, file: str | None, even_if_imported: bool = False) -> str | None:
    """The folder of the user's project that holds the module `name`, if one does."""
    top, *rest = name.split(".")
    is_imported = bool(getattr(sys.modules.get(top), "__file__", None))
    if not top.isidentifier() or top in sys.stdlib_module_names or top == __name__.partition(".")[0]:
        return None
    if is_imported and not even_if_imported:
        return None
    installed = None if top in sys.modules else importlib.util.find_spec(top)
    is_installed = installed is not None and installed.origin is not None
    for root in search_roots(file)[: 2 if is_installed else None]:
        stem = os.path.join(root, top)
        if (os.path.isfile(stem + ".py") and stem + ".py" != file) or os.path.isfile(os.path.join(stem, "__init__.py")):
            return root
        inner = os.path.join(stem, *rest[:1])
        if not is_installed and (os.path.isdir(inner) or os.path.isfile(inner + ".py")):
            return root
    return None
