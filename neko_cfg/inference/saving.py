"""Writing a predictor's answers: rows as a table, and pictures into a folder."""

from __future__ import annotations

import contextlib
import dataclasses
import io
import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from ..config.errors import ConfigError
from ..runs.storage import replace_file
from .prediction import Answers

if TYPE_CHECKING:
    from ..data.tables.table import Table

COLUMN = "prediction"
_MARK = "neko-cfg prediction"  # a note in each PNG, with a checksum of its pixels


def write_rows(pieces: Iterable[Answers], stream: IO[bytes], suffix: str, with_probabilities: bool) -> int:
    """The rows that were given, or the names of the files, each with its prediction. Gives their number."""
    from ..data.tables.writing import TableWriter

    count = 0
    with contextlib.closing(TableWriter(stream, suffix)) as writer:
        for answers in pieces:
            writer.write(table := _with_predictions(answers, with_probabilities))
            count += len(table)
    return count


def _with_predictions(answers: Answers, with_probabilities: bool) -> Table:
    import pyarrow as pa

    from ..data.tables.reading import read_table

    (values, _, shares), piece = answers.decoded, answers.piece
    table = piece.table or read_table({"input": piece.names or list(range(len(values)))})
    added = {COLUMN: [value.tolist() for value in values] if isinstance(values[0], np.ndarray) else values}
    if with_probabilities:
        if shares is None:
            raise ConfigError("this run gives no probabilities, since it has no classes.", fix="omit --probabilities.")
        columns = zip(answers.classes or (), shares.T.astype(np.float32), strict=True)
        added |= {f"probability_{name}": column for name, column in columns}
    arrow = table.arrow
    for name, column in added.items():
        if name in table.names:
            raise ConfigError(f"{table.origin} has a column {name!r} already.", fix="rename it, or remove it.")
        arrow = arrow.append_column(name, pa.array(column))
    return dataclasses.replace(table, arrow=arrow)


def save_rows(pieces: Iterable[Answers], path: Path, given: Sequence[Path], with_probabilities: bool) -> int:
    """The file appears when it is whole; after a failure, one that was there is unchanged."""
    from ..data.tables.writing import SUFFIXES

    if path.suffix.lower() not in SUFFIXES:
        raise ConfigError(f"{path} is not the name of a table.", fix=f"end it with one of {', '.join(SUFFIXES)}.")
    if path.exists() and any(map(path.samefile, given)):
        raise ConfigError(f"{path} is also an input, which would be lost.", fix="give -o another name.")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as stream:
            count = write_rows(pieces, stream, path.suffix.lower(), with_probabilities)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return count


def save_pictures(pieces: Iterable[Answers], folder: Path, given: Sequence[Path]) -> int:
    """A PNG for each image, with its stem and its subfolders under a given folder. Only predictions are replaced."""
    roots = [path.resolve() for path in given if path.is_dir()]
    beside_files = {path.parent.resolve() for path in given if path.is_file()}
    if any(map(folder.resolve().is_relative_to, roots)) or folder.resolve() in beside_files:
        problem = f"{folder} is among the images that are read, which could be lost."
        raise ConfigError(problem, fix="give -o a new folder.")
    written: dict[Path, str] = {}
    for name, picture in _named(pieces):
        above = next((path for path in given if path != Path(name) and Path(name).is_relative_to(path)), None)
        path = (folder / os.path.relpath(name, above or Path(name).parent)).with_suffix(".png")
        if written.setdefault(path, name) != name:
            raise ConfigError(f"{written[path]} and {name} would both be written to {path}.", fix="rename one.")
        if any(map(path.resolve().is_relative_to, roots)):
            raise ConfigError(f"{path} would be written among the images that are read.", fix="give -o a new folder.")
        if path.exists() and not _is_prediction(path):
            problem = f"{path} would be lost: it is not an earlier prediction, or has been edited since."
            raise ConfigError(problem, fix="give -o a new folder.")
        path.parent.mkdir(parents=True, exist_ok=True)
        (notes := PngInfo()).add_text(_MARK, _checksum(picture))
        picture.save(content := io.BytesIO(), "PNG", pnginfo=notes)
        replace_file(path, [content.getbuffer()])
    return len(written)


def _checksum(picture: Image.Image) -> str:
    return str(zlib.crc32(picture.tobytes()))


def _is_prediction(path: Path) -> bool:
    try:
        with Image.open(path) as picture:
            return picture.info.get(_MARK) == _checksum(picture)
    except OSError:
        return False


def _named(pieces: Iterable[Answers]) -> Iterator[tuple[str, Any]]:
    for answers in pieces:
        yield from zip(answers.piece.names or (), answers.decoded.values, strict=True)
