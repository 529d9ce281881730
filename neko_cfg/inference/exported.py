"""What of a run gets exported as a graph: a cell from tensors to tensors, with their names and forms."""

from __future__ import annotations

from typing import Any, NamedTuple

import mindspore
import numpy as np
from mindspore import nn

from ..backend.compiled import regrouped
from ..backend.layers import layers_of
from ..backend.rehearsal import eagerly
from ..config.errors import ConfigError, suggest
from ..models.model import Model
from ..models.wrapper import DistillationWrapper, SingleWrapper

Forms = dict[str, Any]  # by name, the shape of one sample and its type

_PROBE_SIZE = 3


class Exported(NamedTuple):
    cell: Any
    forms: Forms
    output_names: list[str]

    @classmethod
    def of(cls, model: Model, forms: Forms, network: str | None) -> Exported:
        """The wrapper, on the entries of a batch that it reads; or one `network`, on what the wrapper gives it."""
        batch = {key: mindspore.Tensor(array) for key, array in cls.sample_batch(forms, _PROBE_SIZE).items()}
        with model.evaluation_mode(), eagerly(0):
            exported = _of_part(model, batch, network) if network else _of_wrapper(model.wrapper, batch, forms)
            exported.cell.set_train(False)
            inputs = exported.sample(_PROBE_SIZE)
            if not agree(exported.outputs(inputs), exported.outputs(inputs)):
                fix = "export a network that is given its noise, as with --network generator."
                raise ConfigError(f"{network or 'the wrapper'} draws random numbers, which a file cannot.", fix=fix)
        return exported

    @staticmethod
    def sample_batch(forms: Forms, size: int) -> dict[str, Any]:
        """Whole numbers are 0 or 1, which any table of embeddings has."""
        generator = np.random.default_rng(0)
        values = {key: generator.random((size, *shape)) for key, (shape, _) in forms.items()}
        is_float = {key: np.dtype(dtype).kind == "f" for key, (_, dtype) in forms.items()}
        return {key: (one if is_float[key] else one.round()).astype(forms[key][1]) for key, one in values.items()}

    def sample(self, size: int) -> list[Any]:
        return list(self.sample_batch(self.forms, size).values())

    def outputs(self, inputs: list[Any]) -> list[Any]:
        with eagerly(0):
            return arrays_of(self.cell(*map(mindspore.Tensor, inputs)))


def part_of(model: Model, name: str | None) -> Any:
    """The cell that has this name in name patterns."""
    layers = layers_of(model.network)
    if (name or "") not in layers:
        raise ConfigError(f"the run has no network {name!r}.", fix=suggest(name, model.network.name_cells() or layers))
    return layers[name or ""]


def arrays_of(result: Any) -> list[Any]:
    if isinstance(result, (tuple, list, dict)):
        return [array for one in (result.values() if isinstance(result, dict) else result) for array in arrays_of(one)]
    return [result.asnumpy().copy() if isinstance(result, mindspore.Tensor) else np.asarray(result)]


def agree(given: list[Any], expected: list[Any]) -> bool:
    """Up to rounding, which grows with an output's largest values."""
    return [one.shape for one in given] == [one.shape for one in expected] and all(
        np.allclose(one, other, rtol=1e-3, atol=1e-4 * np.abs(other[np.isfinite(other)]).max(initial=1), equal_nan=True)
        for one, other in zip(given, expected, strict=True)
    )


class _NotedBatch(dict[str, Any]):
    """A batch that notes which of its entries are read."""

    def __init__(self, entries: dict[str, Any]) -> None:
        super().__init__(entries)
        self.read: dict[str, None] = {}

    def __getitem__(self, key: str) -> Any:
        self.read[key] = None
        return super().__getitem__(key)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401


class _OnTensors(nn.Cell):
    def __init__(self, wrapper: Any, keys: tuple[str, ...], names: tuple[str, ...]) -> None:
        super().__init__(auto_prefix=False)
        self.wrapper, self.keys, self.names = wrapper, keys, names

    def construct(self, *tensors: Any) -> Any:
        result = self.wrapper(regrouped((self.keys,), tensors)[0])
        outputs = tuple([result[name] for name in self.names])
        return outputs[0] if len(outputs) == 1 else outputs


def _of_wrapper(wrapper: Any, batch: dict[str, Any], forms: Forms) -> Exported:
    if isinstance(wrapper, DistillationWrapper):  # the teacher was only for training
        student = SingleWrapper(wrapper.model)
        student.arguments, student.outputs, wrapper = wrapper.arguments, wrapper.outputs, student
    noted = _NotedBatch(batch)
    names = [name for name, value in wrapper.construct(noted).items() if isinstance(value, mindspore.Tensor)]
    keys = tuple(noted.read or batch)
    return Exported(_OnTensors(wrapper, keys, tuple(names)), {key: forms[key] for key in keys}, names)


def _of_part(model: Model, batch: dict[str, Any], name: str) -> Exported:
    part, calls = part_of(model, name), []
    hook = part.register_forward_hook(lambda _, inputs, output: calls.append((inputs, output)))
    model.wrapper(batch)
    hook.remove()
    inputs, output = calls[0] if calls else ((), None)
    if not inputs or not all(isinstance(one, mindspore.Tensor) and one.ndim for one in inputs):
        problem = f"the wrapper does not call {name} with batches of tensors by position, so its inputs are not known."
        raise ConfigError(problem, fix="export its weights, with --format safetensors.")
    forms = [(array.shape[1:], array.dtype) for array in arrays_of(inputs)]
    names = _numbered("output", len(arrays_of(output)))
    return Exported(part, dict(zip(_numbered("input", len(forms)), forms, strict=True)), names)


def _numbered(name: str, count: int) -> list[str]:
    return [name] if count == 1 else [f"{name}_{number}" for number in range(count)]
