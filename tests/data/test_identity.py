import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.model_selection import TimeSeriesSplit

from neko_cfg import ConfigError
from neko_cfg import data as D
from neko_cfg.data.roster import OtherSide
from neko_cfg.train import evaluate, resume, train

CONFIG = """
from functools import partial
from mindspore import nn
from neko_cfg.data import *
from neko_cfg.data.handler import *
from neko_cfg.evaluate import *

def noted(file, image):
    with open(file, "a") as stream:
        print(*(image[:, 2, 0, 0] * 255).round().astype(int), file=stream)
    return 0, 1

class Scored(Metric):
    def totals(self, prediction, image):
        return noted("scored.txt", image)

def remember(batch):
    noted("trained.txt", batch["image"])
    return batch

def make_cfg():
    steps = [LoadImageHandler(), ToTensor(), IntToFloatTensor()]
    return dict(
        exp_dir="run",
        model=dict(wrapper=nn.SequentialCell(nn.Flatten(), nn.Dense(12, 2))),
        data_train=BaseDataset({}, steps, remember),
        train=dict(train_epochs=1, optimizer=partial(nn.SGD), loss=nn.CrossEntropyLoss(), compile=False, workers=0),
        evaluator=Evaluator(BaseDataset({}, steps), Scored(), key_map=["pred.pred -> 0", "inputs.image -> 1"]),
    )
"""


def photo(path, number):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (2, 2), (0, 0, number)).save(path)


def taken(file):
    numbers = set(map(int, Path(file).read_text().split()))
    os.remove(file)
    return numbers


def test_a_run_keeps_its_split_when_files_are_added_removed_and_renumbered(work, capfd):
    for number in range(30):
        photo(f"all/{'ab'[number % 2]}/{number:02}.png", number)
    parts = (f"Split(ImageFolderSource('all'), train={side})" for side in (True, False))
    train(work.write("c.py", CONFIG.format(*parts)))
    trained, held = taken("trained.txt"), taken("scored.txt")
    for number in range(30):  # each takes the name of another
        os.rename(f"all/{'ab'[number % 2]}/{number:02}.png", f"{number}.png")
    for number in set(range(30)) - {min(trained), min(held)}:
        os.rename(f"{number}.png", f"all/{'ab'[number % 2]}/{(number + 2) % 30:02}.png")
    photo("all/a/new.png", 200)
    photo("all/a/copy.png", max(held))
    evaluate("run")
    assert taken("scored.txt") == held - {min(held)}
    resume("run", ["train.train_epochs=2"])
    assert taken("trained.txt") == trained - {min(trained)} | {200}
    assert "1 added (a/new.png)" in capfd.readouterr().out
    os.rename(f"{min(held)}.png", "all/a/back.png")
    resume("run", ["train.train_epochs=3"])
    assert (taken("trained.txt") & held, taken("scored.txt")) == (set(), held)


def two_folders(work, *more):
    for number in range(12):
        photo(f"{'fit' if number < 8 else 'held'}/{'ab'[number % 2]}/{number}.png", number)
    for path, number in more:
        photo(path, number)
    train(work.write("c.py", CONFIG.format("ImageFolderSource('fit')", "ImageFolderSource('held')")))
    return taken("trained.txt"), taken("scored.txt")


def test_a_file_that_changes_folders_serves_neither_side(work):
    two_folders(work)
    shutil.copy("fit/a/0.png", "held/a")
    shutil.move("held/a/8.png", "fit/a")
    photo("held/a/new.png", 99)
    for folder in ("fit", "held"):
        photo(f"{folder}/a/both.png", 77)
    resume("run", ["train.train_epochs=2"])
    assert (taken("trained.txt"), taken("scored.txt")) == ({*range(8), 77}, {9, 10, 11, 99})
    evaluate("run")
    assert taken("scored.txt") == {9, 10, 11, 99}


def test_a_file_that_both_folders_have_is_not_scored(work, capfd):
    assert two_folders(work, ("held/a/copy.png", 2)) == (set(range(8)), {8, 9, 10, 11})
    assert "1 of its 5 samples are not scored" in capfd.readouterr().out
    for number in (4, 50):
        photo(f"other/a/{number}.png", number)
    for overrides, expected in [([], {8, 9, 10, 11}), (["evaluator.dataset.source.root=other"], {50})]:
        evaluate("run", overrides)
        assert taken("scored.txt") == expected
    train("c.py", ["exp_dir=whole", "+evaluator.dataset.allow_overlap=True"])
    assert taken("scored.txt") == {2, 8, 9, 10, 11}


def test_a_copy_of_the_training_folder_is_refused_and_the_folder_itself_is_scored(work):
    two_folders(work)
    shutil.copytree("fit", "copy")
    with pytest.raises(ConfigError, match=r"trained on every sample[^$]*allow_overlap"):
        train("c.py", ["exp_dir=again", "evaluator.dataset.source.root=copy"])
    train("c.py", ["exp_dir=again", "evaluator.dataset.source.root=fit"])
    assert taken("scored.txt") == set(range(8))


def test_a_training_file_that_is_moved_renamed_and_edited_is_not_scored(work, capfd):
    two_folders(work)
    photo("held/a/new.png", 99)
    evaluate("run")
    assert taken("scored.txt") == {8, 9, 10, 11, 99}
    os.remove("held/a/new.png"), os.remove("fit/a/0.png")
    photo("held/a/retouched.png", 100)
    for action in (lambda: evaluate("run"), lambda: resume("run", ["train.train_epochs=2"]), lambda: evaluate("run")):
        action()
        assert taken("scored.txt") == {8, 9, 10, 11}
    assert "training files are missing (a/retouched.png)" in capfd.readouterr().err
    evaluate("run", ["+evaluator.dataset.allow_overlap=True"])
    assert 100 in taken("scored.txt")


def test_a_split_folder_whose_files_are_all_renamed_and_edited_is_refused(work):
    def fill(start):
        for number in range(start, start + 10):
            photo(f"all/{'ab'[number % 2]}/{number}.png", number)

    fill(0)
    train(work.write("c.py", CONFIG.format(*(f"Split(ImageFolderSource('all'), {side})" for side in (True, False)))))
    shutil.rmtree("all"), fill(100), taken("scored.txt")
    with pytest.raises(ConfigError, match="may have trained on any"):
        evaluate("run")
    os.rename("all", "other")
    assert evaluate("run", ["evaluator.dataset.source.data.root=other"]).samples == 2


def rows(values, **options):
    values = np.array(values)
    return D.BaseDataset(D.Split(D.ArraySource(input=values, group=values // 10), **options))


def members(dataset):
    return set(dataset.source.column("input").tolist())


@given(st.permutations(range(60)), st.sampled_from([{}, dict(groups="group"), dict(order="input"), dict(folds=3)]))
def test_rows_keep_their_sides_after_any_edit(edited, options):
    before, now = [[rows(data, train=side, **options) for side in (True, False)] for data in (range(50), edited[:58])]
    for old, new in zip(before, now, strict=True):
        new.use_rosters(old.rosters(), OtherSide())
    held = members(before[1]) & set(edited[:58])
    assert (members(now[1]), members(now[0]) & held) == (held, set())
    assert members(now[0]) >= members(before[0]) & set(edited[:58])
    if "order" in options:
        assert max(members(now[0])) < min(held)


def test_a_split_of_nameless_samples_is_refused_once_their_number_changes():
    def dataset(count):
        return D.BaseDataset(D.Split(range(count)))

    with pytest.raises(D.DataError, match="sample_names"):
        dataset(11).use_rosters(dataset(10).rosters(), OtherSide())


def test_folds_hold_each_sample_out_once_with_its_group_and_classes_in_proportion():
    numbers = np.arange(60)
    source = D.ArraySource("ab", input=numbers, label=numbers // 40)
    held = [D.Split(source, False, folds=5, fold=fold, groups=lambda row: row["input"] // 2) for fold in range(5)]
    assert sorted(np.concatenate([part.indices for part in held])) == list(numbers)
    assert all(set(part.indices ^ 1) == set(part.indices) for part in held)
    assert [np.bincount(part.labels).tolist() for part in held] == [[8, 4]] * 5


def test_folds_in_time_equal_scikit_learn():
    days = np.random.default_rng(0).permutation(23)
    source = D.ArraySource(input=days, date=(np.datetime64("2024-02-20") + days).astype(str))
    for fold, expected in enumerate(TimeSeriesSplit(4).split(days)):
        parts = [D.Split(source, side, folds=4, fold=fold, order="date") for side in (True, False)]
        assert [sorted(days[part.indices]) for part in parts] == [list(part) for part in expected]


@pytest.mark.parametrize(
    "options, message",
    [
        (dict(fold=1), "no fold 1"),
        (dict(groups="inptu"), "'input'"),
        (dict(groups=[1, 1, 1]), "one part empty"),
        (dict(groups=[1, None, 2]), "no value for sample 1"),
        (dict(order=["03/04/2020"] * 3), "2024-03-31"),
    ],
)
def test_split_mistakes(options, message):
    with pytest.raises(D.DataError, match=message):
        D.Split(D.ArraySource(input=np.arange(3)), **options)


class Centred(D.Fitted, D.Transform):
    def fit(self, training):
        self.mean = float(np.mean([sample["input"] for sample in training]))

    def encodes(self, sample: dict):
        return sample | {"input": sample["input"] - self.mean}

    def state_dict(self):
        return {"mean": self.mean}

    def load_state_dict(self, state):
        self.mean = state["mean"]


def test_a_step_is_fitted_to_the_training_part_as_it_arrives():
    source = D.ArraySource(input=np.array([1.0, 2, 3, 100]))
    doubled = [lambda sample: {"input": 2 * sample["input"]}, Centred()]
    held = D.BaseDataset(D.Split(source, False, 0.25, order=True), doubled)
    assert (held[0]["input"], held.fitted_state()) == (196, {"Centred": {"mean": 4}})
    new = D.BaseDataset(source, Centred())
    new.use_fitted(held.fitted_state())
    assert new[0]["input"] == -3
