"""Lifting the cap on oneDNN's instruction set, which only convolutions need, for a run that has none."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..backend.convolution_search import may_convolve
from ..backend.environment import lift_cap
from ..config.errors import ConfigError, NeedsBuilding
from ..config.references import Resolver
from ..config.tree import CONTAINERS, TARGET, bare_value, walk
from ..config.view import Config, located


def lift_cap_if_safe(config: Config, wrapper: Any) -> None:
    """The whole config counts, built or not, so that training, resuming and evaluating decide alike."""
    try:
        named = list(_objects_in(config))
    except (ConfigError, NeedsBuilding):  # a target that is known only once something has been built
        return
    if not may_convolve([wrapper, *named]):
        lift_cap()


def _objects_in(config: Config) -> Iterator[Any]:
    resolver = Resolver(located(config)[0].root, may_import=True)
    for place in walk(resolver.root):
        if place.key == TARGET:
            yield resolver.target_of(resolver.follow(place))
        elif type(place.value) not in CONTAINERS:
            yield bare_value(place.value)
