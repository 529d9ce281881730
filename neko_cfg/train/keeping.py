"""What a run folder keeps besides its checkpoints, so that the run can be opened again."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..backend.cluster import Cluster
from ..config.view import located
from ..runs.folder import RunFolder
from ..runs.modules import changed_modules, module_digests
from .assembly import Assembly
from .hooks.base import Hook

if TYPE_CHECKING:
    from .trainer import Trainer


def new_folder(assembly: Assembly, cluster: Cluster) -> RunFolder:
    """The first rank makes it, and tells the others where."""
    wanted = assembly.get("exp_dir", default=f"runs/{_name(assembly)}")
    path = "" if cluster.rank else str(RunFolder.create(wanted, assembly.written).path)
    return RunFolder(cluster.gathered([np.array(path)])[0][0].item(), assembly.written)


def _name(assembly: Assembly) -> str:
    source = located(assembly.written)[0].source_file
    if source is None:
        return str(assembly.get("model", "name", default="run"))
    return Path(source).parent.name if Path(source).stem == "config" else Path(source).stem


def code_changes(folder: RunFolder) -> list[str]:
    return changed_modules(folder.record.get("modules", {}))


def keep_config(trainer: Trainer, is_new: bool) -> list[str]:
    """Store what the run was built from, and the config itself if it `is_new`. Give any note for the user."""
    assembly, folder = trainer.assembly, trainer.folder
    entries = dict(
        numbers=assembly.build.numbers(),
        inputs=assembly.inputs.keep(folder.path, trainer.model.is_restored),
        modules=module_digests(assembly.written),
        processes=trainer.cluster.ranks,
    )
    if not is_new and folder.record["format_version"] > 1:  # an older config is written again, as it was migrated
        folder.update_record(**entries)
        return []
    hooks = assembly.written.get("hooks") or {}
    objects = [("hooks", name) for name in hooks if isinstance(hooks[name], Hook)]
    reason = folder.save_config(assembly.written, objects, working_directory=os.getcwd(), result={}, **entries)
    if reason is None:
        return []
    if folder.record["config"]:
        return [f"The run has no config.py, and keeps the source files instead. {reason}"]
    return [f"The run has no config.py: to resume or use it, pass config=... in Python. {reason}"]
