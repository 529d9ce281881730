"""A set of metrics by name, scored together."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from PIL import Image

from ..config.errors import ConfigError
from ..config.partials import as_object
from .adapters import ForeignMetric, FunctionMetric
from .classification import Accuracy as Accuracy
from .classification import ConfusionMatrix, MeanIoU, Perplexity
from .metric import Metric, Task

_SHORT_NAMES: dict[type, str] = {MeanIoU: "miou", Perplexity: "ppl", ConfusionMatrix: "confusion"}


class Metrics(dict[str, Metric]):
    """Metrics by name, from one, a list or a dict of them."""

    def __init__(self, given: Any) -> None:
        self._task = Task()
        listed = given if isinstance(given, (list, tuple)) else [given]
        for name, metric in given.items() if isinstance(given, Mapping) else ((None, metric) for metric in listed):
            metric = as_object(metric)
            if metric is None:
                continue
            adapted = _as_metric(metric)
            name = name or (adapted.name if isinstance(adapted, FunctionMetric) else _name_of(type(metric)))
            if name in self:
                raise ConfigError(f"two metrics are both called {name!r}.", fix="name them: dict(top1=..., top5=...).")
            self[name] = adapted

    def adapt(
        self,
        dataset: Any,
        classes: list[str] | None,
        ignore_index: int | None,
        class_axis: int | None,
        gives_probabilities: bool = False,
    ) -> None:
        """Say what the labels are: the label that the loss ignores, and the axis where it has the classes."""
        self._task = Task(
            classes, ignore_index, class_axis, bool(getattr(dataset, "is_multi_label", False)), gives_probabilities
        )

    def direction(self, name: str) -> bool | None:
        """Whether a higher score is better; None if that is neither declared nor known."""
        return self[name].higher_is_better

    def score(self, batches: Iterable[tuple[list[Any], dict[str, Any]]]) -> dict[str, Any]:
        """Each metric over batches of (positional, keywords), as a number, a list or a picture."""
        for metric in self.values():
            metric.task = self._task
            metric.clear()
        taken: dict[str, list[str]] = {}
        for values, keywords in batches:
            taken = taken or self._keywords_taken(keywords)
            for name, metric in self.items():
                metric.update(*values, **{key: keywords[key] for key in taken[name]})
        return {name: _plain(metric.eval()) if taken else np.nan for name, metric in self.items()}

    def _keywords_taken(self, keywords: Iterable[str]) -> dict[str, list[str]]:
        taken = {name: [key for key in keywords if _takes(metric.receiver, key)] for name, metric in self.items()}
        for key in set(keywords) - {key for keys in taken.values() for key in keys}:
            raise ConfigError(f"no metric takes the keyword {key!r}.", fix="add it to `totals`, or drop its route.")
        return taken


def _takes(function: Any, keyword: str) -> bool:
    try:
        inspect.signature(function).bind_partial(**{keyword: None})
    except TypeError:
        return False
    return True


def _as_metric(metric: Any) -> Metric:
    if isinstance(metric, Metric):
        return metric
    if all(hasattr(metric, method) for method in ("clear", "update", "eval")):
        return ForeignMetric(metric)
    if callable(metric) and not hasattr(metric, "construct"):
        return FunctionMetric(metric)
    fix = "give one such as Accuracy(), or a function of (labels, predictions)."
    raise ConfigError(f"{metric!r} is not a metric.", fix=fix)


def _name_of(kind: type) -> str:
    return _SHORT_NAMES.get(kind) or kind.__name__.lower().replace("accuracy", "acc")


def _plain(value: Any) -> Any:
    """Python numbers and lists, from arrays and tensors. A picture stays one."""
    if isinstance(value, (list, tuple)):
        return [_plain(part) for part in value]
    if isinstance(value, Image.Image):
        return value
    return np.asarray(value.asnumpy() if hasattr(value, "asnumpy") else value).tolist()
