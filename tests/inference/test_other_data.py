from pathlib import Path

import numpy as np
import pytest

from neko_cfg.data import Split, TextSource
from neko_cfg.train import evaluate, load_run, resume, train

RECIPES = Path(__file__).parents[2] / "cfgs/py/train/recipes"
QUICK = ["train.compile=False", "train.train_steps=2"]


def test_a_network_keeps_its_sizes_when_an_override_names_other_data(work):
    rows = [f"w{number} w{number},{'abc'[number % 3]}" for number in range(40)]
    work.write("a.csv", "\n".join(["text,label", *rows[:30]]))
    run = train(RECIPES / "text_classification.py", ["data=a.csv", *QUICK])
    work.write("more.csv", "\n".join(["text,label", *rows]))
    assert evaluate(run.folder.path, ["data=more.csv"])["loss"] == pytest.approx(run.latest["eval/loss"])
    held_out = Split(TextSource(work.write("b.csv", "text,label\nw1,a\nw2,a\nw3,a\nw4,a\nw5,a")), train=False)
    (answer,) = load_run(run.folder.path)(held_out[0]["text"])
    assert evaluate(run.folder.path, ["data=b.csv"])["loss"] == pytest.approx(-np.log(answer.probabilities["a"]))
    assert resume(run.folder.path, ["data=more.csv", "train.train_steps=3"]).step == 3
