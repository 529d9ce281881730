"""Hooks extend the loop. Showing progress, evaluation, checkpoints and early stopping are hooks too."""

from typing import TYPE_CHECKING

from .activations import ActivationHook
from .base import Hook
from .checkpoint import CheckpointHook
from .evaluation import EarlyStopping, EvaluationHook, ReduceOnPlateau
from .loggers import PlotHook, TensorBoardLogger
from .pictures import Preview
from .records import Records
from .terminal import TerminalLogger
from .trackers import MLflowLogger, SwanLabLogger, WandbLogger

if TYPE_CHECKING:
    from ..trainer import Trainer

__all__ = [
    "ActivationHook",
    "CheckpointHook",
    "EarlyStopping",
    "EvaluationHook",
    "Hook",
    "MLflowLogger",
    "PlotHook",
    "Preview",
    "ReduceOnPlateau",
    "SwanLabLogger",
    "TensorBoardLogger",
    "TerminalLogger",
    "WandbLogger",
]


def standard_hooks(trainer: "Trainer") -> dict[str, Hook]:
    """Those that every run has. A config can replace or remove all but `records`."""
    return dict(
        terminal=TerminalLogger(),
        plot=PlotHook(),
        records=Records(trainer),
        evaluation=EvaluationHook(),
        checkpoint=CheckpointHook(),
    )
