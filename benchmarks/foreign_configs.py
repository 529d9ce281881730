"""Configs that others wrote: mmpretrain's, against mmengine, and MindFormers', against a plain merge.

python benchmarks/foreign_configs.py [FOLDER_OF_MINDFORMERS_CONFIGS]
"""

import json
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import yaml
from common import CONFIG_PEERS, job, peers_python, run
from jobs.mmengine_dicts import canonical
from omegaconf import OmegaConf

from neko_cfg import ConfigError, load_config, show, to_dict


def mmpretrain(scratch):
    python = peers_python(*CONFIG_PEERS)
    run(python, "-m", "pip", "download", "--no-deps", "--dest", scratch, "mmpretrain==1.2.0")
    with zipfile.ZipFile(next(scratch.glob("*.whl"))) as wheel:
        wheel.extractall(scratch / "wheel", [name for name in wheel.namelist() if "/.mim/configs/" in name])
    theirs = job(python, "mmengine_dicts.py", scratch / "wheel")
    loaded = {path: text for path, text in theirs["configs"].items() if text}
    start, ours = time.perf_counter(), {}
    for path in loaded:
        try:
            ours[path] = to_dict(load_config(path))
        except ConfigError as error:
            ours[path] = str(error)
    seconds = time.perf_counter() - start
    unequal = [path for path in loaded if canonical(ours[path]) != loaded[path]]
    print(
        f"mmpretrain: {len(theirs['configs'])} files, mmengine loads {len(loaded)}, {len(loaded) - len(unequal)} equal"
    )
    print(f"  {seconds:.1f} s here, {theirs['seconds']:.1f} s in mmengine")
    return unequal + unconvertible([path for path in loaded if path not in unequal], scratch)


def merged(path):
    """What MindFormers' documentation describes: each parent in turn, then the file."""
    own = OmegaConf.to_container(OmegaConf.create(path.read_text(encoding="utf-8") or "{}"))
    parents, result = own.pop("base_config", []), {}
    for layer in [
        *(merged(path.parent / parent) for parent in ([parents] if isinstance(parents, str) else parents)),
        own,
    ]:
        result = overlaid(result, layer)
    return result


def overlaid(base, child):
    if not (isinstance(base, dict) and isinstance(child, dict)):
        return child
    return base | {key: overlaid(base.get(key), value) for key, value in child.items()}


def mindformers(folder, scratch):
    paths = sorted(folder.rglob("*.yaml"))
    unequal = [path for path in paths if json.dumps(to_dict(load_config(path))) != json.dumps(merged(path))]
    children = sum("base_config" in (yaml.safe_load(path.read_bytes()) or {}) for path in paths)
    print(f"MindFormers: {len(paths)} files, {children} with base_config, {len(paths) - len(unequal)} equal")
    return unequal + unconvertible(paths, scratch)


def unconvertible(paths, scratch):
    failed = []
    for path in paths:
        config = load_config(path)
        (scratch / "converted.py").write_text(show(config, format="py"), encoding="utf-8")
        if canonical(to_dict(load_config(scratch / "converted.py"))) != canonical(to_dict(config)):
            failed.append(path)
    print(f"  {len(paths) - len(failed)} load equal again after `neko show --format py`")
    return failed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        failures = mmpretrain(Path(name)) + [
            path for folder in sys.argv[1:] for path in mindformers(Path(folder), Path(name))
        ]
    sys.exit("\n".join(map(str, failures)) or None)
