"""Sheets of pictures, and the hook that logs them."""

from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from neko_cfg import ConfigError
from neko_cfg.train import Hook
from neko_cfg.train.hooks.pictures import Preview, sheet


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


@pytest.mark.parametrize("side, shown", [(13, 52), (100, 100)])
def test_a_picture_is_enlarged_by_a_whole_factor_up_to_64_pixels(side, shown):
    assert sheet(np.zeros((1, side, side))).size == (shown + 2, shown + 2)


SHOWING = """
class Showing(BaseWrapper):
    def __init__(self):
        super().__init__()
        self.head = nn.Dense(4, 3)
    def construct(self, batch):
        return {'pred': self.head(batch['input']), 'seen': batch['input'].reshape(-1, 2, 2)}
"""
BODY = "model=dict(wrapper=Showing(_replace_=True)), evaluator=None, train=dict(gradient_accumulation_steps=3)"


def saved(trainer):
    return {path.name: np.asarray(Image.open(path)) for path in (trainer.folder.path / "images").iterdir()}


def test_a_preview_shows_an_output_for_the_last_batch_of_each_epoch(run):
    wanted = {}

    class Inputs(Hook):
        def after_train_epoch(self, trainer):
            inputs = trainer.parts[-1].batches[0]["input"]
            wanted[f"shown-{trainer.step:06}.png"] = sheet(inputs[:3].reshape(3, 2, 2), (-1, 1))

    pictures = saved(
        run(Inputs(), Preview("seen", name="shown", count=3, value_range=(-1, 1)), body=BODY, above=SHOWING)
    )
    assert sorted(pictures) == ["shown-000002.png", "shown-000004.png"]
    for name, picture in pictures.items():
        np.testing.assert_array_equal(picture, wanted[name])


def test_a_preview_of_an_output_that_is_not_there_is_refused(run):
    with pytest.raises(ConfigError, match="'seen'"):
        run(Preview("sean"), body=BODY, above=SHOWING)


def test_a_function_gives_a_finished_picture_or_a_batch_of_which_64_are_shown(run):
    finished = Preview(lambda wrapper: Image.new("RGB", (5, 3)), name="finished")
    trainer = run(finished, Preview(lambda wrapper: np.zeros((99, 64, 64))), body="train=dict(train_steps=1)")
    shapes = {name: picture.shape for name, picture in saved(trainer).items()}
    assert shapes == {"finished-000001.png": (3, 5, 3), "preview-000001.png": (8 * 66, 8 * 66, 3)}
