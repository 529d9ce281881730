"""The user's own step in loader.py, which all three loaders call."""

import random

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance


def scribbled(image):
    """Sharpens or blurs a picture, and draws strokes across it: calls of Python and Pillow that hold the GIL."""
    image = ImageEnhance.Sharpness(image).enhance(random.uniform(0.5, 2))
    pen = ImageDraw.Draw(image)
    for _ in range(24):
        ends = [random.randrange(image.width) for _ in range(4)]
        pen.line(ends, tuple(random.randrange(256) for _ in range(3)))
    return image


def scribbled_array(pixels):
    return np.asarray(scribbled(Image.fromarray(pixels)))
