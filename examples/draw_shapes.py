"""Draws images and masks to try segmentation on: python draw_shapes.py FOLDER [COUNT]

The classes are the background, discs, squares and triangles. Colours are random, so only the shape tells the class.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

VOID = 255
PALETTE = [0, 0, 0, 200, 0, 0, 0, 200, 0, 0, 0, 200] + [255] * 3 * 252


def draw(canvas, kind, x, y, radius, **style):
    if kind == 1:
        canvas.ellipse((x - radius, y - radius, x + radius, y + radius), **style)
    else:
        canvas.regular_polygon((x, y, 1.2 * radius), 4 if kind == 2 else 3, **style)


folder, count = Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 300
generator = np.random.default_rng(0)
for name in ("images", "masks"):
    (folder / name).mkdir(parents=True, exist_ok=True)
for number in range(count):
    width, height = generator.integers(90, 150, 2).tolist()
    background = generator.integers(0, 90, 3) + generator.integers(0, 30, (height, width, 3))
    image, mask = Image.fromarray(background.astype(np.uint8)), Image.new("P", (width, height))
    mask.putpalette(PALETTE)
    for _ in range(generator.integers(1, 4)):
        kind, radius = int(generator.integers(1, 4)), int(generator.integers(14, 26))
        x, y = (int(generator.integers(radius, side - radius)) for side in (width, height))
        draw(ImageDraw.Draw(image), kind, x, y, radius, fill=tuple(generator.integers(110, 256, 3).tolist()))
        draw(ImageDraw.Draw(mask), kind, x, y, radius, fill=kind, outline=VOID)
    image.save(folder / "images" / f"{number:03}.jpg")
    mask.save(folder / "masks" / f"{number:03}.png")
