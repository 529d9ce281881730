"""Metrics, and the evaluator that runs them over a dataset."""

from .adapters import FunctionMetric
from .classification import AUROC, F1, Accuracy, ConfusionMatrix, MeanIoU, Perplexity, TopKAccuracy
from .evaluator import Evaluator
from .metric import Metric
from .regression import MAE, MSE, R2, RMSE

__all__ = [
    "AUROC",
    "F1",
    "MAE",
    "MSE",
    "R2",
    "RMSE",
    "Accuracy",
    "ConfusionMatrix",
    "Evaluator",
    "FunctionMetric",
    "MeanIoU",
    "Metric",
    "Perplexity",
    "TopKAccuracy",
]
