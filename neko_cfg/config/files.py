"""The text of config files, read once for each load."""

from __future__ import annotations

import functools
import importlib.util
import linecache
import os
from collections.abc import Mapping

from .errors import ConfigError, nearest
from .tree import Origin

SUFFIXES = (".py", ".yaml", ".yml", ".json")


class Files:
    """`stand_ins` are texts to use in place of what is, or no longer is, on disk."""

    def __init__(self, stand_ins: Mapping[str, str]) -> None:
        self._stand_ins = stand_ins
        self._real_folder = functools.cache(os.path.realpath)
        self._real_paths: dict[str, str] = {}
        self._peeked: dict[str, str] = dict(stand_ins)
        self.texts: dict[str, str] = {}  # of the files that the load has used

    def real_path(self, file: str) -> str:
        if file not in self._real_paths:
            folder, name = os.path.split(file)
            is_link = os.path.islink(file)
            self._real_paths[file] = (
                os.path.realpath(file) if is_link else os.path.join(self._real_folder(folder), name)
            )
        return self._real_paths[file]

    def exists(self, file: str) -> bool:
        return os.path.isfile(file) or (bool(self._stand_ins) and self.real_path(file) in self._stand_ins)

    def is_folder(self, folder: str) -> bool:
        return os.path.isdir(folder) or any(file.startswith(folder + os.sep) for file in self._stand_ins)

    def locate(self, name: str, roots: list[str], origin: Origin | None, may_lack_suffix: bool = True) -> str:
        """The path of the config file `name`, in the first of the `roots` that has it."""
        name = os.path.expanduser(name)
        tried = [os.path.join(root, name) for root in roots]
        has_suffix = name.lower().endswith(SUFFIXES)
        for path in tried:
            spellings = [path + suffix for suffix in SUFFIXES] if may_lack_suffix and not has_suffix else [path]
            found = list(filter(self.exists, spellings))
            if len(found) > 1:
                problem = f"{name!r} may be {' or '.join(map(os.path.basename, found))}."
                raise ConfigError(problem, origin=origin, fix="add the suffix.")
            if found and found[0].lower().endswith(SUFFIXES):
                return found[0]
        if any(map(self.exists, tried)):
            fix = f"use one of {', '.join(SUFFIXES)}."
            raise ConfigError(f"{name!r} is not a config file.", origin=origin, fix=fix)
        raise ConfigError(f"there is no config file {name!r}.", origin=origin, fix=_nearby_file(name, tried))

    def peek(self, file: str) -> str:
        """A file's text, without counting it as part of the config."""
        if (file := self.real_path(file)) not in self._peeked:
            self._peeked[file] = self._read(file)
        return self._peeked[file]

    def _read(self, file: str) -> str:
        try:
            with open(file, "rb", buffering=0) as stream:
                data = stream.read()
            return importlib.util.decode_source(data) if file.lower().endswith(".py") else data.decode("utf-8-sig")
        except OSError as error:
            raise ConfigError(f"cannot read {file}: {error.strerror}.", fix="check its permissions.") from None
        except (UnicodeError, SyntaxError) as error:
            raise ConfigError(f"{file} is not UTF-8 text: {error}.", fix="save it as UTF-8.") from None

    def text(self, file: str) -> str:
        if file not in self.texts:
            text = self.texts[file] = self.peek(file)
            # Messages and tracebacks then show the text that was read, even if the file changes later.
            linecache.cache[file] = (len(text), None, [line + "\n" for line in text.split("\n")], file)
        return self.texts[file]


def config_files(folder: str) -> list[str]:
    """The names of the config files in a folder."""
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return sorted(name for name in names if name.lower().endswith(SUFFIXES))


def package_folders(name: str) -> list[str]:
    """Where an installed package lies, found without importing it."""
    top, *rest = name.replace("/", ".").split(".")
    spec = importlib.util.find_spec(top) if top.isidentifier() else None
    return [os.path.join(folder, *rest) for folder in (spec and spec.submodule_search_locations) or ()]


def _nearby_file(name: str, tried: list[str]) -> str:
    if "::" in name:
        return "mmengine's package::path is not read; give the file's own path."
    for path in tried:
        folder, wanted = os.path.split(os.path.normpath(path))
        names = config_files(folder)
        if close := nearest(wanted, names if "." in wanted else [os.path.splitext(name)[0] for name in names]):
            return f"did you mean {os.path.join(os.path.dirname(name), close[0])!r}?"
    return "give a path from the working directory, or from the file that names it."
