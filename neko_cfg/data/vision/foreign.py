"""Other libraries' image operations, as steps."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
from PIL import Image

from .. import context as contexts
from ..errors import DataError
from ..pipeline import ADAPTERS
from ..transform import Transform
from ..types import ImageArray, TensorImage, TensorMask, channels_last, is_image, is_mask


class _MindSporeOperation(Transform):
    """An operation of `mindspore.dataset`, applied to images and seeded like any other step."""

    is_random = True

    def __init__(self, operation: Any) -> None:
        self.operation = operation
        parts = [type(part).__name__ for part in getattr(operation, "transforms", None) or [operation]]
        self._moves_channels = not {"ToTensor", "HWC2CHW"}.isdisjoint(parts)
        if len(parts) == 1 and parts[0].startswith(("Rand", "AutoAugment", "TrivialAugment", "CutOut")):
            self.split_idx = None if "Crop" in parts[0] else contexts.TRAINING  # a crop also sets the size

    @property
    def name(self) -> str:
        return type(self.operation).__name__

    def needs_single(self, context: contexts.Context) -> bool:
        return context.is_batch

    def _apply_whole(self, name: str, value: Any) -> Any:
        if isinstance(value, dict):
            return super()._apply_whole(name, value)
        if name == "decodes" or not is_image(value):
            return value
        if is_mask(value) and not re.search("Flip|Pad|^(Random|Center)?Crop$", self.name):
            if re.search("Resize|Rotat|Affine|Perspective|Compose|Augment", self.name):
                raise DataError("this operation would blend a mask's classes. Use the step of neko_cfg.data instead.")
            return value
        from mindspore.dataset import config

        context = contexts.active()
        with contexts.seeded_globals(0):
            seed = config.get_seed()
            config.set_seed(context.seed())
            try:
                result = self.operation(np.asarray(value) if isinstance(value, TensorImage) else _bare(value))
            finally:
                config.set_seed(seed)
        if not isinstance(result, np.ndarray):
            return result
        if is_mask(value):
            return result.reshape(result.shape[:2]).view(TensorMask)
        if self._moves_channels or isinstance(value, TensorImage):
            return result.view(TensorImage)
        return result.reshape(*result.shape[:2], -1).view(ImageArray)


def _bare(image: Any) -> Any:
    return (
        image if isinstance(image, Image.Image) and type(image).__module__.startswith("PIL") else channels_last(image)
    )


ADAPTERS["mindspore.dataset"] = _MindSporeOperation
