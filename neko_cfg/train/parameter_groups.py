"""From `layers` and `wd_scheduler` to the groups of parameters that an optimizer takes."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ..backend.optimizers import spares_normalisation
from ..backend.tensors import tensors_of
from ..config.errors import ConfigError, suggest
from ..config.signatures import signature_of
from ..models.weights import matching
from .keys import PhaseSettings
from .problems import unmet_needs

AS_PARTIAL = "give it as a partial of its class, such as partial(nn.Adam, learning_rate=1e-3)."
_LAYER_SETTINGS = ("lr_scale", "weight_decay")

Group = dict[str, Any]


def parameter_groups(
    settings: PhaseSettings, network: Any, trainable: list[Any], as_decay: Callable[[float], Any]
) -> list[Group]:
    """Empty if the settings need none. `as_decay` gives the form in which the optimizer gets a weight decay."""
    if not (settings.layers or settings.wd_scheduler):
        return []
    factory = settings.optimizer
    kind = factory.func if isinstance(factory, functools.partial) else factory
    if not isinstance(kind, type):
        raise ConfigError("layers and wd_scheduler need to know the optimizer's rate and decay.", fix=AS_PARTIAL)
    chosen = _options_by_parameter(settings.layers or {}, network)
    for problem in unmet_needs(kind, None, settings.wd_scheduler, set().union(*chosen.values())):
        raise problem

    rate, decay = _argument(factory, kind, "learning_rate", "lr"), _argument(factory, kind, "weight_decay") or 0.0
    members: dict[tuple[float, float], list[Any]] = {}  # by the factor on the rate, and the decay
    for parameter in trainable:
        options = chosen.get(id(parameter), {})
        is_spared = spares_normalisation(kind) and ("gamma" in parameter.name or "beta" in parameter.name)
        key = options.get("lr_scale", 1), options.get("weight_decay", 0.0 if is_spared else decay)
        members.setdefault(key, []).append(parameter)
    if any(scale != 1 for scale, _ in members) and not isinstance(rate, (int, float)):
        raise ConfigError("lr_scale needs a plain number as the learning rate.", fix="schedule it with lr_scheduler.")

    groups = []
    for scale, amount in sorted(members, key=lambda key: key[0] != 1):  # the first group's rate is the one logged
        group = {"params": members[scale, amount], "weight_decay": as_decay(amount)}
        groups.append(group if scale == 1 else group | {"lr": rate * scale})
    return groups


def restricted(groups: list[Group], parameters: list[Any]) -> list[Group]:
    """Copies of the groups, with only these parameters."""
    wanted = set(map(id, parameters))
    copies = (group | {"params": [one for one in group["params"] if id(one) in wanted]} for group in groups)
    return [group for group in copies if group["params"]]


def _options_by_parameter(layers: dict[str, Any], network: Any) -> dict[int, dict[str, float]]:
    tensors, chosen = tensors_of(network), dict[int, dict[str, float]]()
    for pattern, options in layers.items():
        for key in options.keys() - _LAYER_SETTINGS:
            raise ConfigError(f"{pattern!r} has the unknown setting {key!r}.", fix=suggest(key, _LAYER_SETTINGS))
        for name in matching(pattern, tensors):
            chosen.setdefault(id(tensors[name]), {}).update(options)
    return chosen


def _argument(factory: Any, kind: type, *names: str) -> Any:
    """What the factory will give the optimizer under one of these names."""
    signature = signature_of(kind)
    defaults = {name: parameter.default for name, parameter in signature.parameters.items()} if signature else {}
    values = defaults | getattr(factory, "keywords", {})
    return next((values[name] for name in names if name in values), None)
