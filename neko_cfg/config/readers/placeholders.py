"""mmcv's `{{fileDirname}}` and its relatives."""

from __future__ import annotations

import os
import re

_FILE = re.compile(r"\{\{\s*(fileDirname|fileBasenameNoExtension|fileBasename|fileExtname)\s*\}\}")
_ENVIRONMENT = re.compile(r"""\{\{\s*['"]?\$(\w+)\s*:\s*([^{}'"]*?)['"]?\s*\}\}""")


def filled(text: str, file: str) -> str:
    if "{{" not in text:
        return text
    folder, name = os.path.split(file)
    stem, extension = os.path.splitext(name)
    values = dict(fileDirname=folder, fileBasename=name, fileBasenameNoExtension=stem, fileExtname=extension)
    text = _ENVIRONMENT.sub(lambda found: f"${{oc.env:{found[1]}{found[2] and f',{found[2]!r}'}}}", text)
    return _FILE.sub(lambda found: values[found[1]], text)
