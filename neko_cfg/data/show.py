"""Pictures of samples, drawn with Pillow. A notebook displays them; elsewhere, save them."""

from __future__ import annotations

import colorsys
import io
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageOps

_CELL, _CAPTION, _GAP = 160, 20, 6

# A class has one colour in every picture: black for 0, white for 255, and hues a golden angle apart for the rest.
_HUES = (colorsys.hsv_to_rgb(index * 0.381966 % 1, 0.85, 1 - index // 8 % 3 * 0.2) for index in range(254))
COLOURS = (np.array([(0, 0, 0), *_HUES, (1, 1, 1)]) * 255).astype(np.uint8)


class Panel:
    """One sample: its images, side by side, and its title."""

    def __init__(self) -> None:
        self.images: list[Image.Image] = []
        self.title = ""
        self.scale = 1.0  # by which the first image has been enlarged, to draw on it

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


def show_mask(classes: Any, ctx: Panel | None = None, ignore: int | None = None) -> Panel:
    """Beside the panel's image, a copy with each class in its colour. Class 0 stays clear, and `ignore` is white."""
    panel = ctx or Panel()
    if classes.ndim == 3:  # a plane for each class or object
        classes = classes.argmax(0) + (classes.dtype.kind != "f") * classes.any(0) if len(classes) else classes.sum(0)
    if classes.dtype.kind == "f":
        return show_image(classes, panel)
    colours = COLOURS[np.where(classes == ignore, 255, classes.astype(int) % 256)]
    if panel.images:
        under = np.asarray(panel.images[0].resize(classes.shape[::-1]))
        colours = np.where(classes[..., None] != 0, colours * 0.7 + under * 0.3, under * 0.6).astype(np.uint8)
    panel.images.append(Image.fromarray(colours))
    return panel


def _canvas(panel: Panel, extent: Any) -> tuple[ImageDraw.ImageDraw, float]:
    """To draw on the panel's first image, at the size at which it will be shown; and the scale of that."""
    if not panel.images:
        panel.images.append(Image.new("RGB", (int(np.max(extent, initial=0)) + 2,) * 2))
    panel.scale *= _CELL / max(panel.images[0].size)
    panel.images[0] = _fitted(panel.images[0])
    return ImageDraw.Draw(panel.images[0]), panel.scale


def show_boxes(boxes: Any, ctx: Panel | None = None, classes: Any = None) -> Panel:
    panel = ctx or Panel()
    draw, scale = _canvas(panel, boxes)
    has_classes = np.shape(classes) == (len(boxes),) and np.asarray(classes).dtype.kind in "iu"
    for box, number in zip(boxes * scale, classes if has_classes else [0] * len(boxes), strict=True):
        if (box[2:] > box[:2]).all():  # not padding
            draw.rectangle(box.tolist(), outline=tuple(COLOURS[int(number) % 254 + 1]), width=2)
    return panel


def show_points(points: Any, ctx: Panel | None = None) -> Panel:
    panel = ctx or Panel()
    draw, scale = _canvas(panel, points)
    for index in np.ndindex(points.shape[:-1]):
        (x, y), colour = (points[index][:2] + 0.5) * scale, tuple(COLOURS[index[-1] % 254 + 1])
        if points[index][2:].all():
            draw.ellipse((x - 3, y - 3, x + 3, y + 3), colour, "white")
    return panel


def _fitted(image: Image.Image) -> Image.Image:
    return ImageOps.contain(image, (_CELL, _CELL), Image.Resampling.NEAREST)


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
        _show_parts(sample if isinstance(sample, dict) else dict(enumerate(sample)), panel, style)
    elif np.ndim(sample) >= 2:
        show_image(sample, panel)
    else:
        show_title(
            np.array2string(sample, precision=2, threshold=6) if isinstance(sample, np.ndarray) else sample, panel
        )
    return panel


def _show_parts(parts: dict[Any, Any], panel: Panel, style: dict[str, Any]) -> None:
    """Images come before what is drawn over them. The labels of boxes give their colours."""
    labels = {key: getattr(part, "labels", ()) for key, part in parts.items() if getattr(part, "is_overlay", False)}
    hidden = {f"{key}_valid" for key in parts}.union(*labels.values())
    for key in sorted(parts, key=labels.__contains__):
        if key in labels:
            parts[key].show(ctx=panel, classes=parts.get(next(iter(labels[key]), None)))
        elif key not in hidden:
            show_sample(parts[key], panel, **style)


def grid(panels: Sequence[Panel]) -> Image.Image:
    width = max(1, *(len(panel.images) for panel in panels)) * (_CELL + _GAP)
    height = _CELL + _CAPTION + _GAP
    columns = math.ceil(math.sqrt(len(panels)))
    sheet = Image.new("RGB", (columns * width + _GAP, math.ceil(len(panels) / columns) * height), "white")
    for index, panel in enumerate(panels):
        left, top = index % columns * width + _GAP, index // columns * height
        ImageDraw.Draw(sheet).text((left, top + 4), panel.title[: width // 7], fill="black", font_size=12)
        for position, image in enumerate(panel.images):
            sheet.paste(_fitted(image), (left + position * (_CELL + _GAP), top + _CAPTION))
    return sheet
