"""`neko predict`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .arguments import Checkpoint, RunPath
from .printing import print_table


def predict(
    run: RunPath,
    files: Annotated[list[Path], Argument(help="Images, or folders of them.", exists=True)],
    top: Annotated[int, Option(min=1, help="How many classes to show.")] = 3,
    as_json: Annotated[bool, Option("--json", help="One JSON object a line, with every class.")] = False,
    checkpoint: Checkpoint = "last",
) -> None:
    """Print class names and probabilities for images.

    \b
    neko predict runs/image_folder photo.jpg more_photos/
    """
    from ..runs.wording import format_value
    from ..train import predict

    predictions = predict(run, files, checkpoint)
    if as_json:
        print("\n".join(json.dumps(prediction._asdict(), ensure_ascii=False) for prediction in predictions))
        return
    likeliest = [
        "  ".join(f"{name} {share:.1%}" for name, share in list(p.probabilities.items())[:top]) for p in predictions
    ]
    print_table([(p.file, text or format_value(p.output)) for p, text in zip(predictions, likeliest, strict=True)])
