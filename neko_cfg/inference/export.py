"""Writing a stored run's network for other programs."""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path
from typing import Any

import mindspore
import numpy as np

from ..backend.compiled import regrouped
from ..config.errors import ConfigError, describe, suggest
from ..data.keymap import pick
from ..models.wrapper import run_network
from ..runs.folder import RunFolder
from ..runs.storage import RunError
from .stored import opened


def export(
    run: Any,
    format: str = "mindir",
    output: Any = None,
    checkpoint: str = "last",
    batch_size: int = 1,
    config: Any = None,
) -> Path:
    """Write the network as `mindir` or `onnx`. The file is kept only if it computes what the network does."""
    if format not in _EXPORTERS:
        raise ConfigError(f"there is no format {format!r}.", fix=suggest(format, _EXPORTERS))
    destination = Path(output or RunFolder(run).path / f"model.{format}").absolute()
    with opened(run, checkpoint, config, is_for_export=True) as stored, tempfile.TemporaryDirectory() as scratch:
        forms, arguments = stored.data.inputs, stored.model.wrapper.arguments
        sources = [*arguments[0], *(steps for steps, _ in arguments[1])] if arguments else []
        keys = tuple(dict.fromkeys(steps[0] for steps in sources)) or ("image" if "image" in forms else "input",)
        network = _Exported(stored.model.wrapper, keys).set_train(False)
        generator = np.random.default_rng(0)
        inputs = [generator.random((batch_size, *forms[key][0])).astype(forms[key][1]) for key in keys]
        file = Path(scratch, f"model.{format}")
        expected = _arrays(network(*map(mindspore.Tensor, inputs)))
        try:
            given = _EXPORTERS[format](network, inputs, str(file))
        except ImportError as error:
            raise RunError(f"exporting as {format} needs {error.name}: pip install onnx onnxruntime") from None
        except Exception as error:
            raise RunError(f"MindSpore cannot export this network as {format}. {describe(error)}") from error
        if not all(np.allclose(*pair, rtol=1e-3, atol=1e-4) for pair in zip(given, expected, strict=True)):
            raise RunError(f"the {format} file does not compute what the network does, so it was not kept.")
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(file, destination)
    return destination


class _Exported(mindspore.nn.Cell):
    """The network, with the inputs and the outputs that the wrapper's key maps name, in their order."""

    def __init__(self, wrapper: Any, keys: tuple[str, ...]) -> None:
        super().__init__(auto_prefix=False)
        self.model, self.keys, self.arguments, self.outputs = wrapper.model, keys, wrapper.arguments, wrapper.outputs

    def construct(self, *tensors: Any) -> Any:
        result = run_network(self.model, regrouped((self.keys,), tensors)[0], self.arguments)
        outputs = tuple([pick(result, steps) for steps, _ in self.outputs])
        return outputs[0] if len(outputs) == 1 else outputs


def _arrays(result: Any) -> list[Any]:
    return [value.asnumpy() for value in (result if isinstance(result, (tuple, list)) else [result])]


def _through_mindir(network: Any, inputs: list[Any], file: str) -> list[Any]:
    tensors = list(map(mindspore.Tensor, inputs))
    mindspore.export(network, *tensors, file_name=file, file_format="MINDIR")
    return _arrays(mindspore.nn.GraphCell(mindspore.load(file))(*tensors))


class _GlobalMean(mindspore.nn.Cell):
    def construct(self, x: Any) -> Any:
        return mindspore.ops.ReduceMean(keep_dims=True)(x, (2, 3))


def _through_onnx(network: Any, inputs: list[Any], file: str) -> list[Any]:
    import onnxruntime

    for _, layer in network.cells_and_names():  # the exporter lacks this layer, but has the mean that it computes
        if type(layer) is mindspore.nn.AdaptiveAvgPool2d and layer.adaptive_avgpool2d.output_size in (1, (1, 1)):
            layer.__class__ = _GlobalMean
    mindspore.onnx.export(network, *map(mindspore.Tensor, inputs), file_name=file)
    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    return session.run(None, {port.name: array for port, array in zip(session.get_inputs(), inputs, strict=True)})


_EXPORTERS = {"mindir": _through_mindir, "onnx": _through_onnx}
