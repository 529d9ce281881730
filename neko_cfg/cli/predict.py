"""`neko predict`: a thin layer over `load_run`."""

import itertools
import json
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..config.errors import ConfigError
from .arguments import Checkpoint, RunPath
from .printing import print_table


def predict(
    run: RunPath,
    files: Annotated[list[Path] | None, Argument(help="Tables, text files, images, or folders.", exists=True)] = None,
    text: Annotated[list[str] | None, Option(help="A text to classify, or a prompt to continue.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A .csv, .tsv, .jsonl or .parquet file, or a folder for pictures.")
    ] = None,
    top: Annotated[int, Option(min=1, help="How many classes to show.")] = 3,
    as_json: Annotated[bool, Option("--json", help="One JSON object a line, with every class.")] = False,
    probabilities: Annotated[bool, Option("--probabilities", help="In a table, a column for each class.")] = False,
    max_tokens: Annotated[int | None, Option(min=1, help="For a prompt: how many tokens to add.")] = None,
    temperature: Annotated[float | None, Option(min=0, help="For a prompt: 0 takes the likeliest token.")] = None,
    top_k: Annotated[int | None, Option(min=1, help="For a prompt: draw among this many tokens.")] = None,
    seed: Annotated[int | None, Option(help="For a prompt: the seed of the draws.")] = None,
    checkpoint: Checkpoint = "last",
) -> None:
    """Predict for new samples, of the kind that a run was trained on.

    \b
    neko predict runs/image_folder photo.jpg more_photos/
    neko predict runs/table new.csv -o out.csv
    neko predict runs/segmentation photos -o masks
    neko predict runs/language_model --text "Once upon"
    """
    if bool(files) == bool(text):
        raise ConfigError("give either files or --text.", fix="for example, neko predict RUN new.csv -o out.csv.")
    from PIL import Image

    from ..train import load_run

    typed = dict(max_tokens=max_tokens, temperature=temperature, top_k=top_k, seed=seed)
    stream = load_run(run, checkpoint).stream(files or text, **{k: v for k, v in typed.items() if v is not None})
    first = next(stream)
    pieces = itertools.chain([first], stream)
    from ..inference.saving import save_pictures, save_rows, write_rows

    if isinstance(first.decoded.values[0], Image.Image):
        if output is None:
            raise ConfigError("this run predicts pictures.", fix="give a folder for them: -o OUT.")
        print(f"Wrote {_counted(save_pictures(pieces, output, files or ()), 'picture')} to {output}")
    elif output:
        print(f"Wrote {_counted(save_rows(pieces, output, files or (), probabilities), 'prediction')} to {output}")
    elif first.piece.table:
        has_classes = first.decoded.probabilities is not None
        write_rows(pieces, sys.stdout.buffer, ".jsonl" if as_json else "", probabilities or (as_json and has_classes))
    else:
        _print([answer for answers in pieces for answer in answers], top, as_json, "file" if files else "text")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _print(answers: list[Any], top: int, as_json: bool, key: str) -> None:
    from ..runs.wording import format_value

    if as_json:
        for answer in answers:
            output = None if answer.output is None else answer.output.tolist()
            record = {key: answer.name, "probabilities": answer.probabilities, "output": output}
            value = answer.value.tolist() if hasattr(answer.value, "tolist") else answer.value
            print(json.dumps(record | {"prediction": value}, ensure_ascii=False))
    elif answers[0].output is None:  # the run wrote a text
        print("\n".join(answer.value for answer in answers))
    else:
        rows = []
        for answer in answers:
            likeliest = "  ".join(f"{name} {share:.1%}" for name, share in list(answer.probabilities.items())[:top])
            shown = answer.value if isinstance(answer.value, str) else format_value(answer.output.tolist())
            rows.append((answer.name or "", likeliest or shown))
        print_table(rows)
