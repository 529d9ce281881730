"""What a run folder says about its run: its settings, how it ended, and its scores."""

from __future__ import annotations

import contextlib
import functools
import math
from typing import Any, NamedTuple

from ..config.errors import ConfigError
from .folder import RunFolder, open_config
from .settings import settings_of
from .wording import is_headline

Curve = list[tuple[float, float]]


class Ranking(NamedTuple):
    """The score by which runs are judged."""

    metric: str
    higher_is_better: bool

    @classmethod
    def chosen(cls, maximize: str | None, minimize: str | None) -> Ranking | None:
        if maximize and minimize:
            raise ConfigError("runs are ranked by one score.", fix="give either maximize or minimize.")
        return cls(maximize, True) if maximize else cls(minimize, False) if minimize else None

    def cost(self, score: float | None) -> float:
        """Lower is better, and no score is the worst."""
        return math.inf if score is None else -score if self.higher_is_better else score


class Summary:
    """A run as it is when this is made."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder, self.record = folder, folder.record
        self.status: str = "finished" if self.record.get("result") else self.record.get("status") or "unfinished"
        self.ranking = Ranking(**self.record["best"]) if self.record.get("best") else None

    @functools.cached_property
    def settings(self) -> dict[str, Any] | None:
        """With a digest for each of the user's modules. None if an older run's config can no longer be loaded."""
        settings = self.record.get("settings")
        if settings is None:
            with contextlib.suppress(ConfigError):
                settings = settings_of(open_config(self.folder.path), str(self.folder.path))
        code = {path: f"#{digest[:6]}" for path, digest in self.record.get("modules", {}).items()}
        return None if settings is None else settings | code

    @functools.cached_property
    def scores(self) -> dict[str, Any]:
        """The result or, of a run that has none yet, the last values that it logged."""
        scores = self.record.get("result")
        if not scores:
            latest = {name: value for record in self.folder.metrics() for name, value in record.items()}
            scores = {name: value for name, value in latest.items() if "script" in self.record or is_headline(name)}
        return {name: value for name, value in scores.items() if name != "step"}

    def curve(self, metric: str) -> Curve:
        return [
            (record["step"], record[metric]) for record in self.folder.metrics(metric) if is_number(record.get(metric))
        ]

    def has_returned(self, metric: str) -> bool:
        return metric in self.record.get("script", {}).get("returned", ())

    def best(self, ranking: Ranking) -> float | None:
        """What a script has returned under that name; otherwise the best value that was logged."""
        logged = [] if self.has_returned(ranking.metric) else [value for _, value in self.curve(ranking.metric)]
        return min(filter(is_number, [*logged, self.scores.get(ranking.metric)]), key=ranking.cost, default=None)


def is_number(value: Any) -> bool:
    return type(value) in (int, float)
