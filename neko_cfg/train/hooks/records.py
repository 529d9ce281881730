"""Hooks that keep the records in the run folder: as JSON Lines, for TensorBoard, and as a plot."""

from __future__ import annotations

import importlib.util
import json
import math
from typing import TYPE_CHECKING, Any

from ...config.errors import ConfigError
from ...runs.plot import plot_curves
from ...runs.storage import replace_text
from .base import Hook

if TYPE_CHECKING:
    from ..trainer import Trainer


class JsonLinesLogger(Hook):
    """Writes metrics.jsonl: at most one line for each step."""

    main_rank_only = True

    def before_run(self, trainer: Trainer) -> None:
        # What came after the checkpoint will be done, and written, again.
        kept = [record for record in trainer.folder.metrics() if record["step"] <= trainer.step]
        replace_text(trainer.folder.metrics_file, "".join(map(_line, kept)))

    def on_log(self, trainer: Trainer, record: dict[str, Any]) -> None:
        with trainer.folder.metrics_file.open("a", encoding="utf-8") as stream:
            stream.write(_line(record))


def _line(record: dict[str, Any]) -> str:
    return json.dumps(_finite(record), ensure_ascii=False) + "\n"


def _finite(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, (dict, list)):
        return (
            {key: _finite(item) for key, item in value.items()}
            if isinstance(value, dict)
            else list(map(_finite, value))
        )
    return None if isinstance(value, float) and not math.isfinite(value) else value


class TensorBoardLogger(Hook):
    """Writes each number of each record under tensorboard/ in the run folder."""

    main_rank_only = True
    _writer: Any = None

    def __init__(self) -> None:
        if importlib.util.find_spec("tensorboardX") is None:
            raise ConfigError("TensorBoardLogger needs tensorboardX.", fix="pip install tensorboardX")

    def before_run(self, trainer: Trainer) -> None:
        from tensorboardX import SummaryWriter

        self._writer = SummaryWriter(str(trainer.folder.path / "tensorboard"), purge_step=trainer.step + 1)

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
