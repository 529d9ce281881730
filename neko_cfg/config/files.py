"""The text of config files, read once for each load."""

from __future__ import annotations

import functools
import importlib.util
import linecache
import os
from collections.abc import Mapping

from .errors import ConfigError


class Files:
    """`stand_ins` are texts to use in place of what is, or no longer is, on disk."""

    def __init__(self, stand_ins: Mapping[str, str]) -> None:
        self._stand_ins = stand_ins
        self._real_folder = functools.cache(os.path.realpath)
        self._peeked: dict[str, str] = dict(stand_ins)
        self.texts: dict[str, str] = {}  # of the files that the load has used

    def real_path(self, file: str) -> str:
        folder, name = os.path.split(file)
        return os.path.realpath(file) if os.path.islink(file) else os.path.join(self._real_folder(folder), name)

    def exists(self, file: str) -> bool:
        return os.path.isfile(file) or (bool(self._stand_ins) and self.real_path(file) in self._stand_ins)

    def peek(self, file: str) -> str:
        """A file's text, without counting it as part of the config."""
        if (file := self.real_path(file)) not in self._peeked:
            self._peeked[file] = self._read(file)
        return self._peeked[file]

    def _read(self, file: str) -> str:
        try:
            with open(file, "rb") as stream:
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
