"""`neko export`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from .arguments import Checkpoint, RunPath


def export(
    run: RunPath,
    format: Annotated[Literal["mindir", "onnx", "safetensors"], Option("--format", "-f")] = "mindir",
    output: Annotated[Path | None, Option("--output", "-o", help="By default, in the run folder.")] = None,
    batch_size: Annotated[int | None, Option(min=1, help="By default any for ONNX, and 1 for MindIR.")] = None,
    network: Annotated[str | None, Option(help="One part to write, such as a GAN's generator.")] = None,
    checkpoint: Checkpoint = "last",
) -> None:
    """Write the trained network, with any adapter merged, as MindIR, ONNX or safetensors.

    \b
    neko export runs/multi_class --format onnx
    neko export runs/lora --format safetensors -o merged.safetensors
    """
    from ..train import export

    file = export(run, format, output, checkpoint, batch_size, network=network)
    print(f"Wrote {file}" + ("." if format == "safetensors" else "; its output matches the network's."))
