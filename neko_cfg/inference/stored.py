"""A stored run, opened: its model with the weights of one checkpoint."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from ..backend.cluster import Cluster
from ..config.errors import ConfigError
from ..runs.checkpoints import Checkpoints
from ..runs.folder import RunFolder
from ..train.assembly import Assembly
from ..train.datasets import RunData
from ..train.keeping import code_changes


class StoredRun:
    def __init__(
        self, folder: RunFolder, checkpoint: str, overrides: list[str], config: Any, is_for_export: bool
    ) -> None:
        self.folder, self.checkpoint = folder, Checkpoints(folder.path).find(checkpoint)
        self.tell(code_changes(folder))
        self.assembly = Assembly.of_run(folder, overrides, config)
        self.assembly.select_device()
        self.model = self.assembly.model(Cluster(), is_for_export)
        self.model.load_files(self.checkpoint, is_final=True)
        self.model.load_attributes(self.checkpoint)
        self.model.wrapper.set_train(False)
        self.data = RunData(self.assembly, Cluster())
        self.data.load_state_dict(self.checkpoint.state["data"])
        if "fitted" not in self.checkpoint.state["data"] and "input" in self.data.inputs and not is_for_export:
            self._recall_columns()

    def _recall_columns(self) -> None:
        """Format 1 stored nothing of a table's columns. The training file, if it is still there, has their names."""
        with contextlib.suppress(ConfigError):
            training = self.data.with_training()
            self.data.fitted, self.data.task = training.fitted, training.task

    def tell(self, notes: Iterable[str]) -> None:
        """On standard error, since standard output may be going into a file of predictions."""
        for note in notes:
            print(note, file=sys.stderr)


@contextlib.contextmanager
def opened(
    run: Any, checkpoint: str = "last", config: Any = None, overrides: Iterable[str] = (), is_for_export: bool = False
) -> Iterator[StoredRun]:
    """Within this, the working directory is the one in which the run began."""
    folder = RunFolder(run)
    with folder.working_directory(overrides if config is None else ()) as anchored:
        yield StoredRun(folder, checkpoint, anchored if config is None else list(overrides), config, is_for_export)
