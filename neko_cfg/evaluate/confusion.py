"""Drawing a confusion matrix."""

from __future__ import annotations

from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

_FULL = np.array([8, 69, 148])  # the colour of a cell that holds all of its row
_SIDE, _LINE, _LONGEST = 1200, 18, 24


def confusion_picture(counts: Any, names: list[str]) -> Image.Image:
    """Each cell is shaded by its share of its row. Counts and names are written where there is room for them."""
    font = ImageFont.load_default(12)
    widest = int(font.getlength(str(counts.max()))) + 8
    cell = max(1, min(max(widest, 32), _SIDE // len(names)))
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    side = cell * len(names)
    cells = Image.fromarray((255 + shares[..., None] * (_FULL - 255)).astype(np.uint8))
    # The index stands beside the name, since the font has Latin letters only.
    labels = [name if name.isascii() else f"{index} {name}" for index, name in enumerate(names)]
    labels = [label[:_LONGEST] for label in labels] if cell >= 12 else []
    margin = _LINE + 10 + int(max(map(font.getlength, labels), default=0))
    picture = Image.new("RGB", (margin + side + _LINE,) * 2, "white")
    for title, is_above in (("true", False), ("predicted", True)):
        strip = Image.new("RGB", (margin, side), "white")
        for index, label in enumerate(labels):
            place, anchor = (4, "lm") if is_above else (margin - 4, "rm")
            ImageDraw.Draw(strip).text((place, (index + 0.5) * cell), label, "black", font, anchor)
        heading = Image.new("RGB", (side, _LINE), "white")
        ImageDraw.Draw(heading).text((side / 2, _LINE / 2), title, "grey", font, "mm")
        corner = (margin, 0) if is_above else (0, margin)
        picture.paste(strip.rotate(90, expand=True) if is_above else strip, corner)
        picture.paste(heading if is_above else heading.rotate(90, expand=True), corner)
    picture.paste(cells.resize((side, side), Image.Resampling.NEAREST), (margin, margin))
    draw = ImageDraw.Draw(picture)
    draw.rectangle((margin - 1, margin - 1, margin + side, margin + side), outline="grey")
    for row, column in np.argwhere(counts) if cell >= widest else ():
        centre = (margin + (column + 0.5) * cell, margin + (row + 0.5) * cell)
        draw.text(centre, str(counts[row, column]), "white" if shares[row, column] > 0.5 else "black", font, "mm")
    return picture
