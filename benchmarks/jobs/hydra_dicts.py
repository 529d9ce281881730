"""What Hydra composes from some primary configs of a folder, and from the first with every choice of every group."""

import contextlib
import json
import os
import re
import sys
import time
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path


def resolved(config):
    """Plain values. One that cannot be read, such as `???`, is marked, and so is the time of day."""
    if isinstance(config, str):
        return re.sub(r"\d\d-\d\d-\d\d", "<time>", config)
    if not isinstance(config, (Mapping, Sequence)):
        return config
    values = {}
    for key in config if isinstance(config, Mapping) else range(len(config)):
        try:
            values[key] = resolved(config[key])
        except Exception:
            values[key] = "<unreadable>"
    return values if isinstance(config, Mapping) else list(values.values())


def variations(folder):
    yield []
    for group in sorted({path.parent for path in folder.glob("*/**/*.yaml")}):
        key, names = group.relative_to(folder).as_posix(), sorted(path.stem for path in group.glob("*.yaml"))
        if key.partition("/")[0] != "hydra":
            yield from ([f"{sign}{key}={name}"] for name in names for sign in ("", "+"))
            yield from ([f"~{key}"], [f"{key}=[{','.join(names[:2])}]"])


def composed(name, overrides):
    from hydra import compose
    from hydra.core.hydra_config import HydraConfig
    from omegaconf import OmegaConf, read_write
    from omegaconf.errors import OmegaConfBaseException

    start = time.perf_counter()
    config = compose(name, overrides, return_hydra_config=True)
    seconds = time.perf_counter() - start
    # From here on, as a run of `@hydra.main` has it.
    with read_write(config.hydra), contextlib.suppress(OmegaConfBaseException):  # it may need the project's resolvers
        config.hydra.runtime.output_dir = os.path.abspath(config.hydra.run.dir)
    HydraConfig.instance().set_config(config)
    return resolved(OmegaConf.masked_copy(config, [key for key in config if key != "hydra"])), seconds


if __name__ == "__main__":
    from hydra import initialize_config_dir
    from hydra.errors import HydraException

    warnings.simplefilter("ignore")
    folder, cases = Path(sys.argv[1]).resolve(), []
    with initialize_config_dir(str(folder), version_base="1.3"):
        for index, primary in enumerate(sys.argv[2:]):
            for overrides in variations(folder) if index == 0 else [[]]:
                try:
                    values, seconds = composed(primary, overrides)
                except HydraException:
                    values, seconds = None, 0
                cases.append(dict(primary=primary, overrides=overrides, values=values, seconds=seconds))
    print(json.dumps({"cases": cases}))
