"""The commands that train, or use what was trained."""

import gc
import json
import os
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from ..config.errors import ConfigError, collector_paused
from .arguments import CfgOptions, Checkpoint, ConfigAndOverrides, ConfigPath, Overrides, RunPath
from .failures import FAILURE


def train(
    arguments: ConfigAndOverrides = None,
    resume: Annotated[Path | None, Option(metavar="RUN", help="Continue this run folder.")] = None,
    sweep: Annotated[list[str] | None, Option(metavar="KEY=A,B", help="Train once with each value.")] = None,
    paired: Annotated[bool, Option("--zip", help="Pair the sweeps' values, in place of all combinations.")] = False,
    procs: Annotated[int | None, Option(min=1, help="Train data-parallel in this many processes.")] = None,
    cfg_options: CfgOptions = False,
) -> None:
    """Check a config, then train it.

    \b
    neko-train cfgs/py/train/classify/multi_class.py train.train_epochs=3
    neko-train my_config.py --sweep seed=1,2 --sweep train.optimizer.learning_rate=1e-3,1e-2
    neko-train --resume runs/multi_class
    """
    from .. import train as training
    from ..backend.launch import launch
    from ..runs.folder import RunFolder
    from ..runs.signals import INTERRUPTED

    arguments = arguments or []
    if not (arguments or resume) or (resume and (sweep or (arguments and os.path.isfile(arguments[0])))):
        raise ConfigError(
            "give either a config or --resume RUN.", fix="a run folder has its own config; overrides may follow."
        )
    if paired and not sweep:
        raise ConfigError("--zip has nothing to pair.", fix="add --sweep key=a,b.")
    if sweep:
        variants = training.sweep(arguments[0], sweep, arguments[1:], paired, procs or 1)
        _print_sweep(variants)
        statuses = {variant.status for variant in variants}
        sys.exit(INTERRUPTED if "interrupted" in statuses else FAILURE if "failed" in statuses else 0)
    procs = procs or (RunFolder(resume).record["processes"] if resume else 1)
    if procs > 1 and "MS_ROLE" not in os.environ:
        sys.exit(launch([*(["--resume", str(resume)] if resume else []), *arguments], procs))
    with collector_paused():
        start = training.resume if resume else training.train
        gc.freeze()  # what MindSpore's import made lives to the end, so no collection need search it
    trainer = start(resume, arguments) if resume else start(arguments[0], arguments[1:])
    sys.exit(0 if trainer.is_finished else INTERRUPTED)


def _print_sweep(variants: list[Any]) -> None:
    from ..runs.wording import format_value

    scores = list(dict.fromkeys(name for variant in variants for name in variant.result if name != "step"))
    rows = [[*(text.partition("=")[0] for text in variants[0].overrides), "status", *scores, "folder"]]
    for variant in variants:
        values = [text.partition("=")[2] for text in variant.overrides]
        rows.append(
            [
                *values,
                variant.status,
                *(format_value(variant.result.get(name, "")) for name in scores),
                str(variant.folder),
            ]
        )
    print()
    _print_table(rows)


def _print_table(rows: list[Any]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def evaluate(
    run: RunPath, overrides: Overrides = None, checkpoint: Checkpoint = "last", cfg_options: CfgOptions = False
) -> None:
    """Score a trained run with its evaluator.

    \b
    neko eval runs/multi_class --checkpoint best
    """
    from ..runs.wording import format_values
    from ..train import evaluate

    scores = evaluate(run, overrides or (), checkpoint)
    scored = f"step {scores.step}" + (f", {scores.samples:,} samples" if scores.samples else "")
    print(f"{format_values({f'eval/{name}': score for name, score in scores.items()})}  ({scored})")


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
    _print_table([(p.file, text or format_value(p.output)) for p, text in zip(predictions, likeliest, strict=True)])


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


def preview(
    config: ConfigPath,
    overrides: Overrides = None,
    output: Annotated[Path, Option("--output", "-o")] = Path("preview.png"),
    dataset: Annotated[str | None, Option(help="An entry of data_train; by default the first.")] = None,
    cfg_options: CfgOptions = False,
) -> None:
    """Save a picture of a training batch, and print what each step does to a sample.

    \b
    neko preview cfgs/py/train/classify/image_folder.py data_root=photos
    """
    from ..train.preview import preview

    picture, steps = preview(config, overrides or (), dataset)
    _print_table(steps)
    picture.save(output)
    print(f"Saved {output}")
