"""Finding files in a folder."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

from .errors import DataError

# The still formats that Pillow decodes by itself. Its own list is slow to import, and has video and data files too.
_STILLS = (
    "apng avif blp bmp bw cur dcx dds dib fit fits ftc ftu gbr gif icb icns ico im j2c j2k jfif jp2 jpc jpe jpeg jpf "
    "jpg jpx mpo msp pbm pcd pcx pfm pgm png pnm ppm psd pxr qoi ras rgb rgba sgi tga tif tiff vda vst webp xbm xpm"
)
IMAGE_SUFFIXES = tuple(f".{name}" for name in _STILLS.split())


def is_visible(name: str) -> bool:
    return not name.startswith(".") and name not in ("__MACOSX", "__pycache__", "@eaDir")


def existing_folder(root: Any) -> str:
    folder = os.path.expanduser(os.fspath(root))
    if not os.path.isdir(folder):
        raise DataError(f"there is no folder {os.path.abspath(folder)}. Check the path, and the working directory.")
    return folder


def file_names(
    folder: str, suffixes: tuple[str, ...], recurse: bool = True, above: tuple[str, ...] = ()
) -> Iterator[str]:
    """Paths of such files in a folder, relative to it, in an order that is the same on every machine."""
    real = os.path.realpath(folder)
    if real in above:  # a link back to an ancestor
        return
    with os.scandir(folder) as found:
        entries = sorted((entry.name, entry.is_dir()) for entry in found if is_visible(entry.name))
    for name, is_folder in entries:
        if is_folder and recurse:
            inside = file_names(os.path.join(folder, name), suffixes, True, (*above, real))
            yield from (f"{name}/{inner}" for inner in inside)
        elif not is_folder and name.lower().endswith(suffixes):
            yield name
