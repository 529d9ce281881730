"""Hooks that show the records in other forms: for TensorBoard, and as a plot."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from ...config.extras import require
from ...runs.plot import plot_curves
from .base import Hook

if TYPE_CHECKING:
    from ..trainer import Trainer


class TensorBoardLogger(Hook):
    """Writes each number of each record, and each picture, under tensorboard/ in the run folder."""

    main_rank_only = True
    _writer: Any = None

    def __init__(self) -> None:
        self._library = require("tensorboardX", "TensorBoardLogger")

    def before_run(self, trainer: Trainer) -> None:
        self._writer = self._library.SummaryWriter(
            str(trainer.folder.path / "tensorboard"), purge_step=trainer.step + 1
        )

    def on_picture(self, trainer: Trainer, name: str, path: Any) -> None:
        with Image.open(path) as picture:
            self._writer.add_image(name, np.asarray(picture.convert("RGB")), trainer.step, dataformats="HWC")

    def on_log(self, trainer: Trainer, record: dict[str, Any]) -> None:
        for name, value in record.items():
            if name != "step" and isinstance(value, (int, float)):
                self._writer.add_scalar(name, value, trainer.step)

    def close(self, trainer: Trainer) -> None:
        if self._writer is not None:
            self._writer.close()


class PlotHook(Hook):
    """Saves curves.png when the run ends."""

    main_rank_only = True

    def after_run(self, trainer: Trainer) -> None:
        if trainer.is_finished and (records := trainer.folder.metrics()):
            plot_curves(records).save(trainer.folder.path / "curves.png", compress_level=1)
