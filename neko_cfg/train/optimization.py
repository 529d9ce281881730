"""A phase's optimizer: which parameters it has, at what rates, on what schedules."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import mindspore
import numpy as np
from mindspore import nn

from ..backend.losses import setting
from ..backend.optimizer_state import OptimizerState
from ..backend.optimizers import can_follow, rates_of, stock_name
from ..backend.tensors import Unowned, assign, variable
from ..config.errors import ConfigError
from ..config.partials import as_object
from ..runs.arrays import Arrays
from .keys import PhaseSettings
from .parameter_groups import AS_PARTIAL, parameter_groups, restricted
from .problems import unmet_needs


class Knob:
    """A setting of the optimizer, such as a rate: a base, times a factor from the schedule and from `lr_scale`."""

    def __init__(self, parameter: Any) -> None:
        self.parameter = parameter
        self.configured = self.base = self._written = self.value
        self.factor = 1.0

    @property
    def value(self) -> float:
        return float(self.parameter.asnumpy())

    @property
    def was_set_by_hook(self) -> bool:
        return self.value != self._written

    def follow_hook(self) -> None:
        if self.was_set_by_hook:
            self._written = self.value
            self.base = self._written / (self.factor or 1)

    def turn(self, factor: float) -> None:
        self.factor = factor
        if (value := float(np.float32(self.base * factor))) != self._written:
            self._written = value
            assign(self.parameter, value)


class _Reading(nn.Cell):
    """The form in which an optimizer takes a weight decay that changes."""

    def __init__(self, parameter: Any) -> None:
        super().__init__(auto_prefix=False)
        self.decay = Unowned(parameter)

    def construct(self, step: Any) -> Any:
        return self.decay.value * 1


class Optimization:
    """An optimizer's parameters are fixed. So for other ones it is made anew, and its state is carried over by name."""

    def __init__(self, settings: PhaseSettings, network: Any, trainable: list[Any]) -> None:
        self._settings, self._network = settings, network
        self._lr_schedule, self._wd_schedule = _schedule(settings.lr_scheduler), _schedule(settings.wd_scheduler)
        self._scale: float | None = 1.0
        self.is_prebuilt = isinstance(settings.optimizer, nn.Cell)
        if self.is_prebuilt and (settings.layers or settings.wd_scheduler):
            problem = "an optimizer that is already built cannot follow layers or wd_scheduler."
            raise ConfigError(problem, fix=AS_PARTIAL)
        self._make(trainable)
        if not set(map(id, self.optimizer.parameters)) & set(map(id, trainable)):
            raise ConfigError("the optimizer holds another network's parameters.", fix=AS_PARTIAL)
        if self.is_prebuilt and not all(parameter.requires_grad for parameter in self.optimizer.parameters):
            raise ConfigError("an optimizer that is already built cannot follow freeze.", fix=AS_PARTIAL)
        for unmet in unmet_needs(type(self.optimizer), self._lr_schedule, None, set()):
            raise unmet
        if self._lr_schedule and not self._rates:
            raise ConfigError(
                "the optimizer's learning rate has a schedule of its own.",
                fix="to try several rates use --sweep; to keep that schedule, set train.lr_scheduler=None.",
            )

    def retrain(self, trainable: list[Any]) -> None:
        """From now on, update these parameters."""
        if self.is_prebuilt:
            problem = "a hook froze or unfroze a layer, which a built optimizer cannot follow."
            raise ConfigError(problem, fix=AS_PARTIAL)
        state, arrays = self.state_dict(), self.arrays()
        self._make(trainable)
        self.load(state, arrays)

    @property
    def updater(self) -> Any:
        """The cell that a step calls: the optimizer or, if layers have joined it late, several in its place."""
        return self._state.cell

    @property
    def learning_rate(self) -> float | None:
        """Of the first group of parameters, as it now is."""
        return self._rates[0].value if self._rates else None

    @property
    def has_schedule(self) -> bool:
        return bool(self._lr_schedule or self._wd_schedule)

    def set_step(self, step: int, total: int | None, scale: float) -> None:
        if scale != 1 and not (self._rates and can_follow(type(self.optimizer), "rate")):
            problem = f"lr_scale cannot change the rate of this {type(self.optimizer).__name__}."
            raise ConfigError(problem, fix="use nn.Adam or nn.SGD, with a plain number as the learning rate.")
        for knob in self._rates if self._lr_schedule or scale != self._scale else ():
            if not self._lr_schedule:
                knob.follow_hook()
            elif knob.was_set_by_hook:
                fix = "set trainer.lr_scale, which multiplies the schedule."
                raise ConfigError("a hook set the learning rate, and the schedule would overwrite it.", fix=fix)
            knob.turn(scale * (self._lr_schedule(step, total) if self._lr_schedule else 1))
        for knob in self._decays:
            knob.turn(self._wd_schedule(step, total))
        self._scale = scale
        self._state.follow_settings()

    # What a checkpoint keeps

    @property
    def _knobs(self) -> dict[str, Knob]:
        return {knob.parameter.name: knob for knob in (*self._rates, *self._decays, *self._momenta)}

    @property
    def knob_parameters(self) -> list[Any]:
        return [knob.parameter for knob in self._knobs.values()]

    def arrays(self) -> Arrays:
        return self._state.arrays()

    def state_dict(self) -> dict[str, Any]:
        for knob in self._momenta if self._lr_schedule else (*self._rates, *self._momenta):
            knob.follow_hook()
        bases = {name: (knob.configured, knob.base, knob.factor) for name, knob in self._knobs.items()}
        return {"bases": bases} | self._state.state_dict()

    def load(self, state: dict[str, Any], arrays: Arrays) -> None:
        """A setting that the config has changed since wins."""
        bases = state.get("bases") or dict(self._bases_of_format_1(state.get("settings_by_position", ()), arrays))
        for name, knob in self._knobs.items():
            configured, base, factor = bases.get(name, (None, None, 1))
            knob.base = base if configured == knob.configured else knob.base
            knob.turn(factor)
        self._scale = None
        self._state.load(state, arrays)

    def _bases_of_format_1(self, configured: list[float], arrays: Arrays) -> Iterator[tuple[str, Any]]:
        """It stored each setting as it then was. That is a hook's doing only if no schedule had moved it."""
        for (name, knob), value in zip(self._knobs.items(), configured, strict=False):
            if name in arrays and not (self.has_schedule and knob not in self._momenta):
                yield name, (value, float(arrays[name]), 1)

    # Making the optimizer

    def _make(self, trainable: list[Any]) -> None:
        factory, self._decays = self._settings.optimizer, list[Knob]()
        groups = parameter_groups(self._settings, self._network, trainable, self._decay)

        def make(parameters: list[Any]) -> Any:
            if self.is_prebuilt:
                raise ConfigError("an optimizer that is already built cannot take in other layers.", fix=AS_PARTIAL)
            return factory(restricted(groups, parameters) if groups else parameters)

        self.optimizer = factory if self.is_prebuilt else make(trainable)
        self._rates = [Knob(rate) for rate in rates_of(self.optimizer) if isinstance(rate, mindspore.Parameter)]
        momentum = getattr(self.optimizer, "momentum", None)
        self._momenta = [Knob(momentum)] if isinstance(momentum, mindspore.Parameter) else []
        # MindSpore's optimizers divide each gradient by this.
        self.loss_scale = (stock_name(type(self.optimizer)) and setting(self.optimizer, "loss_scale")) or 1
        self._state = OptimizerState(self.optimizer, self._knobs, make)

    def _decay(self, amount: float) -> Any:
        if not (self._wd_schedule and amount):
            return float(amount)
        self._decays.append(Knob(variable(f"weight_decay_{len(self._decays)}", amount)))
        return _Reading(self._decays[-1].parameter)


def _schedule(given: Any) -> Any:
    schedule = as_object(given)
    if isinstance(schedule, nn.Cell) or not (schedule is None or callable(schedule)):
        fix = (
            "give CosineSchedule() or a function of (step, total). MindSpore's own go in the optimizer's learning_rate."
        )
        raise ConfigError(f"{type(schedule).__name__} is not a schedule.", fix=fix)
    return schedule
