"""Hydra's ways to ask for several runs, as a sweep or a search: `--multirun`, and the settings of its plug-ins."""

from __future__ import annotations

import dataclasses
import fnmatch
import re
from decimal import Decimal
from typing import NamedTuple

from ...config.errors import ConfigError
from ...config.overrides import Override
from ...config.tools.options import options_of
from ...config.values import split_values
from ...config.view import Config, located
from ..hydra import setting
from ..summary import Ranking
from .axes import MOST_VARIANTS
from .sweep import SweepOptions

_CALL = re.compile(r"\s*(choice|range|glob|interval|tag|int|float|str|bool|sort|shuffle)\((.*)\)\s*", re.DOTALL)
_INTERVALS = {"interval({})": "uniform", "tag(log,interval({}))": "log", "int(interval({}))": "int"}
_PARAMETERS = "sweeper.params."


class Multirun(NamedTuple):
    overrides: list[str]
    options: SweepOptions
    ranking: Ranking | None = None


def is_varied(override: str) -> bool:
    """Whether Hydra reads it as several values."""
    text = override.partition("=")[2]
    return bool(_CALL.fullmatch(text)) or len(split_values(text) or ()) > 1


def wants_multirun(config: Config) -> bool:
    return setting(config, "mode") == "MULTIRUN"


def multirun(config: Config, overrides: list[str], options: SweepOptions) -> Multirun:
    """`config` has those `overrides` that are not varied. What was typed wins over `hydra.sweeper.params`."""
    settings = located(config)[0].hydra
    typed = {Override(text).key for text in (*overrides, *options.axes, *options.searches)}
    listed = [
        f"{key.removeprefix(_PARAMETERS)}={value}" for key, value in settings.items() if key.startswith(_PARAMETERS)
    ]
    overrides = [*(text for text in listed if Override(text).key not in typed), *overrides]
    varied, fixed = list(filter(is_varied, overrides)), [text for text in overrides if not is_varied(text)]
    if not (varied or options):  # as in the command that repeats a search's best trial
        return Multirun(fixed, options)
    if any(key.startswith(("hydra/launcher", "launcher.")) for key in settings) and not (options.jobs or options.slurm):
        raise ConfigError("Hydra's launchers are not used.", fix="say how to run the variants: --jobs N, or --slurm.")
    direction = setting(config, "sweeper.direction")
    if not (direction or options.searches or setting(config, "sweeper.n_trials")):
        if "hydra/sweeper" in settings or any(key.startswith("sweeper.direction.") for key in settings):
            raise ConfigError("this sweeper of Hydra's is not read.", fix="write --search 'key=log(1e-4,1e-1)'.")
        axes = [f"{text.partition('=')[0]}={_listed(text, config)}" for text in varied]
        return Multirun(fixed, dataclasses.replace(options, axes=[*options.axes, *axes]))
    if not (varied or options.searches) or any(key.startswith("sweeper.direction.") for key in settings):
        raise ConfigError("a search needs ranges, and one score.", fix="set hydra.sweeper.params, or use --search.")
    searches = [*options.searches, *(_search(text, config) for text in varied)]
    options = dataclasses.replace(
        options,
        searches=searches,
        trials=options.trials or setting(config, "sweeper.n_trials"),
        jobs=options.jobs or setting(config, "sweeper.n_jobs"),
    )
    is_hydras = direction or not typed.issuperset(Override(text).key for text in searches)
    return Multirun(fixed, options, Ranking("result", direction == "maximize") if is_hydras else None)


def _search(override: str, config: Config) -> str:
    key, _, text = override.partition("=")
    for form, kind in _INTERVALS.items():
        if ends := re.fullmatch("([^()]*)".join(map(re.escape, form.split("{}"))), text.replace(" ", "")):
            return f"{key}={kind}({ends[1]})"
    return f"{key}=choice({_listed(override, config)})"


def _listed(override: str, config: Config) -> str:
    """The values, with commas between them."""
    key, _, text = override.partition("=")
    call = _CALL.fullmatch(text)
    if not call or call[1] == "choice":
        return call[2] if call else text
    values: list[str] = []
    if call[1] == "range":
        values = _range(call[2])
    elif call[1] == "glob" and re.fullmatch(r"[\w*.-]+", call[2]):
        choices = (
            name for group in options_of(config).groups if group.key == key.lstrip("+") for name in group.choices
        )
        values = fnmatch.filter(choices, call[2])
    if not values:
        raise ConfigError(f"{override!r} gives no values to sweep.", fix="list them, as key=1,2,3, or use --search.")
    return ",".join(values)


def _range(arguments: str) -> list[str]:
    """As Python's, but also in fractions. Empty for other arguments."""
    try:
        numbers = list(map(Decimal, arguments.split(",")))
        start, stop, step = [Decimal(0)] * (len(numbers) == 1) + numbers + [Decimal(1)] * (len(numbers) < 3)
        count = min(int((stop - start) / step) + 1, MOST_VARIANTS + 1)
    except (ArithmeticError, ValueError):
        return []
    values = (start + index * step for index in range(count))
    kind = int if re.fullmatch(r"[-+\d\s,_]*", arguments) else float
    return [repr(kind(value)) for value in values if value != stop]
