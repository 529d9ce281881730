"""Samples from tar shards in WebDataset's layout."""

from __future__ import annotations

import glob
import io
import itertools
import json
import os
import re
import tarfile
import zlib
from collections import UserDict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import DataError
from ..files import IMAGE_SUFFIXES, file_names, is_visible
from ..sources import Sample
from .source import Record, StreamSource

_SHARD_SUFFIXES = (".tar", ".tar.gz", ".tgz")


def _metadata(content: bytes) -> Any:
    """No plain dict, whose entries batching would stack: they often differ from sample to sample."""
    value = json.loads(content)
    return UserDict(value) if isinstance(value, dict) else value


# By a file's extension: the entry that it becomes, unless its name says another, and how it is read.
_KINDS: dict[str, tuple[str, Callable[[bytes], Any]]] = {
    **dict.fromkeys((suffix[1:] for suffix in IMAGE_SUFFIXES), ("image", bytes)),
    "cls": ("label", int),
    "txt": ("text", lambda content: content.decode("utf-8-sig")),
    "npy": ("input", lambda content: np.load(io.BytesIO(content), allow_pickle=False)),
    "json": ("json", _metadata),
}


class _Files(NamedTuple):
    """Those of one sample."""

    shard: str
    key: str
    contents: list[tuple[str, bytes | slice]]  # by the rest of the name: its bytes, or where they lie in the shard


class TarSource(StreamSource):
    """Samples from tar files, in which the neighbouring files with one name up to its first dot are one sample.

    `shards` is a file, a folder, a pattern such as "train-{000..127}.tar" or "train-*.tar", or a list of those.
    A picture becomes the entry `image`, a .cls file `label`, .txt `text`, .npy `input` and .json `json`; any other
    stays bytes, under its extension. A name such as "7.depth.npy" gives the entry `depth`. Training takes the shards
    in a new order each epoch. The other arguments are those of `StreamSource`.
    """

    def __init__(
        self,
        shards: Any,
        shuffle_buffer: int = 1000,
        limit: int | None = None,
        classes: Sequence[Any] | None = None,
        repeatable: bool = True,
    ) -> None:
        patterns = [shards] if isinstance(shards, (str, os.PathLike)) else shards
        self.shards = [path for pattern in patterns for path in _matching(os.path.expanduser(pattern))]
        super().__init__(self.shards, shuffle_buffer, limit, classes, repeatable)

    def _contents(self, epoch: int, generator: np.random.Generator | None) -> Iterator[_Files]:
        for index in generator.permutation(len(self.shards)) if generator else range(len(self.shards)):
            shard = self.shards[index]
            for key, files in itertools.groupby(_files_in(shard), lambda file: file[0]):
                yield _Files(shard, key, [file[1:] for file in files])

    def sample(self, content: _Files) -> Sample:
        sample: Sample = {}
        for rest, place in content.contents:
            own_name, _, extension = rest.rpartition(".")
            usual_name, read = _KINDS.get(extension.lower(), (extension, bytes))
            if (name := own_name or usual_name) in sample:
                fix = f"Name one like {content.key}.other.{extension}."
                raise DataError(f"two files of one sample would be its {name!r}. {fix}")
            try:
                sample[name] = read(place if isinstance(place, bytes) else _read(content.shard, place))
            except (ValueError, EOFError) as error:
                raise DataError(f"cannot read {content.key}.{rest}: {error}") from None
        return sample

    def digest(self, record: Record) -> int:
        return zlib.crc32(os.fsencode(f"{os.path.basename(record.content.shard)}/{record.content.key}"))

    def name(self, record: Record) -> str:
        return f"{record.content.key} in {record.content.shard}"


def _matching(pattern: str) -> list[str]:
    if os.path.isfile(pattern):
        return [pattern]
    if numbers := re.search(r"\{(\d+)\.\.(\d+)\}", pattern):
        before, after = pattern[: numbers.start()], pattern[numbers.end() :]
        names = (
            f"{before}{number:0{len(numbers[1])}}{after}" for number in range(int(numbers[1]), int(numbers[2]) + 1)
        )
        found = [path for name in names for path in _matching(name)]
    elif os.path.isdir(pattern):
        found = [os.path.join(pattern, name) for name in file_names(pattern, _SHARD_SUFFIXES, recurse=False)]
    else:
        found = sorted(glob.glob(pattern))
    if not found:
        raise DataError(f"there is no shard at {pattern}. Give tar files that are on this machine.")
    return found


class _Header(tarfile.TarInfo):
    """Python takes a damaged or missing header for the archive's end, and would silently lose the rest."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
        try:
            return super().fromtarfile(archive)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]
            raise
        except tarfile.HeaderError as error:
            raise tarfile.ReadError(error) from None


def _files_in(shard: str) -> Iterator[tuple[str, str, bytes | slice]]:
    """The key, the rest of the name and the content of each.

    An uncompressed file is only located, so that shuffling, skipping and other ranks' samples cost no reading.
    """
    try:
        with tarfile.open(shard, tarinfo=_Header) as archive:
            is_compressed = not isinstance(archive.fileobj, io.BufferedReader)
            for member in iter(archive.next, None):
                archive.members.clear()  # type: ignore[attr-defined]  # it would keep every header
                folder, slash, name = member.name.removeprefix("./").rpartition("/")
                stem, _, rest = name.partition(".")
                if member.isdir() or not rest or not all(map(is_visible, [*folder.split("/"), name])):
                    continue
                if not member.isreg() or member.issparse():
                    fix = "Pack it with `tar --dereference --hard-dereference`."
                    raise DataError(f"{member.name} is a link, or another file without its content. {fix}", item=shard)
                place = slice(member.offset_data, member.offset_data + member.size)
                content = archive.extractfile(member).read() if is_compressed else place  # type: ignore[union-attr]
                yield folder + slash + stem, rest, content
    except (tarfile.TarError, EOFError, OSError, zlib.error) as error:
        cause = str(error).splitlines()[0].rstrip(":")
        raise DataError(f"this shard is damaged, cut short or no tar file ({cause}).", item=shard) from None


def _read(shard: str, place: slice) -> bytes:
    with open(shard, "rb") as file:
        file.seek(place.start)
        return file.read(place.stop - place.start)
