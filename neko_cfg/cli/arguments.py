"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

ConfigPath = Annotated[Path, Argument(metavar="CONFIG", help="A .py, .yaml or .json config, or a run folder.")]
RunPath = Annotated[Path, Argument(metavar="RUN", help="A run folder.")]
Overrides = Annotated[
    list[str] | None, Argument(metavar="KEY=VALUE", help="Overrides. +key=value adds a key; ~key deletes one.")
]
# The pairs after it are arguments anyway, so it need only be allowed.
CfgOptions = Annotated[bool, Option("--cfg-options", help="mmcv's spelling: overrides may follow this.")]
Checkpoint = Annotated[str, Option(help="last, best or step-N.")]
