"""What the built-in hooks decide and draw, with a stand-in for the trainer."""

from types import SimpleNamespace

import numpy as np
import pytest

from neko_cfg import ConfigError
from neko_cfg.train import Hook
from neko_cfg.train.hooks.base import PRIORITIES, Hooks
from neko_cfg.train.hooks.pictures import Preview, sheet
from neko_cfg.train.hooks.records import Records, position


def test_a_sheet_has_each_picture_upright_in_its_cell_with_its_colours():
    images = np.random.default_rng(0).integers(256, size=(5, 3, 32, 16))
    wanted = np.full((2 * 66, 3 * 34, 3), 128)
    for index, image in enumerate(images):
        top, left = index // 3 * 66 + 1, index % 3 * 34 + 1
        wanted[top : top + 64, left : left + 32] = image.transpose(1, 2, 0).repeat(2, 0).repeat(2, 1)
    np.testing.assert_array_equal(sheet(images, (0, 255)), wanted)


def test_a_sheet_takes_grey_pictures_without_a_channel_axis_and_clips_to_its_range():
    pixels = np.asarray(sheet(np.array([[[-5, -1, 0, 5]]]), (-1, 4)))
    assert pixels[8, 8::16].tolist() == [[level] * 3 for level in (0, 0, 51, 255)]
    with pytest.raises(ConfigError, match="1 or 3 channels"):
        sheet(np.zeros((1, 2, 4, 4)))


@pytest.mark.parametrize("stop_step, previews", [(None, 0), (4, 1), (5, 0)])
def test_a_preview_is_made_up_for_only_after_an_early_stop(monkeypatch, stop_step, previews):
    calls = []
    monkeypatch.setattr(Preview, "between_steps", calls.append)
    Preview().after_run(SimpleNamespace(step=4, stop_step=stop_step, parts=["a batch"]))
    assert len(calls) == previews


@pytest.mark.parametrize(
    "total, epochs, wanted",
    [(30, 5, "epoch 2/5  step 8/30"), (13, 5, "epoch 2/3  step 8/13"), (None, None, "epoch 2  step 8")],
)
def test_the_position_counts_the_epochs_that_the_run_will_begin(total, epochs, wanted):
    feed = SimpleNamespace(steps_per_epoch=6, steps_until=lambda epoch: 6 * epoch - 8)
    trainer = SimpleNamespace(step=8, epoch=2, total_steps=total, settings=SimpleNamespace(epochs=epochs), feed=feed)
    assert position(trainer) == wanted


def test_a_named_priority_ties_with_its_number_and_ties_keep_their_order():
    numbers = dict(zip(PRIORITIES, [0, 10, 30, 40, 50, 60, 70, 90, 100], strict=True))
    priorities = [priority for name, number in numbers.items() for priority in (number, name, number)]
    given = {str(index): type("Ranked", (Hook,), dict(priority=one))() for index, one in enumerate(priorities)}
    hooks = Hooks(SimpleNamespace(cluster=SimpleNamespace(rank=0)), {"records": Hook()}, given, ())
    assert [name for name in hooks if name != "records"] == list(given)


def test_a_record_has_the_mean_of_each_loss_and_their_sums():
    records = Records.__new__(Records)
    records.load_state_dict({"losses": {"d": {"real": [1, 3], "fake": [4, 6]}, "g": {"0": [1]}}, "predictions": []})
    assert records._means(SimpleNamespace(phases={})) == dict(loss=8, loss_d=7, loss_d_real=2, loss_d_fake=5, loss_g=1)
