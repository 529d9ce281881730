"""A config as one value for each key. A run stores this, so that runs compare without running anything of theirs."""

from __future__ import annotations

import hashlib
import math
import os
import re
from collections.abc import Iterator
from typing import Any

from ..config.secrets import is_secret_name
from ..config.text import escape, has_reference, unescape
from ..config.tools.outline import Line, outline
from ..config.tools.repeating import SET_UP, set_up_of
from ..config.tree import CONTAINERS, PARTIAL, TARGET, Node, Ready, format_path
from ..config.view import Config, timeless

_LONGEST = 200
_VARIABLE = re.compile(r"\boc\.env\s*:\s*(\w+)")


def short_digest(text: str, length: int = 8) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:length]


def settings_of(config: Config, folder: str = "") -> dict[str, Any]:
    """By key path: numbers, truth values and None as they are, and all else as text. A call's key has its target.

    References stay as written. A variable of the environment that one reads has the key `$NAME`, with a digest
    in place of its value. So has `(set-up)`, for what the config sets outside its tree. Where the run's own `folder`
    occurs, it reads `<run>`.
    """
    lines = outline(timeless(config))
    settings = {}
    for key, value in _entries(lines):
        if type(value) is str:
            value = value.replace(folder, "<run>") if folder else value
            value = value if len(value) <= _LONGEST else f"{value[:_LONGEST]}... #{short_digest(value)}"
        settings[key] = value
    settings.pop("exp_dir", None)
    if set_up := set_up_of(config):
        settings[SET_UP] = f"#{short_digest(set_up, 6)}"
    names = {name for line in lines if has_reference(line.value) for name in _VARIABLE.findall(line.value)}
    for name in sorted(name for name in names if name in os.environ and not is_secret_name(name)):
        settings[f"${name}"] = f"#{short_digest(os.environ[name], 6)}"
    return settings


def _entries(lines: list[Line]) -> Iterator[tuple[str, Any]]:
    index = 1  # the first line is the root
    while index < len(lines):
        path, text, _, value = lines[index]
        index += 1
        if type(value) not in CONTAINERS or text not in ("dict", "list", "tuple"):
            if path[-1] != PARTIAL:
                yield format_path(path[:-1] if path[-1] == TARGET and path[:-1] else path), _plain(value, text, path)
        elif type(value) is not Node and not any(type(item) in CONTAINERS for item in value):
            items = ", ".join(line.text for line in lines[index : index + len(value)])
            index += len(value)
            yield format_path(path), f"[{items}]" if text == "list" else f"({items})"
        elif not value:
            yield format_path(path), "{}"


def _plain(value: Any, text: str, path: tuple[Any, ...]) -> Any:
    if type(value) is Ready:
        value = escape(value.value) if type(value.value) is str else value.value
    if type(value) is str and path[-1] != TARGET:
        return value if has_reference(value) else unescape(value)
    is_number = type(value) is float and math.isfinite(value)
    return value if is_number or value is None or type(value) in (int, bool) else text
