"""The options of a sweep, which `neko-train` and a user's script share."""

import sys
from typing import TYPE_CHECKING, Annotated, NoReturn

from typer import Option

if TYPE_CHECKING:
    from ..runs.sweeps.sweep import Sweep

Axes = Annotated[list[str] | None, Option("--sweep", metavar="KEY=A,B", help="Run once with each value.")]
Paired = Annotated[bool, Option("--zip", help="Pair the sweeps' values, in place of all combinations.")]
Searches = Annotated[
    list[str] | None,
    Option("--search", metavar="KEY=RANGE", help="Search in log(A,B), uniform(A,B), int(A,B) or choice(A,B,...)."),
]
Trials = Annotated[int | None, Option(min=1, metavar="N", help="How many trials a search has in all; 20 by default.")]
Maximize = Annotated[str | None, Option(metavar="SCORE", help="Rank the runs by this score, highest first.")]
Minimize = Annotated[str | None, Option(metavar="SCORE", help="Rank the runs by this score, lowest first.")]
Jobs = Annotated[int | None, Option(min=1, metavar="N", help="Run this many variants side by side.")]
SlurmOptions = Annotated[
    str | None, Option("--slurm", metavar="NAME=VALUE,...", help="Submit each variant to Slurm, with these options.")
]


def run_to_exit(sweep: "Sweep") -> NoReturn:
    sweep.run()
    print(f"\n{sweep.report()}")
    sys.exit(sweep.exit_status)
