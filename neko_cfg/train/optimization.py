"""From settings to an optimizer: which parameters it gets, at what rates, on what schedules."""

from __future__ import annotations

import functools
from typing import Any

import mindspore
from mindspore import nn

from ..config.errors import ConfigError, suggest
from ..config.signatures import signature_of
from ..models.ema import Held
from ..models.weights import assign, matching, tensors_of
from .settings import Settings

_LAYER_SETTINGS = ("lr_scale", "weight_decay")


class Knob:
    """A number that a compiled step reads. A Python float would be frozen into it."""

    def __init__(self, parameter: Any) -> None:
        self.parameter = parameter
        self.base = self._value = float(parameter.asnumpy())

    @classmethod
    def named(cls, name: str, value: float) -> Knob:
        return cls(mindspore.Parameter(mindspore.Tensor(value, mindspore.float32), name, requires_grad=False))

    def set(self, value: float) -> None:
        if value != self._value:
            self._value = value
            assign(self.parameter, value)

    def after_load(self, saved_base: float) -> None:
        """A checkpoint has set the parameter. A value that the config has changed since then wins."""
        self._value = float(self.parameter.asnumpy())
        if self.base != saved_base:
            self.set(self.base)


class _Reading(nn.Cell):
    """The form in which an optimizer takes a weight decay that changes."""

    def __init__(self, parameter: Any) -> None:
        super().__init__(auto_prefix=False)
        self.held = Held(parameter)

    def construct(self, step: Any) -> Any:
        return self.held.value * 1


def freeze(network: Any, patterns: list[str] | str | None) -> list[Any]:
    """Stop training what the patterns match, and give the layers whose batch statistics they match too."""
    tensors, patterns = tensors_of(network), [patterns] if isinstance(patterns, str) else patterns or []
    frozen = {id(tensors[name]): tensors[name] for pattern in patterns for name in matching(pattern, tensors)}
    for tensor in frozen.values():
        tensor.requires_grad = False
    return [layer for _, layer in network.cells_and_names() if id(getattr(layer, "moving_variance", None)) in frozen]


class Optimization:
    def __init__(self, settings: Settings, network: Any, trainable: list[Any]) -> None:
        if not trainable:
            raise ConfigError("no parameter is left to train.", fix="freeze less, or give the network parameters.")
        self._settings = settings
        self._decays: list[Knob] = []
        factory = settings.optimizer
        self.optimizer = factory if isinstance(factory, nn.Cell) else self._made(factory, network, trainable)
        if isinstance(factory, nn.Cell) and (settings.layers or settings.wd_scheduler or settings.freeze):
            raise ConfigError(
                "an optimizer that is already built cannot follow freeze, layers or wd_scheduler.", fix="use partial."
            )
        if not {id(parameter) for parameter in self.optimizer.parameters} & set(map(id, trainable)):
            raise ConfigError("the optimizer holds another network's parameters.", fix="write partial(nn.Adam, ...).")
        rates = getattr(self.optimizer, "lrs", None) or self.optimizer.learning_rate
        distinct = {id(rate): rate for rate in (rates if isinstance(rates, (list, tuple)) else [rates])}
        self._rates = [Knob(rate) for rate in distinct.values() if isinstance(rate, mindspore.Parameter)]
        if settings.lr_scheduler and not self._rates:
            raise ConfigError(
                "the optimizer's learning rate has a schedule of its own.",
                fix="to try several rates use --sweep; to keep that schedule, set train.lr_scheduler=None.",
            )
        momentum = getattr(self.optimizer, "momentum", None)
        self._momenta = [Knob(momentum)] if isinstance(momentum, mindspore.Parameter) else []
        self._schedules = [_schedule(settings.lr_scheduler), _schedule(settings.wd_scheduler)]

    @property
    def knobs(self) -> list[Knob]:
        """What a checkpoint holds, and a config may have changed since."""
        return self._rates + self._decays + self._momenta

    @property
    def learning_rate(self) -> float | None:
        """Of the first group of parameters, as it now is."""
        return float(self._rates[0].parameter.asnumpy()) if self._rates else None

    def set_step(self, step: int, total: int) -> None:
        for schedule, knobs in zip(self._schedules, (self._rates, self._decays), strict=True):
            if schedule:
                factor = schedule(step, total)
                for knob in knobs:
                    knob.set(knob.base * factor)

    def _made(self, factory: Any, network: Any, trainable: list[Any]) -> Any:
        settings = self._settings
        if not (settings.layers or settings.wd_scheduler):
            return factory(trainable)
        rate, decay = _argument(factory, "learning_rate", "lr"), _argument(factory, "weight_decay") or 0.0
        maker = getattr(factory, "func", factory)
        is_experimental = ".experimental." in getattr(maker, "__module__", "")
        if settings.wd_scheduler and (maker is nn.SGD or is_experimental):
            problem = "nn.SGD and the experimental optimizers cannot change their weight decay."
            raise ConfigError(problem, fix="use nn.Momentum or nn.AdamWeightDecay.")
        named, chosen = tensors_of(network), dict[int, dict[str, float]]()
        for pattern, options in (settings.layers or {}).items():
            for key in options.keys() - _LAYER_SETTINGS:
                raise ConfigError(f"{pattern!r} has the unknown setting {key!r}.", fix=suggest(key, _LAYER_SETTINGS))
            for name in matching(pattern, named):
                chosen.setdefault(id(named[name]), {}).update(options)
        groups: dict[tuple[float, float], list[Any]] = {}
        for parameter in trainable:
            options = chosen.get(id(parameter), {})
            # As without groups, where MindSpore spares the normalisation layers.
            usual = 0.0 if not is_experimental and ("gamma" in parameter.name or "beta" in parameter.name) else decay
            groups.setdefault((options.get("lr_scale", 1), options.get("weight_decay", usual)), []).append(parameter)
        if any(scale != 1 for scale, _ in groups) and not isinstance(rate, (int, float)):
            raise ConfigError(
                "lr_scale needs a plain number as the learning rate.", fix="schedule it with lr_scheduler."
            )
        ordered = sorted(groups.items(), key=lambda group: group[0][0] != 1)
        return factory(
            [
                {"params": members, "weight_decay": self._decay(amount), **({"lr": rate * scale} if scale != 1 else {})}
                for (scale, amount), members in ordered
            ]
        )

    def _decay(self, amount: float) -> Any:
        if not (self._settings.wd_scheduler and amount):
            return float(amount)
        self._decays.append(Knob.named(f"weight_decay_{len(self._decays)}", amount))
        return _Reading(self._decays[-1].parameter)


def _argument(factory: Any, *names: str) -> Any:
    """What the factory will give the optimizer under one of these names."""
    signature = signature_of(getattr(factory, "func", factory))
    defaults = {name: parameter.default for name, parameter in signature.parameters.items()} if signature else {}
    values = defaults | getattr(factory, "keywords", {})
    return next((values[name] for name in names if name in values), None)


def _schedule(given: Any) -> Any:
    schedule = given() if isinstance(given, functools.partial) and isinstance(given.func, type) else given
    if isinstance(schedule, nn.Cell) or not (schedule is None or callable(schedule)):
        fix = (
            "give CosineSchedule() or a function of (step, total). MindSpore's own go in the optimizer's learning_rate."
        )
        raise ConfigError(f"{type(schedule).__name__} is not a schedule.", fix=fix)
    return schedule
