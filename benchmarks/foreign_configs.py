"""Configs that others wrote, each against its own engine: mmengine, Hydra, and MindFormers' way of merging.

python benchmarks/foreign_configs.py [--published] [--mindformers FOLDER] [--mmengine FOLDER] [--hydra PRIMARY.yaml]

`--published`, the default, takes the configs in the wheels of MMPreTrain, SchNetPack and Anemoi.
"""

import argparse
import json
import os
import sys
import tempfile
import time
import zipfile
from pathlib import Path

from common import CONFIG_PEERS, job, peers_python, run
from jobs.hydra_dicts import resolved
from jobs.mmengine_dicts import canonical
from omegaconf import OmegaConf

from neko_cfg import ConfigError, load_config, show, to_dict

HYDRA_PLUGINS = ["hydra-colorlog==1.2.0", "hydra-optuna-sweeper==1.2.0"]  # projects name their groups
HYDRA_WHEELS = {
    "schnetpack==2.1.1": "schnetpack/configs/train.yaml",
    "anemoi-training==0.17.1": "anemoi/training/config/config.yaml",
}


def unpacked(requirement, python, scratch):
    folder = scratch / requirement.partition("=")[0]
    run(python, "-m", "pip", "download", "--no-deps", "--dest", folder, requirement)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder)
    return folder


def against_mmengine(folder, python, scratch):
    theirs = job(python, "mmengine_dicts.py", folder)
    loaded = {path: text for path, text in theirs["configs"].items() if text}
    start, ours = time.perf_counter(), {}
    for path in loaded:
        try:
            ours[path] = to_dict(load_config(path))
        except ConfigError as error:
            ours[path] = str(error)
    seconds = time.perf_counter() - start
    equal = [path for path in loaded if canonical(ours[path]) == loaded[path]]
    print(f"{folder}: {len(theirs['configs'])} files, mmengine loads {len(loaded)}, {len(equal)} equal")
    print(f"  {seconds:.1f} s here, {theirs['seconds']:.1f} s in mmengine")
    return [*(loaded.keys() - equal), *unconvertible(equal, scratch)]


def against_hydra(primary, python):
    others = sorted(path.name for path in primary.parent.glob("*.yaml") if path != primary)
    cases = job(python, "hydra_dicts.py", primary.parent, primary.name, *others)["cases"]
    failures, seconds, accepted = [], 0, 0
    for case in cases:
        try:
            start = time.perf_counter()
            config = load_config(primary.parent / case["primary"], case["overrides"])
            seconds += (time.perf_counter() - start) * (case["values"] is not None)
            ours = json.loads(json.dumps(resolved(config)))
        except ConfigError:
            ours = None
        if case["values"] is None:
            accepted += ours is not None
        elif json.dumps(ours) != json.dumps(case["values"]):  # in the same order, too
            failures.append(f"{primary.parent / case['primary']} {' '.join(case['overrides'])}")
    count, theirs = sum(case["values"] is not None for case in cases), sum(case["seconds"] for case in cases)
    print(f"{primary}: {len(cases)} cases, Hydra composes {count}, {count - len(failures)} equal")
    print(f"  of those that Hydra refuses, {accepted} load here")
    print(f"  {1000 * seconds / count:.1f} ms each here, {1000 * theirs / count:.0f} ms in Hydra")
    return failures


def as_mindformers(path):
    """What `MindFormerConfig` does: a later parent's sections replace an earlier one's, and the file merges deeply."""
    own = OmegaConf.to_container(OmegaConf.create(path.read_text(encoding="utf-8") or "{}"))
    parents, sections = own.pop("base_config", []), {}
    for parent in [parents] if isinstance(parents, str) else parents:
        sections |= as_mindformers(path.parent / parent)
    return overlaid(sections, own)


def overlaid(base, child):
    if not (isinstance(base, dict) and isinstance(child, dict)):
        return child
    return base | {key: overlaid(base.get(key), value) for key, value in child.items()}


def against_mindformers(folder, scratch):
    paths = sorted(folder.rglob("*.yaml"))
    unequal = [path for path in paths if canonical(to_dict(load_config(path))) != canonical(as_mindformers(path))]
    children = sum("base_config" in OmegaConf.load(path) for path in paths)
    print(f"{folder}: {len(paths)} files, {children} with base_config, {len(paths) - len(unequal)} equal")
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


def main(scratch):
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--published", action="store_true", default=len(sys.argv) == 1)
    for name in ("mindformers", "mmengine", "hydra"):
        parser.add_argument(f"--{name}", type=Path, action="append", default=[])
    given = parser.parse_args()
    os.environ.setdefault("PROJECT_ROOT", str(scratch))  # lightning-hydra-template's paths start there
    # The plug-ins get an environment of their own, since they would slow Hydra in the other benchmarks.
    python, hydra_python = peers_python(*CONFIG_PEERS), peers_python(*HYDRA_PLUGINS, *CONFIG_PEERS)
    if given.published:
        given.mmengine.append(unpacked("mmpretrain==1.2.0", python, scratch) / "mmpretrain/.mim/configs")
        given.hydra += [unpacked(wheel, python, scratch) / primary for wheel, primary in HYDRA_WHEELS.items()]
    return [
        *(path for folder in given.mindformers for path in against_mindformers(folder, scratch)),
        *(path for folder in given.mmengine for path in against_mmengine(folder, python, scratch)),
        *(case for primary in given.hydra for case in against_hydra(primary, hydra_python)),
    ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        sys.exit("\n".join(map(str, main(Path(name)))) or None)
