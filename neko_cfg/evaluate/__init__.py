"""Metrics, and the evaluator that runs them over a dataset."""

from .evaluator import Evaluator
from .metrics import F1, MAE, MSE, Accuracy, Metric, TopKAccuracy

__all__ = ["F1", "MAE", "MSE", "Accuracy", "Evaluator", "Metric", "TopKAccuracy"]
