"""What is held out is not trained on."""

import shutil
import textwrap
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from neko_cfg import data as D
from neko_cfg.config.errors import ConfigError
from neko_cfg.data.overlap import leave_out_trained, trained_on
from neko_cfg.data.roster import OtherSide, Roster
from neko_cfg.runs.inputs import Inputs
from neko_cfg.train import evaluate, train


def photos(folder, numbers, name="{}.png"):
    for number in numbers:
        (path := Path(folder, "ab"[number % 2], name.format(number))).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (2, 2), (0, 0, number)).save(path)
    return D.ImageFolderSource(folder)


def shown(source):
    return [D.PILImage.create(source[index]["image"]).getpixel((0, 0))[2] for index in range(len(source))]


def test_a_run_whose_splits_overlap_is_refused(work):
    photos("all", range(30))
    recipe = work.repository / "cfgs/py/train/classify/image_folder.py"
    with pytest.raises(ConfigError, match="holds out are trained on"):
        train(recipe, ["data_root=all", "evaluator.dataset.source.data_source1.seed=3"])


@pytest.mark.parametrize("options", [dict(seed=1), dict(valid_fraction=0.3), dict(folds=4), dict(order=True)])
@pytest.mark.parametrize("make", [lambda: D.ArraySource(input=np.arange(40)), lambda: range(40)])
def test_splits_with_different_options_are_refused(make, options):
    assert not trained_on(D.Split(make(), False, **options), [D.Split(make(), True, **options)]).any()
    with pytest.raises(D.DataError, match="the same valid_fraction"):
        trained_on(D.IndexSource(D.Split(make(), False, **options)), [D.Split(make(), True)])


def test_nested_splits_other_data_and_scoring_the_training_part_are_accepted():
    rows, others = (D.ArraySource(input=np.arange(40) + start) for start in (0, 100))
    training = D.Split(rest := D.Split(rows, True, seed=5), True)
    for scored in (D.Split(rest, False), D.Split(rows, False, seed=5), D.Split(others, False), training):
        assert not trained_on(scored, [training]).any()


def test_shared_samples_are_found_unless_they_train_without_labels(work):
    training, held = photos("fit", range(10)), photos("held", range(9, 13), "other {}.png")
    assert np.array(shown(held))[trained_on(held, [training])].tolist() == [9]
    assert trained_on(D.Split(training, False), [training]).tolist() == [True, True]
    assert not trained_on(held, [D.UnlabelledSource("fit")]).any()


def test_a_part_that_has_lost_samples_is_still_held_out(work):
    whole = photos("all", range(30))
    held = D.BaseDataset(D.Split(whole, False))
    first, *others = shown(held.source)
    leave_out_trained(held, [photos("extra", [first])], [])
    assert shown(held.source) == others
    assert not held.sources["source"].admits(np.zeros(30, bool)).any()


def test_loaded_weights_are_not_scored_on_edited_copies_of_their_training_files(work):
    training = D.Split(photos("small", range(30)), True)
    whole = photos("large", range(60))
    for index, number in enumerate(shown(whole)):
        Image.new("RGB", (4, 4), (0, 0, number)).save(whole.name(index))
    held = D.BaseDataset(D.Split(D.ImageFolderSource("large"), False))
    before = set(shown(held.source))
    leave_out_trained(held, [], [Roster.of(training)])
    assert set(shown(held.source)) == before - set(shown(training)) != before


@pytest.mark.parametrize("options", [{}, dict(folds=3, fold=1)])
def test_copies_of_a_file_stay_on_one_side(work, options):
    photos("all", range(30))
    source = photos("all", range(20), "{} (1).png")
    trained, held = (shown(D.Split(source, side, **options)) for side in (True, False))
    assert held and not set(trained) & set(held) and len(trained + held) == 50
    with Inputs(restores=True).building():  # a run of format 1
        assert D.Split(source, False).indices.tolist() == old_split(source)


def old_split(source):
    return D.Split(D.ArraySource(source.classes, label=source.labels), False).indices.tolist()


def test_large_files_that_differ_in_one_pixel_are_not_copies(work):
    Path("all/a").mkdir(parents=True)
    for number in range(10):
        (picture := Image.new("L", (300, 300))).putpixel((number, 75), 255)
        picture.save(f"all/a/{number}.bmp")
    source = D.ImageFolderSource("all")
    assert (len(set(source.digests())), len(set(source.copies()))) == (1, 10)


def test_files_keep_their_sides_when_they_are_converted(work):
    before = [D.BaseDataset(D.Split(photos("all", range(30)), side)) for side in (True, False)]
    expected, rosters = [set(shown(one.source)) for one in before], [one.rosters() for one in before]
    shutil.rmtree("all")
    for side, roster, numbers in zip((True, False), rosters, (expected[0] | {30}, expected[1]), strict=True):
        (now := D.BaseDataset(D.Split(photos("all", range(31), "{}.bmp"), side))).use_rosters(roster, OtherSide())
        assert set(shown(now.source)) == numbers


def test_a_run_is_not_scored_on_what_its_loaded_weights_were_trained_on(work):
    recipe = work.repository / "cfgs/py/train/classify/image_folder.py"
    short = ["data_root=all", "image_size=8", "train.train_steps=1", "train.compile=False"]
    before = shown(D.Split(photos("all", range(30)), True))
    train(recipe, [*short, "exp_dir=first"])
    held = shown(D.Split(photos("all", range(60)), False))
    assert set(held) & set(before)
    child = f"""
        from neko_cfg import replace
        from neko_cfg.models import SmallConvNet, load_weights

        def make_cfg():
            network = replace(load_weights(SmallConvNet(num_classes=2, in_channels=3), "first"))
            return dict(_base_=[{str(recipe)!r}], model=dict(wrapper=dict(model=network)))
    """
    trainer = train(work.write("child.py", textwrap.dedent(child)), [*short, "exp_dir=second"])
    (loader,) = trainer.data.evaluation.values()
    assert set(shown(loader.dataset.source)) == set(held) - set(before)
    assert evaluate("second").samples == len(set(held) - set(before))


def test_a_copied_folder_is_refused_but_made_up_samples_that_recur_are_scored(work):
    training = photos("fit", range(4))
    with pytest.raises(D.DataError, match="trained on every sample"):
        leave_out_trained(D.BaseDataset(photos("copied", range(3))), [training], [])
    photos("twice", range(2), "again {}.png")
    recurring = D.BaseDataset(photos("twice", range(2)))
    (note,) = leave_out_trained(recurring, [training], [])
    assert (len(recurring), "score too well" in note) == (4, True)
