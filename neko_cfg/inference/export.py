"""Writing a stored run's network for other programs."""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path
from typing import Any

import mindspore

from ..backend.tensors import tensors_of, views_of
from ..config.errors import ConfigError, describe, suggest
from ..models.stem_pool import stem_pool_of
from ..models.weight_files import write_weights
from ..runs.folder import RunFolder
from ..runs.storage import RunError
from .exported import Exported, agree, arrays_of, part_of
from .onnx_file import write_onnx
from .stored import StoredRun, opened

FORMATS = ("mindir", "onnx", "safetensors")


def export(
    run: Any,
    format: str = "mindir",
    output: Any = None,
    checkpoint: str = "last",
    batch_size: int | None = None,
    config: Any = None,
    network: str | None = None,
) -> Path:
    """Write the network, with its adapters merged, as `mindir`, `onnx` or `safetensors`, and give the file.

    A graph is kept only if it computes what the network does. Without a `batch_size`, ONNX takes any and MindIR 1.
    `network` names one part, such as "generator", to write in place of the whole.
    """
    if format not in FORMATS:
        raise ConfigError(f"there is no format {format!r}.", fix=suggest(format, FORMATS))
    destination = Path(output or RunFolder(run).path).expanduser().absolute()
    if output is None or destination.is_dir():
        destination /= f"model-{network}.{format}" if network else f"model.{format}"
    with opened(run, checkpoint, config, is_for_export=True) as stored, tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, f"model.{format}")
        _merge_plugins(stored)
        if format == "safetensors":
            part = part_of(stored.model, network)
            notes = dict(classes=None if network else stored.data.classes, stem_pool=stem_pool_of(part))
            write_weights(file, views_of(tensors_of(part)), notes)
        else:
            _write_graph(stored, Exported.of(stored.model, stored.data.inputs, network), file, batch_size)
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(file, destination)
    return destination


def _merge_plugins(stored: StoredRun) -> None:
    model = stored.model
    if model.plugins:
        batch = Exported.sample_batch(stored.data.inputs, 1)
        before = arrays_of(model.outputs(batch))
        for plugin in reversed(model.plugins.values()):
            plugin.merge(model.network)
        if not agree(arrays_of(model.outputs(batch)), before):
            raise RunError("merging the plug-ins changes what the network computes, so nothing was written.")


def _write_graph(stored: StoredRun, exported: Exported, file: Path, batch_size: int | None) -> None:
    try:
        if file.suffix == ".onnx":
            stored.tell(write_onnx(exported, file, batch_size))
        else:
            _write_mindir(exported, file, batch_size or 1)
    except (ConfigError, RunError):
        raise
    except Exception as error:
        cause = describe(error).partition("\n\n")[0]  # a C++ call stack follows
        problem = f"MindSpore cannot export this network as {file.suffix[1:]}. {cause}"
        raise RunError(f"{problem}\nIts weights alone can be written, with --format safetensors.") from error


def _write_mindir(exported: Exported, file: Path, batch_size: int) -> None:
    inputs = exported.sample(batch_size)
    expected, tensors = exported.outputs(inputs), list(map(mindspore.Tensor, inputs))
    mindspore.export(exported.cell, *tensors, file_name=str(file), file_format="MINDIR")
    if not file.exists():
        raise RunError("MindSpore splits a MindIR of over 1 GB into several files. Use --format onnx or safetensors.")
    if not agree(arrays_of(mindspore.nn.GraphCell(mindspore.load(str(file)))(*tensors)), expected):
        raise RunError("the mindir file does not compute what the network does, so it was not kept.")
