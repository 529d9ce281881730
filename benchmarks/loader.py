"""Samples a second over three epochs, against MindSpore's pipeline and PyTorch's DataLoader with a worker for each CPU.

python benchmarks/loader.py [--rounds 3] [--pytorch PYTHON] [WORD]    # only the jobs whose names have the word
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import job, peers_python, table
from PIL import Image

CPUS = os.cpu_count()  # MindSpore takes no more workers than that
# The size of the files (or None for arrays), their number, the side of the result, and whether the user has a step.
JOBS = {
    "CIFAR-shaped arrays: crop, flip, normalise": (None, 50_000, 32, False),
    "JPEG, 96x96 to 64: resize, crop, flip, normalise": ((96, 96), 13_000, 64, False),
    "JPEG, 96x96 to 64, with a Python step": ((96, 96), 13_000, 64, True),
    "JPEG, 128x96 to 64": ((128, 96), 13_000, 64, False),
    "JPEG, 500x375 to 224": ((500, 375), 1024, 224, False),
    "JPEG, 1600x1200 to 224": ((1600, 1200), 256, 224, False),
}


def written(scratch, size, count):
    root, generator = scratch / ("arrays" if size is None else f"{size[0]}x{size[1]}"), np.random.default_rng(0)
    if root.exists():
        return root
    root.mkdir()
    for number in range(5) if size is None else ():
        generator.integers(0, 10, (count // 5, 3073), np.uint8).tofile(root / f"data_batch_{number + 1}.bin")
    for number in range(count) if size else ():
        (root / str(number % 2)).mkdir(exist_ok=True)
        coarse = Image.fromarray(generator.integers(0, 256, (size[1] // 12, size[0] // 12, 3), np.uint8))
        coarse.resize(size, Image.Resampling.BICUBIC).save(root / str(number % 2) / f"{number}.jpg", quality=85)
    return root


def row(name, scratch, rounds, pytorch):
    size, count, side, has_step = JOBS[name]
    root = written(scratch, size, count)
    entrants = {"neko": sys.executable, "mindspore": sys.executable, "pytorch": pytorch}
    best = {}
    for library, python in [*entrants.items()] * rounds:
        result = job(python, "load_images.py", library, root, side, int(has_step), CPUS)
        assert result["samples"] == 3 * count
        best[library] = max(best.get(library, 0), result["speed"])
    return [name, *best.values(), best["neko"] / best["mindspore"], best["neko"] / best["pytorch"]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("word", nargs="?", default="")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--pytorch", help="an interpreter that has PyTorch and Pillow")
    options = parser.parse_args()
    pytorch = options.pytorch or peers_python("torch==2.13.0", "numpy", "pillow")
    header = ["job", "neko-cfg", "MindSpore", "PyTorch", "ratio to MindSpore", "ratio to PyTorch"]
    with tempfile.TemporaryDirectory() as folder:
        rows = [row(name, Path(folder), options.rounds, pytorch) for name in JOBS if options.word in name]
    table(f"Samples a second over three epochs, best of {options.rounds}.", header, rows)
