"""One config trained with several values, each variant in a process and a folder of its own."""

from __future__ import annotations

import hashlib
import itertools
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from ..backend.launch import run_to_its_end
from ..config.errors import ConfigError, ConfigErrors
from ..config.overrides import split_values
from ..config.text import escape, has_reference
from ..config.tools.outline import outline
from ..runs.folder import RunFolder, open_config
from ..runs.signals import INTERRUPTED
from .problems import require_valid


class Variant(NamedTuple):
    overrides: tuple[str, ...]
    folder: RunFolder
    status: str = "waiting"  # then "finished", "skipped", "failed" or "interrupted"

    @property
    def result(self) -> dict[str, Any]:
        return self.folder.record.get("result", {}) if self.folder.exists() else {}


def sweep(
    config: Any, axes: Iterable[str], overrides: Iterable[str] = (), zip: bool = False, procs: int = 1
) -> list[Variant]:
    """Train each combination of `axes`, such as "seed=1,2"; with `zip`, pair them in order instead.

    All are checked first. Run again, it skips what has finished and resumes the rest.
    """
    if not isinstance(config, (str, os.PathLike)):
        raise ConfigError(
            "a sweep needs a config file, for its processes to read.", fix='save show(config, format="py").'
        )
    overrides = list(overrides)
    variants = _checked(config, _combinations(list(axes), zip), overrides)
    for number, variant in enumerate(variants):
        folder = variant.folder
        print(f"\n[{number + 1}/{len(variants)}] {' '.join(variant.overrides)}", flush=True)
        if variant.result:
            print(f"Finished earlier, in {folder}", flush=True)
            variants[number] = variant._replace(status="skipped")
            continue
        fresh = [os.fspath(config), *overrides, *variant.overrides, f"+exp_dir={escape(str(folder.path))!r}"]
        arguments = ["--resume", str(folder.path)] if folder.exists() else ["--", *fresh]
        status = run_to_its_end([sys.executable, "-m", "neko_cfg", "train", "--procs", str(procs), *arguments])
        variants[number] = variant._replace(status={0: "finished", INTERRUPTED: "interrupted"}.get(status, "failed"))
        if status == INTERRUPTED:
            break
    return variants


def _combinations(axes: list[str], paired: bool) -> list[tuple[str, ...]]:
    choices = []
    for axis in axes:
        key, _, text = axis.partition("=")
        if not (values := split_values(text)):
            raise ConfigError(f"{axis!r} is not a sweep.", fix="write key=first,second, with any brackets paired.")
        choices.append([f"{key}={value.strip()}" for value in values])
    if len({axis.partition("=")[0] for axis in axes}) < len(axes):
        raise ConfigError("one key is swept twice.", fix="list all its values in one --sweep.")
    if paired and len(set(map(len, choices))) > 1:
        raise ConfigError(
            f"--zip cannot pair lists of lengths {list(map(len, choices))}.", fix="make them equally long."
        )
    return list(dict.fromkeys(zip(*choices, strict=True) if paired else itertools.product(*choices)))


def _checked(source: Any, combinations: list[tuple[str, ...]], overrides: list[str]) -> list[Variant]:
    variants, problems = [], {}
    for combination in combinations:
        try:
            config = open_config(source, [*overrides, *combination])
            require_valid(config)
        except ConfigError as error:
            problems.update({str(problem): problem for problem in getattr(error, "errors", [error])})
            continue
        # The name holds a digest of the whole config, so that a run of an older one is never taken for finished.
        lines = outline(config)
        digest = hashlib.sha256(repr([line[:2] for line in lines]).encode()).hexdigest()[:8]
        name = ",".join(
            f"{key.rpartition('.')[2]}={value}" for key, _, value in (o.partition("=") for o in combination)
        )
        root = next((line.value for line in lines if line.path == ("exp_dir",)), None)
        root = root if isinstance(root, str) and not has_reference(root) else f"runs/{Path(source).stem}"
        folder = Path(f"{root.rstrip('/')}-sweep", f"{re.sub(r'[^a-zA-Z0-9_.,=+-]+', '_', name)[:100]}-{digest}")
        variants.append(Variant(combination, RunFolder(folder)))
    if problems:
        raise ConfigErrors(list(problems.values()))
    return variants
