"""Whole-process seconds of each command, on a small and on a large made-up input.

python benchmarks/commands.py [image_folder segmentation table text_classification language_model script]
"""

import csv
import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import HERE, REPOSITORY, run, table
from PIL import Image

NEKO = sys.executable, "-m", "neko_cfg"
WORDS = np.array([f"w{number}" for number in range(20_000)])


def _picture(generator, path, mode="RGB", values=256):
    path.parent.mkdir(parents=True, exist_ok=True)
    coarse = Image.fromarray(generator.integers(0, values, (6, 8, 3) if mode == "RGB" else (6, 8), np.uint8))
    coarse.resize((160, 120), Image.Resampling.NEAREST).save(path)


def _sentences(generator, count):
    return (" ".join(WORDS[generator.zipf(1.3, generator.integers(5, 80)) % len(WORDS)]) for _ in range(count))


def _csv(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


# Each writes its data, and gives the config, its overrides, and what `neko predict` is asked for.


def image_folder(folder, count, generator):
    for number in range(count):
        _picture(generator, folder / f"photos/{number % 10}/{number}.jpg")
    return "classify/image_folder.py", ["data_root=photos"], ["photos/0"]


def segmentation(folder, count, generator):
    for number in range(count):
        _picture(generator, folder / f"photos/{number}.jpg")
        _picture(generator, folder / f"masks/{number}.png", "L", 4)
    return "recipes/segmentation.py", ["images=photos", "masks=masks", "num_classes=4"], ["photos", "-o", "predicted"]


def table_of_numbers(folder, count, generator):
    rows = (
        [*row.round(3), WORDS[abs(int(row[0] * 4))], "ab"[int(row[1] > 0)]]
        for row in generator.normal(size=(count, 12))
    )
    _csv(folder / "rows.csv", [*"abcdefghijkl", "town", "kind"], rows)
    return "recipes/table.py", ["data=rows.csv", "target=kind"], ["rows.csv", "-o", "predicted.csv"]


def text_classification(folder, count, generator):
    _csv(
        folder / "texts.csv", ["text", "label"], ((text, "ab"[len(text) % 2]) for text in _sentences(generator, count))
    )
    return "recipes/text_classification.py", ["data=texts.csv"], ["texts.csv", "-o", "predicted.csv"]


def language_model(folder, count, generator):
    (folder / "book.txt").write_text("\n".join(_sentences(generator, count)))
    return "recipes/language_model.py", ["data=book.txt"], ["--text", "w1 w2"]


RECIPES = {
    "image_folder": (image_folder, "photos", 200, 20_000),
    "segmentation": (segmentation, "pairs", 40, 2_000),
    "table": (table_of_numbers, "rows", 1_000, 500_000),
    "text_classification": (text_classification, "texts", 500, 50_000),
    "language_model": (language_model, "lines", 300, 15_000),
}


def recipe_row(name, count, folder):
    write, unit, *_ = RECIPES[name]
    config, overrides, inputs = write(folder, count, np.random.default_rng(0))
    overrides += ["train.train_steps=1", "exp_dir=run", "+hooks.clock._target_=first_step.Clock"]
    options = dict(cwd=folder, env={"PYTHONPATH": f"{HERE / 'jobs'}:{REPOSITORY}"})
    start = time.time()
    _, output = run(*NEKO, "train", REPOSITORY / "cfgs/py/train" / config, *overrides, **options)
    first_step = float(re.search(r"first step at ([\d.]+)", output)[1]) - start
    commands = [["eval", "run"], ["predict", "run", *inputs], ["export", "run"]]
    return [f"{name}, {count:,} {unit}", first_step, *(run(*NEKO, *one, **options)[0] for one in commands)]


def script_row(count, folder):
    script, values = (sys.executable, HERE / "jobs/quadratic.py"), f"x={','.join(map(str, range(count)))}"
    commands = [
        [*script, "+exp_dir=serial", "--sweep", values],
        [*script, "+exp_dir=parallel", "--sweep", values, "--jobs", 2],
        [*script, "+exp_dir=search", "--search", "x=uniform(0,9)", "--trials", count, "--minimize", "loss"],
        [*NEKO, "compare", "serial-sweep"],
        [*NEKO, "compare", "serial-sweep", "--plot", "curves.png"],
    ]
    return [count, *(run(*command, cwd=folder)[0] for command in commands)]


def in_scratch(measure, *arguments):
    with tempfile.TemporaryDirectory() as directory:
        return measure(*arguments, Path(directory))


if __name__ == "__main__":
    wanted = sys.argv[1:] or [*RECIPES, "script"]
    rows = (in_scratch(recipe_row, name, count) for name in RECIPES if name in wanted for count in RECIPES[name][2:])
    table("Recipes", ["input", "to the first step's end", "eval", "predict", "export"], rows)
    rows = [in_scratch(script_row, count) for count in (3, 100) if "script" in wanted]
    table("A script", ["runs", "--sweep", "--jobs 2", "--search", "compare", "compare --plot"], rows)
