"""Pictures of what the network makes."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from ...backend.rehearsal import eagerly
from ...config.errors import ConfigError, suggest
from .base import Hook

if TYPE_CHECKING:
    from ..trainer import Trainer

_SMALLEST_SIDE, _GAP = 64, 2


class Preview(Hook):
    """Logs a sheet of pictures every `interval` epochs, and after the last step. It goes to images/NAME-STEP.png.

    `pictures` names an output of the wrapper, which is run on the step's batch. Or it is a function from the wrapper
    to a batch of images with their channels first, or to one Pillow image. Either sees the network as an evaluation
    does. `value_range` gives the values of black and white; by default, the lowest and the highest.
    """

    main_rank_only = True

    def __init__(
        self,
        pictures: str | Callable[[Any], Any] = "pred",
        interval: int = 1,
        name: str = "preview",
        count: int = 64,
        value_range: tuple[float, float] | None = None,
    ) -> None:
        self.pictures, self.interval, self.name = pictures, interval, name
        self.count, self.value_range = count, value_range

    def between_steps(self, trainer: Trainer) -> None:
        if not trainer.is_finished and not (trainer.ends_epoch and trainer.epoch % self.interval == 0):
            return
        if callable(self.pictures):
            with trainer.evaluating(), eagerly(0):
                made = self.pictures(trainer.wrapper)
                made = made.asnumpy().copy() if hasattr(made, "asnumpy") else made
        else:
            with trainer.averaged_weights():
                outputs = trainer.model.outputs(trainer.parts[-1].batches[0])
            if self.pictures not in outputs:
                raise ConfigError(f"the wrapper has no output {self.pictures!r}.", fix=suggest(self.pictures, outputs))
            made = outputs[self.pictures]
        trainer.log({self.name: made if isinstance(made, Image.Image) else sheet(made[: self.count], self.value_range)})

    def after_run(self, trainer: Trainer) -> None:
        """An early stop may have come after this hook's turn."""
        if trainer.stop_step == trainer.step and trainer.parts:
            self.between_steps(trainer)


def sheet(images: Any, value_range: tuple[float, float] | None = None) -> Image.Image:
    """Images of (count, channels, height, width), in a square grid. Small ones are enlarged."""
    images = np.nan_to_num(np.asarray(images, np.float32))
    images = images[:, None] if images.ndim == 3 else images
    if images.ndim != 4 or images.shape[1] not in (1, 3):
        problem = f"an array of shape {images.shape} is no batch of pictures."
        raise ConfigError(problem, fix="give (count, channels, height, width), with 1 or 3 channels.")
    low, high = value_range or (images.min(), images.max())
    pixels = np.rint(np.clip((images - low) / ((high - low) or 1), 0, 1) * 255).astype(np.uint8)
    zoom = max(1, _SMALLEST_SIDE // max(images.shape[2:]))
    height, width = (side * zoom for side in images.shape[2:])
    columns = math.ceil(math.sqrt(len(images)))
    grid = Image.new("RGB", (columns * (width + _GAP), math.ceil(len(images) / columns) * (height + _GAP)), "grey")
    for index, planes in enumerate(pixels):
        image = Image.fromarray(planes[0] if len(planes) == 1 else np.moveaxis(planes, 0, -1))
        corner = index % columns * (width + _GAP) + _GAP // 2, index // columns * (height + _GAP) + _GAP // 2
        grid.paste(image.resize((width, height), Image.Resampling.NEAREST), corner)
    return grid
