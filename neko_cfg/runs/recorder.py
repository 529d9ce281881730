"""What a run writes as it goes: records, messages and pictures."""

from __future__ import annotations

import re
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .folder import RunFolder
from .storage import replace_text, to_json


class Recorder:
    """Keeps metrics.jsonl, train.log and images/. Unless it `writes`, as on all ranks but one, it only remembers."""

    def __init__(self, folder: RunFolder, writes: bool = True) -> None:
        self.folder, self.writes = folder, writes
        self.open_record: dict[str, Any] = {}  # what the next line will hold
        self.latest: dict[str, Any] = {}  # the last recorded value of each quantity

    def add(self, values: Mapping[str, Any]) -> None:
        self.open_record |= {name: as_plain(value) for name, value in values.items()}

    def close_record(self, **position: Any) -> dict[str, Any]:
        """Write what was added as one line that begins with `position`, such as the step, and give that line."""
        record = position | self.open_record
        self._append(self.folder.metrics_file, to_json(record))
        self.latest |= self.open_record
        self.open_record = {}
        return record

    def rewind(self, step: int) -> None:
        """Forget the records after `step`, which will be made again."""
        if self.writes:
            kept = (record for record in self.folder.metrics() if record["step"] <= step)
            replace_text(self.folder.metrics_file, "".join(f"{to_json(record)}\n" for record in kept))

    def reopen(self, step: int) -> None:
        """Take back the record of `step`, to add to it."""
        for record in (record for record in self.folder.metrics() if record["step"] == step):
            self.open_record = {name: value for name, value in record.items() if name not in ("step", "epoch")}
        self.rewind(step - 1)

    def note(self, text: str) -> None:
        """Add a line to train.log."""
        self._append(self.folder.log_file, f"{time.strftime('%Y-%m-%d %H:%M:%S')}  {text}")

    def save_picture(self, name: str, picture: Any, step: int) -> Path:
        """Keep a Pillow image as images/NAME-STEP.png."""
        stem = re.sub(r"[^\w.-]+", "_", name).lstrip(".")
        path = self.folder.path / "images" / f"{stem}-{step:06}.png"
        if self.writes:
            path.parent.mkdir(exist_ok=True)
            picture.save(path)
        return path

    def _append(self, path: Path, line: str) -> None:
        if self.writes:
            with path.open("a", encoding="utf-8") as stream:
                stream.write(f"{self.folder.redacted(line)}\n")

    def state_dict(self) -> dict[str, Any]:
        return {"open_record": self.open_record, "latest": self.latest}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)


def as_plain(value: Any) -> Any:
    """Python's numbers, lists and dicts, from the arrays and tensors of any library."""
    if isinstance(value, Mapping):
        return {key: as_plain(part) for key, part in value.items()}
    if isinstance(value, (list, tuple)):
        return [as_plain(part) for part in value]
    return value.tolist() if hasattr(value, "tolist") else value


def is_picture(value: Any) -> bool:
    return "PIL.Image" in sys.modules and isinstance(value, sys.modules["PIL.Image"].Image)
