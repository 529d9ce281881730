"""An optimizer's state by name, so that it outlasts a change in which parameters train.

Many optimizers count their steps, as Adam does to correct its first estimates. MindSpore's keep one count for all
parameters, which is wrong for one that joins late or has rested. So the parameters that have had the same steps form a
cohort, and while there are several, each cohort is updated by an optimizer of its own.
"""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Container, Mapping
from typing import Any

from mindspore import Parameter, ParameterTuple, Tensor, nn

from ..config.errors import ConfigError
from .optimizers import counts_by_global_step, settings_by_parameter, state_of
from .tensors import arrays_of, assign, views_of

Arrays = Mapping[str, Any]
_GLOBAL_STEP = "global_step"


class OptimizerState:
    """Of `optimizer`, apart from the `settings` such as its rates. `make` gives its like for some of its parameters."""

    def __init__(self, optimizer: Any, settings: Container[str], make: Callable[[list[Any]], Any]) -> None:
        self._optimizer, self._make = optimizer, make
        self._slots = {name: slot for name, slot in state_of(optimizer).items() if name not in settings}
        names = tuple(parameter.name for parameter in optimizer.parameters)
        shared = {name for name in self._slots if not name.endswith(names)}
        self._counts = sorted(shared - (set() if counts_by_global_step(type(optimizer)) else {_GLOBAL_STEP}))
        self._first_counts = arrays_of({name: self._slots[name] for name in self._counts})
        self._resting: dict[str, Any] = {}  # the slots of parameters that are frozen for now
        self._resting_cohorts: list[tuple[list[str], Arrays]] = []
        self._use([optimizer])

    def _use(self, optimizers: list[Any]) -> None:
        self._cohorts = [([one.name for one in each.parameters], self._slots_of(each)) for each in optimizers]
        self.cell = _Several(optimizers) if len(optimizers) > 1 else self._optimizer  # what a step calls
        common = set(map(id, state_of(self._optimizer).values()))
        for number, optimizer in enumerate(optimizers[1:], 1):  # a graph cannot hold two parameters of one name
            for name, parameter in state_of(optimizer).items():
                parameter.name = name if id(parameter) in common else f"cohort_{number}.{name}"
        self._in_use = optimizers
        self._attributes = {name: value for name, value in vars(self._optimizer).items() if _is_setting(name, value)}
        leading = settings_by_parameter(self._optimizer)
        pairs = ((leading[key], own) for each in optimizers for key, own in settings_by_parameter(each).items())
        self._followers = list({id(own): (leader, own) for leader, own in pairs if own is not leader}.values())

    def _slots_of(self, optimizer: Any) -> dict[str, Any]:
        return {name: slot for name, slot in state_of(optimizer).items() if name in self._slots}

    def follow_settings(self) -> None:
        """Give each cohort the settings that the whole optimizer now has, which is the one that hooks see."""
        for name, earlier in self._attributes.items():
            if (value := getattr(self._optimizer, name)) is not earlier:
                self._pass_on(name, value)
        for leader, own in self._followers:
            if (value := leader.asnumpy()) != own.asnumpy():
                assign(own, value)

    def _pass_on(self, name: str, value: Any) -> None:
        if isinstance(value, (tuple, list)) and len(self._in_use) > 1:
            problem = f"a hook set the optimizer's {name} for each parameter, after layers had joined it late."
            raise ConfigError(problem, fix="use train.layers and train.wd_scheduler, or set one value for all.")
        self._attributes[name] = value
        for optimizer in self._in_use:
            setattr(optimizer, name, value)
            optimizer._create_time = time.time_ns()  # even an eager step compiles it, and keeps the graph under this

    def arrays(self) -> dict[str, Any]:
        return self._resting | views_of({name: one for _, slots in self._cohorts[::-1] for name, one in slots.items()})

    def state_dict(self) -> dict[str, Any]:
        cohorts = [(names, arrays_of({key: slots[key] for key in self._counts})) for names, slots in self._cohorts]
        kind = type(self._optimizer).__name__
        return {"kind": kind, "slots": [*self._resting, *self._slots], "cohorts": cohorts + self._resting_cohorts}

    def load(self, state: dict[str, Any], arrays: Arrays) -> None:
        """Another kind of optimizer starts afresh, but at the same place in any schedule of its own."""
        names = set(state.get("slots", self._slots.keys() & arrays.keys()))
        if state.get("kind", kind := type(self._optimizer).__name__) != kind:
            names, state = names & {_GLOBAL_STEP}.difference(self._counts), {"cohorts": []}
        trained = {parameter.name: parameter for parameter in self._optimizer.parameters}
        stored = state["cohorts"] if "cohorts" in state else self._one_cohort(names, arrays)
        self._resting = {name: arrays[name] for name in sorted(names - self._slots.keys())}
        rests = (([name for name in members if name not in trained], counts) for members, counts in stored)
        self._resting_cohorts = [(members, counts) for members, counts in rests if members]

        counts_of: dict[str, Arrays] = {
            name: self._first_counts | dict(counts) for members, counts in stored for name in members
        }
        cohorts: dict[Any, tuple[list[Any], Arrays]] = {}
        for name, parameter in trained.items():
            counts = counts_of.get(name, self._first_counts)
            cohorts.setdefault(tuple(counts[key].tobytes() for key in self._counts), ([], counts))[0].append(parameter)
        if len(cohorts) > 1:
            self._require_divisible()
        self._use([self._make(members) for members, _ in cohorts.values()] if len(cohorts) > 1 else [self._optimizer])
        for (_, slots), (_, own) in zip(self._cohorts, cohorts.values(), strict=True):
            for name in slots.keys() & names.union(self._counts):
                assign(slots[name], own[name] if name in self._counts else arrays[name])

    def _one_cohort(self, names: set[str], arrays: Arrays) -> list[tuple[list[str], Arrays]]:
        """Of a checkpoint that names none."""
        members = [one.name for one in self._optimizer.parameters if any(name.endswith(one.name) for name in names)]
        return [(members, {name: arrays[name] for name in self._counts if name in names})]

    def _require_divisible(self) -> None:
        kind = type(self._optimizer).__name__
        if unnamed := [name for name in self._counts if self._slots[name].size > 1]:
            problem = f"other layers train now, and {kind} does not say whose state {min(unnamed)!r} is."
            raise ConfigError(problem, fix="make its state by `self.parameters.clone(prefix)`, which names it.")
        if _GLOBAL_STEP in self._counts and self._optimizer.dynamic_lr:
            problem = f"other layers train now, and {kind} would start its own schedule again for those."
            raise ConfigError(problem, fix="give it a plain number as the learning rate.")


def _is_setting(name: str, value: Any) -> bool:
    return name[0] != "_" and isinstance(value, (float, Tensor, tuple)) and not isinstance(value, Parameter)


class _Several(nn.Cell):
    """Optimizers of different parameters, called as one."""

    def __init__(self, optimizers: list[Any]) -> None:
        super().__init__(auto_prefix=False)
        self.optimizers = tuple(optimizers)
        self.parameters = ParameterTuple(parameter for one in optimizers for parameter in one.parameters)
        self.ends = tuple(itertools.accumulate((len(one.parameters) for one in optimizers), initial=0))

    def construct(self, gradients: Any) -> Any:
        for index in range(len(self.optimizers)):
            self.optimizers[index](gradients[self.ends[index] : self.ends[index + 1]])
        return True
