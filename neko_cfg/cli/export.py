"""`neko export`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from .arguments import Checkpoint, RunPath


def export(
    run: RunPath,
    format: Annotated[Literal["mindir", "onnx"], Option("--format", "-f")] = "mindir",
    output: Annotated[Path | None, Option("--output", "-o", help="By default, in the run folder.")] = None,
    batch_size: Annotated[int, Option(min=1)] = 1,
    checkpoint: Checkpoint = "last",
) -> None:
    """Write the trained network as MindIR or ONNX, and check it against the network.

    \b
    neko export runs/multi_class --format onnx
    """
    from ..train import export

    print(f"Wrote {export(run, format, output, checkpoint, batch_size)}; its output matches the network's.")
