"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .completion import complete_key, complete_override

ConfigPath = Annotated[Path, Argument(metavar="CONFIG", help="A .py, .yaml or .json config, or a run folder.")]
RunPath = Annotated[Path, Argument(metavar="RUN", help="A run folder.")]
Overrides = Annotated[
    list[str] | None,
    Argument(
        metavar="KEY=VALUE",
        help="Overrides. group=name takes a choice, key=@file and @file add files, +key=value adds, ~key deletes.",
        autocompletion=complete_override,
    ),
]
ConfigAndOverrides = Annotated[
    list[str] | None,
    Argument(metavar="CONFIG [KEY=VALUE]", help="A config, then its overrides.", autocompletion=complete_override),
]
Key = Annotated[str, Argument(metavar="KEY", autocompletion=complete_key)]
# The pairs after it are arguments anyway, so it need only be allowed.
CfgOptions = Annotated[bool, Option("--cfg-options", help="mmcv's spelling: overrides may follow this.")]
Checkpoint = Annotated[str, Option(help="last, best or step-N.")]
