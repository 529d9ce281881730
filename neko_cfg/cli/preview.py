"""`neko preview`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from .arguments import CfgOptions, ConfigPath, Overrides
from .printing import print_table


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
    print_table(steps)
    picture.save(output)
    print(f"Saved {output}")
