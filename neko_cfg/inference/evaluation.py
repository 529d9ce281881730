"""Scoring a stored run."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from typing import Any

from ..backend.cluster import Cluster
from ..config.errors import ConfigError
from ..data.loader import Loader
from ..train.evaluation import Evaluations
from ..train.loss import LossGroup
from .stored import opened


class Scores(dict[str, Any]):
    """Each score by name, and what was scored."""

    step: int
    samples: int | None  # not known for a mindspore.dataset object


def evaluate(run: Any, overrides: Iterable[str] = (), checkpoint: str = "last", config: Any = None) -> Scores:
    """The evaluators' scores for the checkpoint `last`, `best` or `step-N`. Overrides can point them to other data."""
    with opened(run, checkpoint, config, overrides) as stored:
        losses: dict[str, LossGroup] = {}
        with contextlib.suppress(ConfigError):  # a loss may need the training data, which scoring does not
            losses = stored.assembly.losses()
        stored.model.add_losses(losses.values())
        stored.model.load_files(stored.checkpoint, only="optimizer")
        stored.model.load_attributes(stored.checkpoint)
        evaluations = Evaluations(stored.assembly, stored.model, stored.data, losses, Cluster())
        if not evaluations:
            raise ConfigError(f"{stored.folder} has no evaluator.", fix="add one to the config.py in that folder.")
        with stored.model.evaluation_mode():
            scores = Scores(evaluations.score())
        stored.tell(stored.data.notes)
        loaders = [scoring.loader for scoring in evaluations.values()]
        scores.step = stored.checkpoint.state["progress"]["step"]
        scores.samples = (
            sum(len(one.dataset) for one in loaders) if all(type(one) is Loader for one in loaders) else None
        )
        return scores
