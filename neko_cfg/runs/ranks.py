"""One script in several processes, as under torchrun or Lightning. The first keeps the run, and the rest join it."""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path

from .storage import RunError, replace_text

_INVITATION = "NEKO_RUN"
_WAITING_SECONDS = 600


def _meeting_place() -> Path | None:
    """In torchrun's own folder for this start, which holds a folder for each process."""
    file = os.environ.get("TORCHELASTIC_ERROR_FILE", "")
    return Path(file).parent.with_name("neko-run.json") if file.endswith(".json") else None


def is_under_torchrun() -> bool:
    return _meeting_place() is not None


@contextlib.contextmanager
def inviting(folder: Path, is_resumed: bool) -> Iterator[None]:
    """Tell the other processes where the run is: torchrun's through a file, and our own children by a variable."""
    os.environ[_INVITATION] = invitation = json.dumps([str(folder), is_resumed])
    if place := _meeting_place():
        place.parent.mkdir(parents=True, exist_ok=True)
        replace_text(place, invitation)
    try:
        yield
    finally:
        os.environ.pop(_INVITATION, None)


def invitation() -> tuple[str, bool] | None:
    """The folder of the run that this process joins, and whether it is resumed. None if it keeps a run of its own."""
    place, deadline = _meeting_place(), time.monotonic() + _WAITING_SECONDS
    if os.environ.get("LOCAL_RANK", "0") == "0" or not (place or _INVITATION in os.environ):
        return None
    while place and not place.exists():
        if time.monotonic() > deadline:
            raise RunError("the process of rank 0 has started no run. All ranks must call the function.")
        time.sleep(0.05)
    folder, is_resumed = json.loads(place.read_text() if place else os.environ[_INVITATION])
    return folder, is_resumed
