"""mmengine's `{{fileDirname}}` and its relatives, and its `{{$VARIABLE:default}}`."""

from __future__ import annotations

import os
import re

from ..errors import ConfigError
from ..tree import Origin

_FILE = re.compile(r"\{\{\s*(fileDirname|fileBasenameNoExtension|fileBasename|fileExtname)\s*\}\}")
VARIABLE = re.compile(r"""\s*\$(\w+)\s*:\s*([^{}'"]*?)\s*""")
ENVIRONMENT = re.compile(rf"""\{{\{{\s*['"]?{VARIABLE.pattern}['"]?\s*\}}\}}""")


def filled(text: str, file: str) -> str:
    """A text of a YAML or JSON file. Loading those reads no variable, so each becomes a reference."""
    return ENVIRONMENT.sub(environment_reference, with_file_names(text, file)) if "{{" in text else text


def with_file_names(text: str, file: str) -> str:
    folder, name = os.path.split(file)
    stem, extension = os.path.splitext(name)
    values = dict(fileDirname=folder, fileBasename=name, fileBasenameNoExtension=stem, fileExtname=extension)
    return _FILE.sub(lambda found: values[found[1]], text)


def environment_reference(found: re.Match[str]) -> str:
    return f"${{oc.env:{found[1]}{found[2] and f',{found[2]!r}'}}}"


def environment_value(found: re.Match[str], origin: Origin) -> str:
    name, default = found.groups()
    if not (value := os.environ.get(name, default)):
        fix = f"set it, or give a default: {{{{${name}:default}}}}."
        raise ConfigError(f"the environment variable {name} is empty or not set.", origin=origin, fix=fix)
    return value
