"""The trainer. `train`, `resume`, `sweep`, `evaluate`, `predict` and `export` are what the commands call."""

from typing import TYPE_CHECKING

from ..backend.environment import prepare
from ..config.lazy import lazy_attributes

if TYPE_CHECKING:
    from ..inference.evaluation import evaluate
    from ..inference.export import export
    from ..inference.prediction import load_run, predict
    from .hooks import Hook
    from .start import resume, train
    from .sweeps import sweep
    from .trainer import Trainer

prepare()

__all__ = ["Hook", "Trainer", "evaluate", "export", "load_run", "predict", "resume", "sweep", "train"]
__getattr__ = lazy_attributes(
    __name__,
    dict(Hook="hooks", Trainer="trainer", train="start", resume="start", sweep="sweeps")
    | dict(evaluate=".inference.evaluation", export=".inference.export", predict=".inference.prediction")
    | dict(load_run=".inference.prediction"),
)
