"""Reading image files as a viewer shows them, and masks as the classes that they hold."""

from __future__ import annotations

import io
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from .errors import DataError

_TURN = Image.Transpose
_UPRIGHT = {
    2: _TURN.FLIP_LEFT_RIGHT,
    3: _TURN.ROTATE_180,
    4: _TURN.FLIP_TOP_BOTTOM,
    5: _TURN.TRANSPOSE,
    6: _TURN.ROTATE_270,
    7: _TURN.TRANSVERSE,
    8: _TURN.ROTATE_90,
}
_ORIENTATION_RECORDS = ("exif", "Raw profile type exif", "xmp", "XML:com.adobe.xmp")


def read_image(source: Any, at_least: tuple[int, ...] | None = None) -> Image.Image:
    """From a path, bytes or an opened image; upright. `at_least` lets a large JPEG decode at a fraction of its size."""
    if isinstance(source, Image.Image) and not _is_unread(source):
        return _upright(source)
    source = getattr(source, "filename", source)
    try:
        with _opened(source) as image:
            if at_least:
                image.draft(None, (max(at_least),) * 2)
            return _upright(image)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        name = "an image's bytes" if isinstance(source, bytes) else source
        raise DataError(f"cannot read {name}: {error}. Repair the file, or remove it.") from None


def _is_unread(image: Any) -> bool:
    """Whether it can be read afresh from its file, which leaves the user's object and its open file alone."""
    return bool(getattr(image, "tile", None) and image.filename and not image.tell() and os.path.isfile(image.filename))


def _opened(source: Any) -> Image.Image:
    return Image.open(io.BytesIO(source) if isinstance(source, bytes) else os.fspath(source))


def _orientation(image: Image.Image) -> Any:
    # Pillow turns a TIFF itself. Its exif_transpose is of no use here: it fails on one mistyped tag of any kind.
    has_record = image.format != "TIFF" and not image.info.keys().isdisjoint(_ORIENTATION_RECORDS)
    return image.getexif().get(ExifTags.Base.Orientation) if has_record else None


def _upright(image: Image.Image) -> Image.Image:
    image.load()
    if (turn := _UPRIGHT.get(_orientation(image))) is None:
        return image
    turned = image.transpose(turn)
    turned.info = {key: value for key, value in image.info.items() if key not in _ORIENTATION_RECORDS}
    return turned


def upright_size(source: Any) -> tuple[int, int]:
    """(height, width) as `read_image` will give it, from the header alone."""
    if isinstance(source, Image.Image):
        return source.size if _orientation(source) in (5, 6, 7, 8) else source.size[::-1]
    try:
        with _opened(source) as header:
            return upright_size(header)
    except (OSError, ValueError):
        return read_image(source).size[::-1]  # which reports the broken file


def in_mode(image: Image.Image, mode: str | None) -> Image.Image:
    if image.mode != mode and (image.mode == "F" or (image.mode == "I" and image.format == "TIFF")):
        raise DataError("a 32-bit image does not say which value is white. Save it with 8 or 16 bits.")
    if mode == "I;16" != image.mode:  # Pillow would keep the numbers of 8 bits, which are nearly black in 16
        is_wide = image.mode.startswith("I")
        pixels = np.asarray(image).clip(0, 65535) if is_wide else np.asarray(in_mode(image, "L"), np.uint16) * 257
        return Image.fromarray(pixels.astype(np.uint16))
    if image.mode.startswith("I") and mode != image.mode:  # Pillow would clip 16 bits, not scale them
        image = Image.fromarray(eight_bits(np.asarray(image).clip(0, 65535)))
    if image.has_transparency_data and not (mode or "").endswith("A"):  # what shows through is white
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert(mode) if mode and mode != image.mode else image


def eight_bits(pixels: Any) -> Any:
    return (pixels >> 8).astype(np.uint8)


def mask_classes(image: Image.Image, colours: Sequence[Any] | None = None) -> Any:
    """Each pixel's palette index or grey value; with `colours`, the place of its colour in that list."""
    if colours is not None:
        return _places(np.asarray(image.convert("RGB")), colours)
    pixels = np.asarray(image, np.uint8 if image.mode == "1" else None)
    if pixels.ndim == 2:
        return pixels
    if image.mode not in ("LA", "PA") and (pixels[..., 1:3] != pixels[..., :1]).any():
        raise DataError("this mask is in colour. List the colour of each class: colours=[(0, 0, 0), (128, 0, 0), ...].")
    if image.mode.endswith("A") and np.ptp(pixels[..., -1]) and not np.ptp(pixels[..., 0]):
        raise DataError("this mask is drawn only in its transparency. Save it as a grey or palette image.")
    return pixels[..., 0]


def _places(pixels: Any, colours: Sequence[Any]) -> Any:
    packing = np.array([1 << 16, 1 << 8, 1], np.int32)
    listed = np.array([np.broadcast_to(colour, 3) for colour in colours]) @ packing
    packed, order = pixels @ packing, np.argsort(listed)
    places = order[np.searchsorted(listed[order], packed).clip(max=len(order) - 1)]
    if (is_unlisted := listed[places] != packed).any():
        colour = tuple(pixels[is_unlisted][0].tolist())
        raise DataError(
            f"this mask has the colour {colour}, which is not listed. Add it; or, if it is a JPEG, use PNG."
        )
    return places.astype(np.min_scalar_type(len(colours)))
