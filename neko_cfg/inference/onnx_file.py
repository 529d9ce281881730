"""An ONNX file that takes any batch size.

MindSpore writes the batch size into the graph's constants, such as the shapes of its reshapes. So the graph is
exported at two sizes, and each constant that differs is computed from the input's size instead.
"""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Any

import mindspore
import numpy as np

from ..config.extras import require
from ..runs.storage import RunError
from .exported import Exported, agree
from .onnx_forms import OnnxForms

_EXPORTED_SIZE = 2  # at 1, the compiler may drop what does nothing
_CHECKED_SIZES = (1, 5)
_BATCH = "batch"


def write_onnx(exported: Exported, file: Path, batch_size: int | None) -> list[str]:
    """Gives any note for the user."""
    onnx = require("onnx", "exporting as ONNX")
    require("onnxruntime", "exporting as ONNX")
    samples = [exported.sample(size) for size in ([batch_size] if batch_size else _CHECKED_SIZES)]
    cases = [(inputs, exported.outputs(inputs)) for inputs in samples]  # before any layer changes its form
    OnnxForms().apply(exported.cell)
    if batch_size is None:
        model = _graph(exported, _EXPORTED_SIZE, file)
        if _free_batch_size(model.graph, _graph(exported, _EXPORTED_SIZE + 1, file).graph):
            onnx.save(model, file)
            with contextlib.suppress(Exception):  # of the runtime, where a size is still fixed
                if _computes(file, cases):
                    return []
    onnx.save(_graph(exported, batch_size or 1, file), file)
    if not _computes(file, cases[:1]):
        raise RunError("the onnx file does not compute what the network does, so it was not kept.")
    return (
        [] if batch_size else ["This network's graph depends on the batch size, so the file has 1: see --batch-size."]
    )


def _computes(file: Path, cases: list[Any]) -> bool:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # its errors also arrive as exceptions
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    names = [port.name for port in session.get_inputs()]
    return all(agree(session.run(None, dict(zip(names, inputs, strict=True))), expected) for inputs, expected in cases)


def _graph(exported: Exported, size: int, file: Path) -> Any:
    import onnx

    tensors = map(mindspore.Tensor, exported.sample(size))
    mindspore.onnx.export(exported.cell, *tensors, file_name=str(file), input_names=list(exported.forms))
    model = onnx.load(file)
    for attribute in (one for node in model.graph.node if node.op_type == "ConvTranspose" for one in node.attribute):
        if attribute.name == "output_shape":  # ONNX wants only the height and the width
            del attribute.ints[:-2]
        elif attribute.s == b"SAME_LOWER":  # the layer cuts an odd margin at the other end
            attribute.s = b"SAME_UPPER"
    # The exporter's own `output_names` misses the nodes that it writes in several steps.
    for port, name in zip(model.graph.output, exported.output_names, strict=True):
        name += "_out" * (name in exported.forms)
        model.graph.node.append(onnx.helper.make_node("Identity", [port.name], [name]))
        port.name = name
    return model


def _free_batch_size(graph: Any, larger: Any) -> bool:
    """Change `graph`, given the one for a batch with one more sample. False if they differ in more than sizes."""
    from onnx.helper import make_node
    from onnx.numpy_helper import from_array, to_array

    if [node.op_type for node in graph.node] != [node.op_type for node in larger.node]:
        return False

    def constant(name: str, value: Any) -> Any:
        return make_node("Constant", [], [name], value=from_array(np.asarray(value, np.int64)))

    size = "neko.batch_size"
    nodes = [
        make_node("Shape", [graph.input[0].name], [f"{size}.shape"]),
        constant(f"{size}.axis", 0),
        make_node("Gather", [f"{size}.shape", f"{size}.axis"], [size]),
    ]
    for node, other in zip(graph.node, larger.node, strict=True):
        values = [to_array(one.attribute[0].t) for one in (node, other) if node.op_type == "Constant"]
        if not values or np.array_equal(*values):
            nodes.append(node)
            continue
        if values[0].dtype != np.int64 or values[0].shape != values[1].shape:
            return False
        name, slope = node.output[0], values[1] - values[0]
        nodes += [
            constant(f"{name}.slope", slope),
            constant(f"{name}.offset", values[0] - _EXPORTED_SIZE * slope),
            make_node("Mul", [size, f"{name}.slope"], [f"{name}.product"]),
            make_node("Add", [f"{name}.product", f"{name}.offset"], [name]),
        ]
    graph.ClearField("node")
    graph.node.extend(nodes)
    for port, other in zip([*graph.input, *graph.output], [*larger.input, *larger.output], strict=True):
        for axis, same in zip(port.type.tensor_type.shape.dim, other.type.tensor_type.shape.dim, strict=True):
            if (axis.dim_value, same.dim_value) == (_EXPORTED_SIZE, _EXPORTED_SIZE + 1):
                axis.dim_param = _BATCH
            elif axis.dim_value != same.dim_value:
                axis.ClearField("dim_value")
    return True
