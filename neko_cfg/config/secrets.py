"""Secrets: which texts count as one, and what stands in their place in anything that is stored or shown."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .text import escape, has_reference, unescape, with_braces
from .tree import Place, format_path, is_text, parse_path, walk
from .values import parse_value

SHORTEST = 8

_WORD = r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+"
_ENDINGS = ("token", "secret", "password", "passwd", "credential", "apikey", "accesskey", "secretkey")
_ONE_REFERENCE = re.compile(r"\$\{\s*[\w.\[\]-]*\s*(:.*|\$\{.*)?\}", re.DOTALL)
_TOKENIZER_WORDS = frozenset({
    "audio", "begin", "blank", "bos", "class", "cls", "delimiter", "end", "eod", "eol", "eos", "eot", "image", "mask",
    "oov", "pad", "padding", "placeholder", "prefix", "sep", "separator", "sos", "special", "start", "stop", "suffix",
    "unk", "unknown", "video",
})  # fmt: skip


def _with_slips(word: str) -> Iterator[str]:
    """The word, and the same with a letter left out, doubled, or swapped with the next."""
    for at, letter in enumerate(word):
        start, rest = word[:at], word[at + 1 :]
        yield from (start + rest, start + letter * 2 + rest, start + rest[:1] + letter + rest[1:])


_SPELLINGS = frozenset(spelling for word in _ENDINGS for spelling in _with_slips(word))


def is_secret_name(name: str) -> bool:
    """Whether a variable or key of this name holds a secret: `HUB_TOKEN` and `db.apiKey` do, `pad_token` does not."""
    *_, before, last = ["", "", *map(str.lower, re.findall(_WORD, name))]
    if last == "token":
        return before not in _TOKENIZER_WORDS
    return last in _SPELLINGS or before + last in _SPELLINGS or last.endswith("password")  # as PGPASSWORD does


def environment_secrets() -> dict[str, str]:
    """The name of the variable that holds each secret."""
    named = sorted(filter(is_secret_name, os.environ), reverse=True)
    return {os.environ[name]: name for name in named if len(os.environ[name]) >= SHORTEST}


def override_secrets(overrides: Iterable[str]) -> dict[str, str]:
    """The key that each secret was given for."""
    found: dict[str, str] = {}
    for override in overrides:
        key, _, text = override.partition("=")
        value = parse_value(text) if text.lstrip()[:1] in ("'", '"', "{", "[", "(") else text
        if type(value) is str and text.lstrip()[:1] == "{" and not is_secret_name(key):
            value = dict(re.findall(r"(\w+)\s*:\s*([^\s,{}]+)", text))  # Hydra's way to write a dict, read as a text
        found.update(_named_texts(parse_path(key.lstrip("+").strip()) or (key,), value))
    return found


def _named_texts(path: tuple[Any, ...], value: Any) -> Iterator[tuple[str, str]]:
    if type(value) in (dict, list, tuple):
        for key, item in value.items() if type(value) is dict else enumerate(value):
            yield from _named_texts((*path, key), item)
    elif type(value) is str and len(value) >= SHORTEST and not _ONE_REFERENCE.fullmatch(with_braces(value)):
        name = next(key for key in reversed(path) if type(key) is not int)  # an item goes by its list's name
        if is_secret_name(str(name)):  # as it is typed, and as it reads once its escapes are spent
            yield from ((text, format_path(path)) for text in (value, unescape(value)))


class Secrets:
    """Those of the environment, and those of a loaded config's overrides."""

    def __init__(self, config: Any = None, overrides: Iterable[str] = ()) -> None:
        document = getattr(config, "_document", None)
        self.variables = environment_secrets()
        keys = override_secrets([*(document.overrides if document else ()), *overrides])
        if document:
            self.variables = document.surroundings.secrets | self.variables
            keys = {text: key for text, key in keys.items() if not _is_count(text, key, document.root)}
        self.references = {text: f"${{secret:{_argument(key)}}}" for text, key in keys.items()}
        self.references |= {text: f"${{oc.env:{_argument(name)}}}" for text, name in self.variables.items()}
        self._disguises = {form: text for text in self.references for form in _disguises(text)}

    def __bool__(self) -> bool:
        return bool(self.references)

    def pieces(self, text: str) -> list[str]:
        """The text cut at its secrets, which are the pieces of odd index."""
        return _cut(text, self.references)

    def is_disguised_in(self, text: str) -> bool:
        """Whether a text holds a secret in an altered form, which no reference would give back."""
        return any(form in piece for piece in self.pieces(text)[::2] for form in self._disguises)

    def redact(self, text: str, mask: str | None = None) -> str:
        forms = self._disguises | {secret: secret for secret in self.references}
        pieces = _cut(text, forms)
        pieces[1::2] = [self.references[forms[form]] if mask is None else mask for form in pieces[1::2]]
        return "".join(pieces)

    def with_references(self, text: str) -> str:
        """A config's text that reads as this one does, with a reference in place of each secret."""
        forms = {form: secret for secret in self.references for form in (secret, escape(secret))}
        pieces = _cut(text, forms)
        for index in range(1, len(pieces), 2):
            backslashes = len(pieces[index - 1]) - len(pieces[index - 1].rstrip("\\"))  # they would escape it
            pieces[index] = "\\" * backslashes + self.references[forms[pieces[index]]]
        return "".join(pieces)


def redact(text: str, config: Any = None, *, overrides: Iterable[str] = (), mask: str | None = None) -> str:
    """The text with no secret in it: those of the environment, of a loaded `config`, and of further `overrides`.

    Each becomes `${oc.env:NAME}` or `${secret:KEY}`, which a config reads back, or `mask` if that is given.
    """
    return Secrets(config, overrides).redact(text, mask)


def is_only_secret(text: str) -> bool:
    """Whether all that looks like a reference in a text is part of a secret from the environment."""
    return not has_reference(redact(text, mask=""))


def _is_count(text: str, key: str, root: Any) -> bool:
    """`max_token=10000000` gave a number, and only a text is a secret."""
    is_numeric = text.isdecimal() and key.lower().endswith("token")
    return is_numeric and not any(is_text(place.value, text) for place in walk(Place(root)))


def _argument(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z_][\w.-]*", name, re.ASCII) else f'"{name}"'


def _disguises(secret: str) -> set[str]:
    """How a secret looks once it is stripped, put in one case, quoted for Python, JSON or a URL, or encoded."""
    import base64
    import json
    from urllib.parse import quote, quote_plus

    data = secret.encode(errors="surrogateescape")
    forms = {secret.strip(), repr(secret)[1:-1], json.dumps(secret)[1:-1], quote(data), quote_plus(data)}
    forms |= {quote(data, safe=""), secret.lower(), secret.upper(), data.hex()}
    # Base64 takes three bytes at a time, so within a longer text, such as `user:password`, it has three forms.
    for part in (data[start : len(data) - (len(data) - start) % 3] for start in range(3)):
        forms |= {base64.b64encode(part).decode(), base64.urlsafe_b64encode(part).decode()}
    return {form for form in forms if form != secret and len(form) >= SHORTEST}


def _cut(text: str, forms: Mapping[str, str]) -> list[str]:
    present = sorted((form for form in forms if form in text), key=len, reverse=True)
    return re.split(f"({'|'.join(map(re.escape, present))})", text) if present else [text]
