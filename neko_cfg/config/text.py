"""What a string means: plain text, an escaped marker, or text with references in it."""

from __future__ import annotations

import re

from .tree import DELETE, REQUIRED

_OPENER = re.compile(r"(\\*)(\$[{<])")
_ESCAPED_MARKER = re.compile(r"\\+(---|\?\?\?)")
_ANGLE_TOKEN = re.compile(r"(\\*)\$<|>")
_PATH = r"(\.*(?:[\w-]+|\[[\w-]+\])(?:\.[\w-]+|\[[\w-]+\])*)"

# The forms that need no grammar. Nearly all references have them, which spares importing OmegaConf.
SIMPLE_REFERENCE = re.compile(rf"\$\{{\s*{_PATH}\s*\}}")
SHARED_REFERENCE = re.compile(r"\$\{\s*shared\s*:\s*(.*?)\s*\}", re.DOTALL)
RELATIVE_START = re.compile(r"(?<!\\)(\$[{<]\s*(?:(?:shared|oc\.select)\s*:\s*)?)(\.+)")


def is_special(text: str) -> bool:
    """A quick test that lets plain text skip everything else here."""
    return "$" in text or text.endswith((DELETE, REQUIRED))


def has_reference(value: object) -> bool:
    return type(value) is str and "$" in value and any(len(found[1]) % 2 == 0 for found in _OPENER.finditer(value))


def escape(text: str) -> str:
    """The string that a config reads as exactly `text`."""
    if text in (DELETE, REQUIRED) or _ESCAPED_MARKER.fullmatch(text):
        return "\\" + text
    return _OPENER.sub(lambda found: found[1] * 2 + "\\" + found[2], text)


def unescape(text: str) -> str:
    """The value of a string that holds no reference."""
    if _ESCAPED_MARKER.fullmatch(text):
        return text[1:]
    return _OPENER.sub(lambda found: found[1][: len(found[1]) // 2] + found[2], text)


def with_braces(text: str) -> str:
    """Respell `$<key>` as `${key}`. One left open stays open, for the grammar to report."""
    if "$<" not in text:
        return text
    depth = 0

    def respell(token: re.Match[str]) -> str:
        nonlocal depth
        if token[0] == ">":
            closes, depth = depth > 0, max(depth - 1, 0)
            return "}" if closes else ">"
        if len(token[1]) % 2:
            return unescape(token[0])
        depth += 1
        return token[1] + "${"

    return _ANGLE_TOKEN.sub(respell, text)


def shared_path(value: object) -> str | None:
    """The path in `${shared:path}`, if that is the whole value."""
    if not isinstance(value, str) or "shared" not in value:
        return None
    found = SHARED_REFERENCE.fullmatch(with_braces(value))
    return found[1] if found and "}" not in found[1].partition("${")[0] else None


def is_key_reference(value: object) -> bool:
    """Whether the value starts and ends as a reference to a key does, and so may stand for a container."""
    return type(value) is str and value.startswith(("${", "$<")) and value.endswith(("}", ">")) and ":" not in value
