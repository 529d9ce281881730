"""The wrapper as a run sees it: its modes, what of it is frozen, its moving average, and its stored weights."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import mindspore
import numpy as np

from ..backend.layers import idle_affine_weights, is_frozen, layers_of, set_modes, statistics_of
from ..backend.plugin import Plugin
from ..backend.randomness import Randomness
from ..backend.rehearsal import eagerly
from ..backend.tensors import assign, put_back, tensors_of, variable, views_of
from ..config.errors import ConfigError
from ..runs.arrays import Arrays
from ..runs.checkpoints import Checkpoint
from .ema import MovingAverage
from .stem_pool import stem_pool_of
from .switches import Switches
from .weights import Patterns, fill, listed, matching
from .wrapper import BaseWrapper, DistillationWrapper


class Model:
    def __init__(self, wrapper: BaseWrapper, plugins: dict[str, Plugin], seed: int, rank: int) -> None:
        self.wrapper, self.network, self.plugins = wrapper, wrapper.named_network(), plugins
        if isinstance(wrapper, DistillationWrapper):
            wrapper.require_followed()
        # Two networks from one recipe have the same names, which would collide in one graph.
        for name, parameter in wrapper.parameters_and_names():
            parameter.name = name
        self.randomness = Randomness(seed, rank)
        self.randomness.apply(wrapper)
        self.losses: list[Any] = []
        self.average: MovingAverage | None = None
        self._untrained_as_built: set[int] = set()
        self.switches = Switches({})

    def add_losses(self, groups: Iterable[Mapping[str, Any]]) -> None:
        """Those of each phase. Losses have modes, draws and sometimes weights, too."""
        self.losses = list({id(loss): loss for group in groups for loss in group.values()}.values())
        for loss in self.losses:
            self.randomness.apply(loss)

    def tensors(self, patterns: Patterns | None) -> list[Any]:
        """Those of the network whose names match."""
        tensors = tensors_of(self.network)
        found = (tensors[key] for pattern in listed(patterns) for key in matching(pattern, tensors))
        return list({id(tensor): tensor for tensor in found}.values())

    # Training

    def begin_training(self, frozen: Patterns | None, ema_decay: float | None) -> None:
        own = set(map(id, layers_of(self.wrapper).values()))
        # A loss may hold a fixed network, such as one that compares features.
        parts = [part for loss in self.losses for part in layers_of(loss).values() if part not in (loss, loss.loss)]
        fixed = [part for part in parts if id(part) not in own and is_frozen(part)]
        if self.has_adapter:
            fixed += [
                one for one in layers_of(self.network).values() if statistics_of(one) and not one.trainable_params()
            ]
        # The network is told too, since it may have a set_train of its own.
        for cell in (*self.losses, self.wrapper, self.network):
            cell.set_train()
        set_modes((layer, False) for layer in fixed)
        self._untrained_as_built = {id(one) for one in self.network.get_parameters() if not one.requires_grad}
        self.set_trained(frozen, False)
        self.switches = self._switches_as_now()
        if ema_decay is not None:
            sources = list(self.network.get_parameters())
            averages = [variable(f"ema.{one.name}", one.asnumpy().copy(), one.dtype) for one in sources]
            self.average = MovingAverage(sources, averages, ema_decay, "ema")

    def set_trained(self, patterns: Patterns | None, is_trained: bool) -> None:
        """Freeze or unfreeze. A batch norm whose statistics match leaves training mode, or enters it."""
        chosen = {id(tensor): tensor for tensor in self.tensors(patterns)}
        for layer in layers_of(self.network).values():
            for statistic in statistics_of(layer):
                if chosen.pop(id(statistic), None) is not None:
                    layer.set_train(is_trained)
            for weight in idle_affine_weights(layer) if is_trained else ():
                if id(weight) in self._untrained_as_built:
                    chosen.pop(id(weight), None)
        for tensor in chosen.values():
            if isinstance(tensor, mindspore.Parameter) and mindspore.ops.is_floating_point(tensor):
                tensor.requires_grad = is_trained

    @property
    def has_adapter(self) -> bool:
        return any(plugin.is_adapter for plugin in self.plugins.values())

    @contextlib.contextmanager
    def averaged_weights(self) -> Iterator[None]:
        """For a while, the network holds its moving average, if it has one."""
        pairs = self.average.pairs if self.average is not None else []
        with put_back(source for source, _ in pairs):
            for source, mean in pairs:
                assign(source, mean.asnumpy())
            yield

    @contextlib.contextmanager
    def evaluation_mode(self) -> Iterator[None]:
        """Afterwards each layer has the mode, and each source of draws the state, that it had before."""
        modes = [(layer, layer.training) for cell in (self.wrapper, *self.losses) for layer in layers_of(cell).values()]
        try:
            for cell in (self.wrapper, self.network, *self.losses):
                cell.set_train(False)
            with self.randomness.from_the_start():
                yield
        finally:
            set_modes(modes)

    def close_step(self) -> None:
        """Eagerly, what the compiled step does after its update."""
        with eagerly(0):
            self.wrapper.after_update()
            if self.average is not None:
                self.average()

    def outputs(self, batch: dict[str, Any]) -> dict[str, Any]:
        """What the wrapper gives for a batch of arrays, as arrays: eagerly, and in evaluation mode."""
        with self.evaluation_mode(), eagerly(0):
            outputs = self.wrapper({key: mindspore.Tensor(array) for key, array in batch.items()})
            return {name: one.asnumpy().copy() if hasattr(one, "asnumpy") else one for name, one in outputs.items()}

    # What a checkpoint keeps

    def state_dict(self) -> dict[str, Any]:
        return {
            "switches": self.switches.state_dict(),
            "adapters": self._adapters(),
            "stem_pool": stem_pool_of(self.network),
            "gives_probabilities": any(loss.takes_probabilities() for loss in self.losses),
        }

    def _adapters(self) -> list[str]:
        return sorted(plugin.describe() for plugin in self.plugins.values() if plugin.is_adapter)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.switches.load_state_dict(state["switches"])

    def load_attributes(self, checkpoint: Checkpoint) -> None:
        """For inference: what hooks had set on the layers and the losses, apart from what trains."""
        stored = checkpoint.state.get("model", {}).get("switches", {})
        self._switches_as_now().load_state_dict(stored, with_modes=False)

    def _switches_as_now(self) -> Switches:
        return Switches({"wrapper": self.wrapper} | {f"loss {index}": loss for index, loss in enumerate(self.losses)})

    def _files(self) -> dict[str, dict[str, Any]]:
        """The tensors of each file. Those of `model` and `ema` have the bare network's keys."""
        files = {"model": tensors_of(self.network)}
        saved = set(map(id, files["model"].values()))
        files["wrapper"] = {key: tensor for key, tensor in tensors_of(self.wrapper).items() if id(tensor) not in saved}
        saved |= set(map(id, files["wrapper"].values()))
        others = {
            getattr(tensor, "name", None) or f"buffer.{index}.{key}": tensor
            for index, loss in enumerate(self.losses)
            for key, tensor in tensors_of(loss).items()
        }
        files["optimizer"] = {key: one for key, one in (self.randomness.keys | others).items() if id(one) not in saved}
        if self.average is not None:
            averages = {id(source): average for source, average in self.average.pairs}
            files["ema"] = {key: averages.get(id(tensor), tensor) for key, tensor in files["model"].items()}
            files["optimizer"][self.average.count.name] = self.average.count
        return {name: tensors for name, tensors in files.items() if tensors}

    def files(self) -> dict[str, Arrays]:
        return {name: views_of(tensors) for name, tensors in self._files().items()}

    def base(self) -> Arrays | None:
        """Under an adapter, the weights that do not train."""
        tensors = tensors_of(self.network) if self.has_adapter else {}
        return views_of({key: one for key, one in tensors.items() if not getattr(one, "requires_grad", False)}) or None

    def load_files(self, checkpoint: Checkpoint, is_final: bool = False, only: str | None = None) -> None:
        """With `is_final`, the network takes the moving average, if the run kept one. `only` names one file."""
        trained, now = checkpoint.state.get("model", {}).get("adapters", []), self._adapters()
        if trained != now:
            problem = f"the run trained with {trained or 'no adapter'}, and now has {now or 'none'}."
            raise ConfigError(problem, fix="leave model.plugins as it was, or start a new run with load_weights.")
        for name, tensors in self._files().items():
            if only not in (None, name):
                continue
            if name == "optimizer":  # losses and dropout may have been changed since
                stored = checkpoint.weights(name)
                for key in tensors.keys() & stored.keys():
                    fill({key: tensors[key]}, {key: stored[key]}, checkpoint.path)
            else:
                is_average = (is_final and name == "model") or name == "ema"
                fill(tensors, checkpoint.final_weights() if is_average else checkpoint.weights(name), checkpoint.path)

    def is_restored(self, network: Any) -> bool:
        """Whether a checkpoint makes up for not loading this network's first weights.

        It does not if the user's own cells keep constants, which may have been computed from those weights.
        """
        saved = {id(tensor) for tensors in self._files().values() for tensor in tensors.values()}
        cells = [layer for root in (self.wrapper, *self.losses) for layer in layers_of(root).values()]
        users = [cell for cell in cells if not type(cell).__module__.startswith(("mindspore.", "neko_cfg."))]
        has_constants = any(_is_constant(value) for cell in users for value in vars(cell).values())
        return not has_constants and all(id(tensor) in saved for tensor in tensors_of(network).values())


def _is_constant(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return any(map(_is_constant, value))
    return isinstance(value, (mindspore.Tensor, np.ndarray)) and not isinstance(value, mindspore.Parameter)
