"""Whole-process time to train on Fashion-MNIST (batch 64, Adam) and evaluate at the end.

python benchmarks/training.py [FOLDER_OF_GZIPPED_FILES] [mlp lenet resnet20 eager shared inside]

By default the files are those of Debian's package dataset-fashion-mnist.
"""

import gzip
import json
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from common import AVX2, job, neko_train, stock_environments, table, torch_python

# Each network's epochs, and how many of the 60,000 and 10,000 images it gets.
JOBS = {"mlp": (5, 60_000, 10_000), "lenet": (3, 60_000, 10_000), "resnet20": (1, 3_200, 500)}
PARTS = [*JOBS, "eager", "shared", "inside"]
DEBIAN_FOLDER = "/usr/share/datasets/fashion-mnist"


def unpack(source, folder, counts):
    """Every system reads the same unpacked files, since MindSpore's reader takes no others."""
    folder.mkdir()
    for path in Path(source).glob("*-ubyte.gz"):
        data, count = gzip.decompress(path.read_bytes()), counts[path.name.startswith("t10k")]
        header, size = (16, 784) if "images" in path.name else (8, 1)
        (folder / path.stem).write_bytes(data[:4] + count.to_bytes(4) + data[8 : header + count * size])
    return folder


def neko(name, epochs, folder):
    with tempfile.TemporaryDirectory() as scratch:
        overrides = [f"network={name}", f"train.train_epochs={epochs}", f"data_root={folder}", "exp_dir=run"]
        seconds, _ = neko_train("neko_config.py", *overrides, cwd=scratch)
        return {
            "process": seconds,
            "accuracy": json.loads(Path(scratch, "run/run.json").read_text())["result"]["eval/acc"],
        }


def stock(mode, name, epochs, folder, environment):
    return job(sys.executable, "stock_mindspore.py", mode, name, epochs, folder, env=environment, cwd=folder)


def compare(title, systems, rounds=1):
    """Systems take turns, so that a slow spell of the machine falls on all of them."""
    results = [{name: measure() for name, measure in systems.items()} for _ in range(rounds)]
    best = {name: min((each[name] for each in results), key=lambda result: result["process"]) for name in systems}
    ours = best["neko-train"]
    rows = [[name, r["process"], f"{r['accuracy']:.1%}", r["process"] / ours["process"]] for name, r in best.items()]
    table(f"{title}, best of {rounds}", ["system", "seconds", "accuracy", "time over neko-train's"], rows)
    return [result["accuracy"] for result in best.values()]


def crowded(measure):
    """Seconds alone, for the slower of two at once, and on one core."""
    alone, cpus = measure(), os.sched_getaffinity(0)
    with ThreadPoolExecutor(2) as pool:
        pair = [pool.submit(measure) for _ in range(2)]
    os.sched_setaffinity(0, [min(cpus)])
    confined = measure()
    os.sched_setaffinity(0, cpus)
    return alone["process"], max(one.result()["process"] for one in pair), confined["process"]


def main(source, wanted, scratch):
    folders = {name: unpack(source, scratch / name, counts) for name, (_, *counts) in JOBS.items()}
    for name in (name for name in JOBS if name in wanted):
        arguments, torch = (name, JOBS[name][0], folders[name]), torch_python()
        systems = {
            "neko-train": lambda a=arguments: neko(*a),
            **{label: partial(stock, "graph", *arguments, one) for label, one in stock_environments().items()},
            "PyTorch eager": lambda a=arguments, python=torch: job(python, "pytorch_eager.py", *a),
        }
        accuracies = compare(
            f"{name}, {arguments[1]} epochs of {JOBS[name][1]:,} images", systems, 1 if name == "lenet" else 3
        )
        # After ResNet-20's few steps, the score depends much on the order of the batches.
        spread = max(accuracies) - min(accuracies)
        assert min(accuracies) > 0.4 if name == "resnet20" else spread < 0.02, "the accuracies differ"
    one_epoch = ("lenet", 1, folders["lenet"])
    if "eager" in wanted:
        systems = {"neko-train": lambda: neko(*one_epoch), "eager loop, AVX2": lambda: stock("eager", *one_epoch, AVX2)}
        compare("lenet, 1 epoch, against GeneratorDataset with TrainOneStepCell", systems)
    if "shared" in wanted:
        rows = [
            [f"{arguments[0]}, epochs: {arguments[1]}", label, *crowded(partial(system, *arguments))]
            for arguments in [("mlp", 5, folders["mlp"]), one_epoch]
            for label, system in {"neko-train": neko, "stock, AVX2": partial(stock, "graph", environment=AVX2)}.items()
        ]
        table("Seconds where cores are short", ["job", "system", "alone", "two at once", "on one core"], rows)
    if "inside" in wanted:
        found = job(sys.executable, "inside_the_trainer.py", folders["lenet"], cwd=scratch)
        print(f"\nThe loop adds {found['overhead']:.1%} to LeNet's compiled step.")
        print(f"Memory: {found['early']:.1f} MB at step 2,000 and {found['late']:.1f} MB at step 20,000.")


if __name__ == "__main__":
    source = next((one for one in sys.argv[1:] if one not in PARTS), DEBIAN_FOLDER)
    if not any(Path(source).glob("*-ubyte.gz")):
        sys.exit(f"{source} has no Fashion-MNIST files. Install dataset-fashion-mnist, or name a folder that has them.")
    with tempfile.TemporaryDirectory() as directory:
        main(source, [one for one in sys.argv[1:] if one in PARTS] or PARTS, Path(directory))
