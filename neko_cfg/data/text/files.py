"""Reading plain text files."""

from __future__ import annotations

import contextlib
import gzip
import os
from collections.abc import Iterator
from typing import Any, TextIO

from ..errors import DataError
from ..tables.reading import TABLE_SUFFIXES, format_suffix

TEXT_SUFFIXES = (".txt", ".md")


def is_plain_text(data: Any) -> bool:
    """Whether it is a path, and not that of a table."""
    return isinstance(data, (str, os.PathLike)) and format_suffix(data) not in TABLE_SUFFIXES


@contextlib.contextmanager
def _opened(path: Any) -> Iterator[TextIO]:
    opener: Any = gzip.open if os.fspath(path).lower().endswith(".gz") else open
    try:
        with opener(os.path.expanduser(path), "rt", encoding="utf-8-sig") as file:
            yield file
    except UnicodeError:
        fix = f"Save it as UTF-8 or, if it is a table, as one of {', '.join(TABLE_SUFFIXES)}."
        raise DataError(f"{path} is not UTF-8 text. {fix}") from None
    except (OSError, EOFError) as error:
        raise DataError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None


def read_text(path: Any) -> str:
    with _opened(path) as file:
        return file.read()


def numbered_lines(path: Any) -> Iterator[tuple[int, str]]:
    """Those that are not blank, without the spaces around them."""
    with _opened(path) as file:
        yield from ((number, line) for number, line in enumerate(map(str.strip, file), 1) if line)
