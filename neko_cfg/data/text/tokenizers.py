"""Tokenizers: each cuts a text into pieces, and gives each piece an id. Only the ids depend on training."""

from __future__ import annotations

import codecs
import functools
import os
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...config.errors import ConfigError
from ...config.extras import require
from ...runs.hub import HUB_PREFIX, hub_file
from ...runs.inputs import outside_file
from ..errors import DataError

# Scripts that are written without spaces: Thai and Lao, Myanmar, Khmer, kana, and Chinese characters.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_UNKNOWN = "\ufffd"


class Tokenizer:
    name: str  # as the user wrote it
    size: int  # every id is below this
    unwritten: Sequence[int] = ()  # ids that stand for no text in particular
    endings: Sequence[int] = ()  # ids that mark where a text ends

    def cut(self, text: str) -> Any:
        """The pieces, as a sequence."""
        raise NotImplementedError

    def cut_to_classify(self, text: str, limit: int | None) -> Any:
        return self.cut(text)[:limit]

    def ids(self, pieces: Any) -> Any:
        return np.array(pieces, np.int32)

    def pieces(self, ids: Sequence[int]) -> Any:
        return ids

    def joined(self, pieces: Any) -> str:
        raise NotImplementedError


class Bytes(Tokenizer):
    name, size = "bytes", 256

    def cut(self, text: str) -> Any:
        return np.frombuffer(text.encode(), np.uint8)

    def joined(self, pieces: Any) -> str:
        """Without a last character that is not yet complete."""
        return codecs.getincrementaldecoder("utf-8")("replace").decode(np.asarray(pieces, np.uint8).tobytes())


class Vocabulary(Tokenizer):
    """The commonest pieces of the training texts. Any other has the id 0."""

    unwritten = (0,)

    def __init__(self) -> None:
        self.use([_UNKNOWN])

    def fit(self, texts: Iterable[Any], max_size: int, min_count: int) -> None:
        """Each text is given as its pieces."""
        counts = Counter[str]()
        for pieces in texts:
            counts.update(pieces)
        common = (piece for piece, count in counts.items() if count >= min_count and piece != _UNKNOWN)
        self.use([_UNKNOWN, *sorted(common, key=lambda piece: (-counts[piece], piece))[: max_size - 1]])
        if self.size == 1:
            raise DataError(f"none of the {self.name} comes {min_count} times. Give more text, or lower min_count.")

    def use(self, known: list[str]) -> None:
        self.known, self.size = known, len(known)
        self._ids = {piece: index for index, piece in enumerate(known)}

    def ids(self, pieces: Any) -> Any:
        return np.array([self._ids.get(piece, 0) for piece in pieces], np.int32)

    def pieces(self, ids: Sequence[int]) -> Any:
        return [self.known[index] for index in ids]


class Characters(Vocabulary):
    name = "characters"

    def cut(self, text: str) -> Any:
        return unicodedata.normalize("NFC", text)

    def joined(self, pieces: Any) -> str:
        return "".join(pieces)


class Words(Vocabulary):
    """In lower case. Each sign, and each character of a script without spaces, counts as a word."""

    name = "words"

    def cut(self, text: str) -> Any:
        words = _word_pattern().findall(unicodedata.normalize("NFKC", text).casefold().replace("’", "'"))
        return list(map(sys.intern, words))  # a long text then holds each word once

    def joined(self, pieces: Any) -> str:
        return re.sub(f"(?<=[{_UNSPACED}。、]) | (?=[{_UNSPACED}。、.,;:!?])", "", " ".join(pieces))


@functools.cache
def _word_pattern() -> re.Pattern[str]:
    """Python's \\w leaves out combining marks, which are the vowels of Hindi and its kin."""
    marks = "".join(mark for mark in map(chr, range(0x300, 0xE00)) if unicodedata.category(mark)[0] == "M")
    letter = rf"[^\W{_UNSPACED}]"
    return re.compile(rf"{letter}+(?:[{marks}]+{letter}*)*|\S")


class FromFile(Tokenizer):
    """A tokenizer.json of the `tokenizers` package. A run keeps its own copy."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._package = require("tokenizers", f"the tokenizer {name!r}")
        file = outside_file(f"the tokenizer {name}", lambda: _located(name))
        try:
            self._compiled = self._package.Tokenizer.from_file(file).compile()
        except ValueError as error:
            raise DataError(f"{file} is no tokenizer.json of the `tokenizers` package: {error}") from None
        self.size = max(self._compiled.get_vocab().values()) + 1
        self.endings = [index for index, token in self._compiled.added_tokens.items() if token.special]

    def cut(self, text: str) -> Any:
        return self.ids(self._compiled.encode(text, add_special_tokens=False, padding=None, truncation=None).ids)

    def cut_to_classify(self, text: str, limit: int | None) -> Any:
        """With the marks that the tokenizer puts around a text, such as BERT's [CLS] and [SEP]."""
        return self._compiled.encode(text, padding=None, truncation=limit and self._package.Truncation(limit)).ids

    def joined(self, pieces: Any) -> str:
        return self._compiled.decode(list(map(int, pieces)))


def _located(name: str) -> Path:
    if name.startswith(HUB_PREFIX):
        return hub_file(name, "tokenizer.json")
    path = Path(name).expanduser()
    path = path / "tokenizer.json" if path.is_dir() else path
    if not path.is_file():
        fix = 'give "bytes", "characters", "words", a tokenizer.json, or a model on the hub as "hf:NAME".'
        raise ConfigError(f"there is no tokenizer {name!r}.", fix=fix)
    return path


def tokenizer_named(name: Any) -> Tokenizer:
    own = {kind.name: kind for kind in (Bytes, Characters, Words)}
    return own[name]() if name in own else FromFile(os.fspath(name))
