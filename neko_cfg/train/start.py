"""`train` and `resume`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ..runs.checkpoints import Checkpoints
from ..runs.folder import RunFolder
from .assembly import Assembly
from .hooks import Hook
from .trainer import Trainer

GivenHooks = Iterable[Hook] | Mapping[str, Hook]


def train(config: Any, overrides: Iterable[str] = (), hooks: GivenHooks = ()) -> Trainer:
    """Check a config, train it in a new run folder, and return the trainer. It takes what `load_config` takes.

    `hooks` run beside those of the config, and are no part of it.
    """
    trainer = Trainer(Assembly.of_config(config, overrides), hooks)
    trainer.run()
    return trainer


def resume(run: Any, overrides: Iterable[str] = (), config: Any = None, hooks: GivenHooks = ()) -> Trainer:
    """Continue a run from its last checkpoint, as if it had never stopped. `config` stands in for its own."""
    folder = RunFolder(run)
    overrides = list(overrides)
    with folder.working_directory(overrides if config is None else ()) as anchored:
        overrides = anchored or overrides
        assembly = Assembly.of_run(folder, overrides, config, restores=bool(Checkpoints(folder.path).steps()))
        trainer = Trainer(assembly, hooks)
        trainer.run(RunFolder(folder.path, assembly.written), is_changed=bool(overrides))
    return trainer
