"""Handlers that read, transform and mix the images of a sample."""

from __future__ import annotations

import copy
import itertools
from typing import Any

import numpy as np
from PIL import Image

from ..chains import DataHandler, Sample
from ..context import TRAINING, active
from ..errors import DataError
from ..keymap import KeyMapSpec, parse_key_map
from ..pipeline import Compose, as_step
from ..transform import Transform
from ..types import MASK_KEYS, ImageArray, PILImage, PILMask, as_image, read_image

_IMAGE = "image -> image"


class LoadImageHandler(DataHandler):
    """Reads a path or bytes as an upright image in `mode`. From `label` or `mask` it reads a mask."""

    batched = True
    reads_images = True

    def __init__(self, mode: str = "RGB", key_map_in: KeyMapSpec = _IMAGE, key_map_out: KeyMapSpec = _IMAGE) -> None:
        super().__init__(key_map_in, key_map_out)
        self.mode = mode

    def handle(self, image: Any) -> Sample:
        if isinstance(image, np.ndarray):
            return {"image": as_image(image, active().is_batch)}
        if self.key_map_in and self.key_map_in[0][0][0] in MASK_KEYS:
            return {"image": PILMask.create(image)}
        if not isinstance(image, Image.Image):
            image = read_image(image, at_least=active().size if active().is_resized_at_once else None)
        return {"image": PILImage.create(image, self.mode)}


class ImageHandler(DataHandler):
    """Applies `transform`, one step or a list, to one entry."""

    batched = True

    def __init__(self, transform: Any, key_map_in: KeyMapSpec = _IMAGE, key_map_out: KeyMapSpec = _IMAGE) -> None:
        super().__init__(key_map_in, key_map_out)
        self.transform = as_step(transform)

    def handle(self, image: Any) -> Sample:
        if isinstance(image, (str, bytes)) or hasattr(image, "__fspath__"):
            raise DataError("the image has not been read yet. Put a LoadImageHandler() before this step.")
        return {"image": self.transform(as_image(image, active().is_batch))}

    def unrolled(self) -> list[Transform]:
        steps = self.transform.unrolled()
        count = len(steps) - len(
            list(itertools.takewhile(lambda step: step.keeps_size and not step.is_foreign, reversed(steps)))
        )
        if type(self) is not ImageHandler or not self.key_map_in == self.key_map_out == parse_key_map(_IMAGE):
            return [self]
        head, tail = copy.copy(self), copy.copy(self)
        head.transform, tail.transform, tail.keeps_size = Compose(steps[:count]), Compose(steps[count:]), True
        return [head, tail] if count else [tail]

    def decodes(self, sample: dict) -> Sample:  # type: ignore[type-arg]
        written = [destination for _, destination in self.key_map_out or () if destination in sample]
        return sample | {key: self.transform.decode(sample[key]) for key in written}


class MixUPHandler(DataHandler):
    """Blends a training batch with a shuffled copy of itself, and gives soft labels. Use it as a `batch_handler`.

    With both alphas above 0, each batch gets MixUp or CutMix with even chances.
    """

    batched = True
    is_random = True
    split_idx = TRAINING

    def __init__(
        self,
        num_classes: int,
        alpha: float = 1.0,
        cutmix_alpha: float = 0.0,
        p: float = 1.0,
        key_map_in: KeyMapSpec = (_IMAGE, "label -> label"),
        key_map_out: KeyMapSpec = (_IMAGE, "label -> label"),
    ) -> None:
        super().__init__(key_map_in, key_map_out)
        self.num_classes, self.alpha, self.cutmix_alpha, self.p = num_classes, alpha, cutmix_alpha, p

    def handle(self, image: Any, label: Any) -> Sample:
        if not active().is_whole_batch:
            raise DataError("MixUPHandler mixes a batch. Move it from `handler` to `batch_handler`.")
        if label.ndim == 1:
            if label.max() >= self.num_classes:
                raise DataError(f"there is a label {label.max()}, but num_classes is {self.num_classes}.")
            label = np.eye(self.num_classes, dtype=np.float32)[label]
        if image.dtype == np.uint8:
            image = image * np.float32(1 / 255)
        generator = np.random.default_rng(active().seed())
        if generator.random() >= self.p or not (self.alpha or self.cutmix_alpha):
            return {"image": image, "label": label}
        partners = generator.permutation(len(image))
        if self.cutmix_alpha and (not self.alpha or generator.random() < 0.5):
            kept = _cutmix_mask(image, generator.beta(self.cutmix_alpha, self.cutmix_alpha), generator)
        else:
            kept = np.float32(generator.beta(self.alpha, self.alpha))
        share = kept.mean()
        return {
            "image": image * kept + image[partners] * (1 - kept),
            "label": label * share + label[partners] * (1 - share),
        }


def _cutmix_mask(images: Any, share: float, generator: np.random.Generator) -> Any:
    """Ones, with a random box of zeros that covers about 1 - share."""
    is_channels_last = isinstance(images, ImageArray)
    kept = np.ones(images.shape[1:3] if is_channels_last else images.shape[-2:], np.float32)
    sides = [round(side * (1 - share) ** 0.5) for side in kept.shape]
    top, left = (generator.integers(whole - side + 1) for whole, side in zip(kept.shape, sides, strict=True))
    kept[top : top + sides[0], left : left + sides[1]] = 0
    return kept[..., None] if is_channels_last else kept
