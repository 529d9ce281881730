"""What each of MindSpore's optimizers can follow, and where it keeps its state. Nothing here imports MindSpore."""

from __future__ import annotations

import itertools
from typing import Any, Literal

Ability = Literal["rate", "group rate", "group decay", "changing decay"]

_DECAY: set[Ability] = {"group decay", "changing decay"}
_RATE: set[Ability] = {"rate", "group rate"}

# What each would ignore, misuse or fail on. A test holds every other ability equal to the plain optimizer.
_CANNOT: dict[str, set[Ability]] = {
    "nn.SGD": {"changing decay"},
    "nn.Rprop": _RATE | _DECAY,  # its rate is only the first size of a step
    "nn.FTRL": _RATE,  # its rate is a part of what it has accumulated
    "nn.AdaFactor": _RATE | _DECAY,
    "nn.LARS": _RATE | _DECAY,
    "experimental": {"changing decay"},
    "experimental.Rprop": _RATE | _DECAY,
    "mint": {"changing decay"},
    "mint.SGD": _RATE | _DECAY,
}


def stock_name(kind: Any) -> str:
    """Such as 'nn.Adam', for one of MindSpore's optimizer classes or a subclass of one. Else empty."""
    stock = next((base for base in getattr(kind, "__mro__", ()) if base.__module__.startswith("mindspore.")), None)
    return f"{stock.__module__.split('.')[1]}.{stock.__name__}" if stock else ""


def can_follow(kind: Any, ability: Ability) -> bool:
    name = stock_name(kind)
    return all(ability not in _CANNOT.get(key, ()) for key in (name, name.partition(".")[0]))


def spares_normalisation(kind: Any) -> bool:
    """Whether, given no groups, it leaves the weights of normalisation layers out of its weight decay."""
    return stock_name(kind).startswith("nn.")


def rates_of(optimizer: Any) -> list[Any]:
    """Its learning rates, each once: parameters, or cells where it has a schedule of its own."""
    rates = getattr(optimizer, "lrs", None) or getattr(optimizer, "learning_rate", ())
    return list({id(rate): rate for rate in (rates if isinstance(rates, (list, tuple)) else [rates])}.values())


def counts_by_global_step(kind: Any) -> bool:
    """Whether its updates depend on `global_step`, which in the others only moves a schedule of their own."""
    return stock_name(kind) in ("nn.ASGD", "nn.Lamb", "nn.Rprop")


def settings_by_parameter(optimizer: Any) -> dict[Any, Any]:
    """What a hook or a schedule may set: each weight's rate, by the weight's name, and the momentum."""
    if hasattr(optimizer, "param_groups"):
        found = {one.name: group["lr"] for group in optimizer.param_groups for one in group["params"]}
    else:
        rates = rates_of(optimizer) if len(rates_of(optimizer)) == 1 else getattr(optimizer, "learning_rate", ())
        found = dict(zip((one.name for one in optimizer.parameters), itertools.cycle(rates)))
    found[None] = getattr(optimizer, "momentum", None)
    return {key: setting for key, setting in found.items() if _is_parameter(setting)}


def _is_parameter(value: Any) -> bool:
    return type(value).__name__ == "Parameter"


def state_of(optimizer: Any) -> dict[str, Any]:
    """Its own parameters, by name. Some keep them in plain lists, where get_parameters does not look."""
    listed = [item for held in vars(optimizer).values() if isinstance(held, (list, tuple)) for item in held]
    trained = set(map(id, optimizer.parameters))
    found = [*optimizer.get_parameters(), *filter(_is_parameter, listed)]
    return {parameter.name: parameter for parameter in found if id(parameter) not in trained}
