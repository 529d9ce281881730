"""Using a trained run: evaluating it, predicting with it, and exporting it."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import mindspore
import numpy as np

from ..backend.cluster import Cluster
from ..backend.compiled import regrouped
from ..backend.precision import apply_precision
from ..config.errors import ConfigError, describe, suggest
from ..config.tree import TARGET
from ..data.dataset import BaseDataset
from ..data.keymap import pick
from ..data.lists import DataLoaders, TfmdDL, TfmdLists, as_loader
from ..data.loader import Loader
from ..data.sources import IndexSource
from ..data.vision.folders import get_image_files
from ..evaluate.evaluator import Inference
from ..models.weights import fill, tensors_of
from ..models.wrapper import run_network
from ..runs.checkpoints import Checkpoints, final_weights, read_arrays, read_state
from ..runs.folder import RunFolder
from ..runs.storage import RunError
from ..train.parts import Parts, called
from ..train.start import reopen


class _Trained:
    """A run's network, with the weights of one checkpoint. No data is read."""

    def __init__(self, folder: RunFolder, checkpoint: str, overrides: Iterable[str], config: Any) -> None:
        path = Checkpoints(folder.path).find(checkpoint)
        self.folder, self.state = folder, read_state(path)
        self.classes: list[str] | None = self.state["layout"]["classes"]
        self.parts = Parts(reopen(folder, overrides, config))
        self.parts.select_device()
        self.wrapper = self.parts.wrapper(is_restoring=True)
        fill(tensors_of(self.wrapper.model), read_arrays(final_weights(path)), final_weights(path))
        if (others := path / "wrapper.safetensors").exists():
            arrays = read_arrays(others)
            fill({key: tensor for key, tensor in tensors_of(self.wrapper).items() if key in arrays}, arrays, others)
        self.wrapper.set_train(False)

    def outputs(self, loader: Loader, sources: Any) -> Iterator[list[Any]]:
        apply_precision(self.wrapper, self.parts.get("train", "precision", default="fp32"))
        inference = Inference(
            self.wrapper, sources, lambda reason: None, self.parts.get("train", "compile", default=True)
        )
        return inference.over(loader.epoch(0))


@contextlib.contextmanager
def _opened(run: Any, checkpoint: str, config: Any, overrides: Iterable[str] = ()) -> Iterator[_Trained]:
    folder = RunFolder(run)
    with folder.working_directory():
        yield _Trained(folder, checkpoint, overrides, config)


class Scores(dict[str, Any]):
    """Each metric's score, and what was scored."""

    step: int
    samples: int | None  # not known for a mindspore.dataset object


def evaluate(run: Any, overrides: Iterable[str] = (), checkpoint: str = "last", config: Any = None) -> Scores:
    """The evaluator's scores for the checkpoint `last`, `best` or `step-N`. Overrides can point it to other data."""
    with _opened(run, checkpoint, config, overrides) as trained:
        evaluator, loader = trained.parts.evaluator(trained.classes, None, Cluster())
        if evaluator is None:
            raise ConfigError(f"{trained.folder} has no evaluator.", fix="add one to the config.py in that folder.")
        scores = Scores(evaluator.metrics.score(trained.outputs(loader, evaluator.sources)))
        scores.step, scores.samples = trained.state["step"], len(loader.dataset) if type(loader) is Loader else None
        return scores


class Prediction(NamedTuple):
    file: str
    probabilities: dict[str, float]  # by class name, likeliest first; empty if the run has no classes
    output: list[Any]  # as the network gave it


def predict(run: Any, files: Any, checkpoint: str = "last", config: Any = None) -> list[Prediction]:
    """Run images, or folders of them, through the run's evaluation steps and its network."""
    given = [files] if isinstance(files, (str, os.PathLike)) else files
    names = [str(file) for path in given for file in (get_image_files(path) if os.path.isdir(path) else [path])]
    if not names:
        raise ConfigError("there is no image to predict.", fix="give image files, or folders that hold some.")
    paths = [Path(name).absolute() for name in names]
    with _opened(run, checkpoint, config) as trained:
        loader = _loader_over(trained.parts, paths)
        outputs = np.concatenate([values[0] for values in trained.outputs(loader, [("pred", "pred")])])
    in_order = outputs[np.argsort(loader.order())]
    return [
        Prediction(name, _probabilities(row, trained), row.tolist()) for name, row in zip(names, in_order, strict=True)
    ]


class _Files(IndexSource):
    def __getitem__(self, index: int) -> Any:
        return {"image": self.data[index], "label": 0}  # a step may expect a label

    def name(self, index: int) -> str:
        return str(self.data[index])


def _loader_over(parts: Parts, files: list[Path]) -> Loader:
    """The evaluation dataset or, failing that, the first training one, with `files` in place of its own samples."""
    config = parts.config
    recipe = config.evaluator.get("dataset") if isinstance(config.get("evaluator"), Mapping) else config.data_train
    if isinstance(recipe, Mapping) and TARGET not in recipe:
        recipe = next(iter(recipe.values()))
    if isinstance(recipe, Mapping) and "source" in recipe:
        return as_loader(called(parts.build(recipe, source=_Files(files))), training=False)
    data = called(parts.build(recipe))
    data = data.dataloaders() if isinstance(data, TfmdLists) else data
    if isinstance(data, (TfmdDL, DataLoaders)):
        return data.test_dl(files)
    if isinstance(data, BaseDataset):
        return Loader(BaseDataset(_Files(files), data.handler, data.batch_handler, data.bucket), training=False)
    raise ConfigError(
        "the run's dataset does not say how to read a file.", fix="evaluate with a BaseDataset or a Datasets."
    )


def _probabilities(logits: Any, trained: _Trained) -> dict[str, float]:
    logits, classes = logits.astype(np.float64), trained.classes or []
    if logits.shape == (1,) and len(classes) == 2:
        logits = np.array([0, logits[0]])
    if logits.shape != (len(classes),):
        return {}
    totals = np.logaddexp(0, logits) if trained.state["is_multi_label"] else np.logaddexp.reduce(logits)
    return dict(sorted(zip(classes, np.exp(logits - totals).tolist(), strict=True), key=lambda pair: -pair[1]))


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
    with _opened(run, checkpoint, config) as trained, tempfile.TemporaryDirectory() as scratch:
        forms, arguments = trained.state["inputs"], trained.wrapper.arguments
        sources = [*arguments[0], *(steps for steps, _ in arguments[1])] if arguments else []
        keys = tuple(dict.fromkeys(steps[0] for steps in sources)) or ("image" if "image" in forms else "input",)
        network = _Exported(trained.wrapper, keys).set_train(False)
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
