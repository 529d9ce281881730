"""All the checks of a config: the engine's and, if it is one for training, the trainer's."""

from __future__ import annotations

from typing import Any

from ..config.errors import ConfigError
from ..config.tools.check import Checker
from ..config.tree import Node
from ..config.view import Config, located
from ..registry.edition import has_mindspore
from ..runs.folder import open_config


def problems_of(source: Any, overrides: list[str]) -> list[ConfigError]:
    try:
        return _problems(open_config(source, overrides))
    except ConfigError as error:
        return _without_faulty_overrides(source, overrides) or [error]


def _without_faulty_overrides(source: Any, overrides: list[str]) -> list[ConfigError]:
    """Find which overrides are at fault, so that they hide nothing else. Empty if the config cannot load alone."""
    problems: list[ConfigError] = []
    accepted: list[str] = []
    try:
        config = open_config(source)
    except ConfigError:
        return []
    for override in overrides:
        try:
            config = open_config(source, [*accepted, override])
            accepted.append(override)
        except ConfigError as error:
            problems.append(error)
    return problems + _problems(config)


def _problems(config: Config) -> list[ConfigError]:
    document = located(config)[0]
    model = document.root.get("model")
    is_for_training = "data_train" in document.root or (type(model) is Node and "wrapper" in model)
    if not (is_for_training and has_mindspore()):
        return Checker(document).problems
    from ..train.problems import training_problems  # only now, since importing the trainer sets MindSpore's variables

    return training_problems(config)
