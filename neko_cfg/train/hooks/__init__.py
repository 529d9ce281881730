"""Hooks extend the loop. Logging, evaluation, checkpoints and early stopping are hooks too."""

from .activations import ActivationHook
from .base import Hook
from .checkpoint import CheckpointHook
from .evaluation import EarlyStopping, EvaluationHook
from .records import JsonLinesLogger, PlotHook, TensorBoardLogger
from .terminal import TerminalLogger

__all__ = [
    "ActivationHook",
    "CheckpointHook",
    "EarlyStopping",
    "EvaluationHook",
    "Hook",
    "JsonLinesLogger",
    "PlotHook",
    "TensorBoardLogger",
    "TerminalLogger",
]
