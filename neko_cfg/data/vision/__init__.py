"""Images, and the masks, boxes and points that move with them."""

from . import foreign as foreign  # it adds its adapters
