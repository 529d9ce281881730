"""What `--sweep` and `--search` are given."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from ...config.errors import ConfigError
from ...config.secrets import override_secrets, redact
from ...config.values import parse_value, split_values

MOST_VARIANTS = 10_000

_FORMS = "write KEY=log(1e-4,1e-1), KEY=uniform(0,0.5), KEY=int(1,8), KEY=int(16,256,16) or KEY=choice(a,b)."


def combinations(axes: list[str], paired: bool = False) -> list[tuple[str, ...]]:
    """The overrides of each variant, given axes such as "seed=1,2"."""
    choices = []
    for axis in axes:
        key, _, text = axis.partition("=")
        if not (values := split_values(text)):
            raise ConfigError(f"{axis!r} is not a sweep.", fix="write key=first,second, with any brackets paired.")
        if len(values) == 1 and re.match(r"\s*(range|interval|choice|glob|log|uniform|int)\(", text):
            raise ConfigError(f"a sweep does not expand {text}.", fix="list the values, as key=1,2,3, or use --search.")
        choices.append(_overrides(key, values))
    _refuse_repeats(axes)
    lengths = list(map(len, choices))
    if paired and len(set(lengths)) > 1:
        raise ConfigError(f"--zip cannot pair lists of lengths {lengths}.", fix="make them equally long.")
    if (count := max(lengths, default=1) if paired else math.prod(lengths)) > MOST_VARIANTS:
        raise ConfigError(f"{count:,} variants are more than {MOST_VARIANTS:,}.", fix="sweep fewer, or use --search.")
    return list(dict.fromkeys(zip(*choices, strict=True) if paired else itertools.product(*choices)))


def _overrides(key: str, values: list[str]) -> list[str]:
    overrides = [f"{key}={value.strip()}" for value in values]
    if override_secrets(overrides) or any(redact(override) != override for override in overrides):
        raise ConfigError(f"{key} holds a secret, and a variant's values are stored.", fix="sweep another key.")
    return overrides


def _refuse_repeats(axes: list[str]) -> None:
    if len({axis.partition("=")[0].lstrip("+").strip() for axis in axes}) < len(axes):
        raise ConfigError("one key is varied twice.", fix="give all its values in one option.")


class Range(NamedTuple):
    """The values of one key in a search."""

    key: str
    kind: str
    arguments: list[Any]

    @property
    def extremes(self) -> list[str]:
        """The overrides that are checked before a search starts."""
        return _overrides(self.key, self.arguments if self.kind == "choice" else list(map(repr, self.arguments[:2])))

    def drawn(self, trial: Any) -> str:
        """The override for an Optuna trial. The same trial gives the same one again."""
        if self.kind == "choice":
            return f"{self.key}={trial.suggest_categorical(self.key, self.arguments)}"
        low, high, *step = self.arguments
        if self.kind == "int":
            return f"{self.key}={trial.suggest_int(self.key, low, high, step=step[0] if step else 1)}"
        value = trial.suggest_float(self.key, low, high, log=self.kind == "log")
        digits = 4 + max(round(math.log10(max(abs(low), abs(high)) / (high - low))), 0)  # more in a narrow range
        return f"{self.key}={min(max(float(f'{value:.{digits}g}'), low), high)!r}"


def ranges(searches: Iterable[str]) -> list[Range]:
    _refuse_repeats(searches := list(searches))
    return list(map(_range, searches))


def _range(search: str) -> Range:
    found = re.fullmatch(r"([^=]+)=\s*(log|uniform|int|choice)\((.*)\)\s*", search, re.DOTALL)
    texts = [text.strip() for text in split_values(found[3]) or ()] if found else []
    if not (found and texts):
        raise ConfigError(f"{search!r} is not a search.", fix=_FORMS)
    key, kind = found[1].strip(), found[2]
    if kind == "choice":
        return Range(key, kind, list(dict.fromkeys(texts)))
    numbers, is_whole = list(map(parse_value, texts)), kind == "int"
    are_numbers = all(type(n) is int or (type(n) is float and math.isfinite(n) and not is_whole) for n in numbers)
    if not (are_numbers and 2 <= len(numbers) <= 2 + is_whole):
        raise ConfigError(f"{search!r} needs two {'whole ' * is_whole}numbers.", fix=_FORMS)
    if numbers[0] >= numbers[1]:
        raise ConfigError(f"{search!r} has no range.", fix="put the lower end first, and make the ends differ.")
    if kind == "log" and numbers[0] <= 0:
        raise ConfigError(f"{search!r} cannot start at or below 0.", fix="start above 0, or use uniform(...).")
    if numbers[2:] and (numbers[2] < 1 or (numbers[1] - numbers[0]) % numbers[2]):
        raise ConfigError(f"the steps of {search!r} miss its upper end.", fix="change the step, or that end.")
    return Range(key, kind, numbers if is_whole else list(map(float, numbers)))
