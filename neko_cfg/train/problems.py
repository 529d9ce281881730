"""All the checks of a config: the engine's, the registry's and the trainer's."""

from __future__ import annotations

from typing import Any

from ..config.errors import ConfigError, ConfigErrors
from ..config.tools.check import Checker
from ..config.view import Config, located
from ..registry.slots import typed_slots
from ..runs.folder import open_config
from .settings import is_training_config, training_problems


def problems_of(source: Any, overrides: list[str]) -> list[ConfigError]:
    problems: list[ConfigError] = []
    accepted: list[str] = []
    try:
        config = open_config(source, overrides)
    except ConfigError:
        # Find which overrides are at fault, so that they hide nothing else.
        try:
            config = open_config(source)
        except ConfigError as error:
            return [error]
        for override in overrides:
            try:
                config = open_config(source, [*accepted, override])
                accepted.append(override)
            except ConfigError as error:
                problems.append(error)
    return problems + _problems(config, is_training_config(located(config)[0].root))


def require_valid(config: Config) -> None:
    if problems := _problems(config, is_for_training=True):
        raise problems[0] if len(problems) == 1 else ConfigErrors(problems)


def _problems(config: Config, is_for_training: bool) -> list[ConfigError]:
    checker = Checker(located(typed_slots(config) if is_for_training else config)[0])
    return checker.problems + (list(training_problems(checker)) if is_for_training else [])
