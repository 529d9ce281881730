"""`neko compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..config.errors import ConfigError
from .sweeping import Maximize, Minimize


def compare(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Run folders, or folders that hold some.")],
    maximize: Maximize = None,
    minimize: Minimize = None,
    plot: Annotated[Path | None, Option(metavar="FILE", dir_okay=False, help="Save the curves as a picture.")] = None,
    csv: Annotated[Path | None, Option(metavar="FILE", dir_okay=False, help="Save the table; - prints it.")] = None,
    json: Annotated[Path | None, Option(metavar="FILE", dir_okay=False, help="Save the table; - prints it.")] = None,
) -> None:
    """Show the keys in which runs differ, beside their scores.

    \b
    neko compare runs/multi_class runs/multi_class-2
    neko compare runs/multi_class-sweep --plot curves.png --csv table.csv
    """
    from ..runs import comparison

    table = comparison.compare(*runs, maximize=maximize, minimize=minimize)
    if Path("-") not in (csv, json):
        print(table)
    try:
        # Without the byte order mark, Excel takes UTF-8 for another encoding.
        for file, text, encoding in ((csv, table.to_csv, "utf-8-sig"), (json, table.to_json, "utf-8")):
            if file == Path("-"):
                print(text(), end="")
            elif file:
                file.write_text(text(), encoding, newline="")
        if plot:
            table.plot().save(plot, None if plot.suffix else "png")
    except (FileNotFoundError, PermissionError) as error:
        raise ConfigError(f"cannot write {error.filename}: {error.strerror}.", fix="give another path.") from None
