"""Pictures of samples, drawn with Pillow. A notebook displays them; elsewhere, save them."""

from __future__ import annotations

import io
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageOps

_CELL, _CAPTION, _GAP = 160, 20, 6


class Panel:
    """One sample: its images, side by side, and its title."""

    def __init__(self) -> None:
        self.images: list[Image.Image] = []
        self.title = ""

    def picture(self) -> Image.Image:
        return grid([self])

    def save(self, path: Any) -> None:
        self.picture().save(path)

    def _repr_png_(self) -> bytes:
        self.picture().save(stream := io.BytesIO(), "PNG")
        return stream.getvalue()


def show_image(pixels: Any, ctx: Panel | None = None, **style: Any) -> Panel:
    """`style` is taken and ignored, so that calls written for matplotlib (`figsize`, `cmap`) work."""
    pixels = np.asarray(pixels)
    if pixels.ndim == 3 and pixels.shape[-1] not in (1, 3, 4):
        pixels = np.moveaxis(pixels, 0, -1)
    pixels = pixels[..., 0] if pixels.ndim == 3 and pixels.shape[-1] not in (3, 4) else pixels
    if pixels.dtype != np.uint8 or pixels.max() < 32:  # stretch floats, and the few classes of a mask
        low, high = min(float(pixels.min()), 0), max(float(pixels.max()), 1)
        pixels = np.rint((pixels - low) * (255 / (high - low))).astype(np.uint8)
    panel = ctx or Panel()
    panel.images.append(Image.fromarray(pixels).convert("RGB"))
    return panel


def show_title(title: Any, ctx: Panel | None = None, **style: Any) -> Panel:
    panel = ctx or Panel()
    panel.title = f"{panel.title} {title}".strip()
    return panel


def show_titled_image(pair: Sequence[Any], ctx: Panel | None = None, **style: Any) -> Panel:
    return show_sample(tuple(pair), ctx)


def show_sample(sample: Any, ctx: Panel | None = None, **style: Any) -> Panel:
    """Let each part of a decoded sample draw itself."""
    panel = ctx or Panel()
    if hasattr(sample, "show") and type(sample).show is not Image.Image.show:
        sample.show(ctx=panel, **style)
    elif isinstance(sample, (tuple, list, dict)):
        for part in sample.values() if isinstance(sample, dict) else sample:
            show_sample(part, panel, **style)
    elif np.ndim(sample) >= 2:
        show_image(sample, panel)
    else:
        show_title(
            np.array2string(sample, precision=2, threshold=6) if isinstance(sample, np.ndarray) else sample, panel
        )
    return panel


def grid(panels: Sequence[Panel]) -> Image.Image:
    width = max(1, *(len(panel.images) for panel in panels)) * (_CELL + _GAP)
    height = _CELL + _CAPTION + _GAP
    columns = math.ceil(math.sqrt(len(panels)))
    sheet = Image.new("RGB", (columns * width + _GAP, math.ceil(len(panels) / columns) * height), "white")
    for index, panel in enumerate(panels):
        left, top = index % columns * width + _GAP, index // columns * height
        ImageDraw.Draw(sheet).text((left, top + 4), panel.title[: width // 7], fill="black", font_size=12)
        for position, image in enumerate(panel.images):
            fitted = ImageOps.contain(image, (_CELL, _CELL), Image.Resampling.NEAREST)
            sheet.paste(fitted, (left + position * (_CELL + _GAP), top + _CAPTION))
    return sheet
