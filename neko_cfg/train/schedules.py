"""Schedules: functions of (step, total steps) that give the factor on a learning rate or a weight decay."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ..config.errors import ConfigError


@dataclass(kw_only=True)
class ConstantSchedule:
    """Rises in a line over `warmup_steps`, then stays. Subclasses say what follows the warm-up."""

    warmup_steps: int = 0

    def __call__(self, step: int, total: int) -> float:
        if step < self.warmup_steps:
            return (step + 1) / self.warmup_steps
        return self.factor(step, (step - self.warmup_steps) / max(total - self.warmup_steps, 1))

    def factor(self, step: int, progress: float) -> float:
        return 1.0


@dataclass
class LinearSchedule(ConstantSchedule):
    """From 1 to `final`, which may also be above 1."""

    final: float = 0.0

    def factor(self, step: int, progress: float) -> float:
        return 1 + (self.final - 1) * progress


@dataclass
class CosineSchedule(LinearSchedule):
    """From 1 to `final`, along half a cosine."""

    def factor(self, step: int, progress: float) -> float:
        return super().factor(step, (1 - math.cos(math.pi * progress)) / 2)


@dataclass
class MultiStepSchedule(ConstantSchedule):
    """Multiplies by `gamma` at each milestone: a step or, if below 1, a share of the run after the warm-up."""

    milestones: Sequence[float]
    gamma: float = 0.1

    def factor(self, step: int, progress: float) -> float:
        return self.gamma ** sum((progress if milestone < 1 else step) >= milestone for milestone in self.milestones)


@dataclass
class PolynomialSchedule(LinearSchedule):
    """From 1 to `final`, as (1 - progress) to the `power`."""

    power: float = 0.9

    def factor(self, step: int, progress: float) -> float:
        return super().factor(step, 1 - max(1 - progress, 0) ** self.power)


@dataclass(kw_only=True)
class RestartSchedule(CosineSchedule):
    """A cosine that starts again after `period` steps, each time `growth` times as long."""

    period: int
    growth: float = 1.0

    def __post_init__(self) -> None:
        if self.period < 1 or self.growth < 1:
            raise ConfigError("a restart's period and growth must be 1 or more.", fix="give the period in steps.")

    def factor(self, step: int, progress: float) -> float:
        done, period = float(step - self.warmup_steps), float(self.period)
        while self.growth > 1 and done >= period:
            done, period = done - period, period * self.growth
        return super().factor(step, done % period / period)
