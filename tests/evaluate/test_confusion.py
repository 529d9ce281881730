"""The picture of a confusion matrix can be read: each shade, count and name stands at its class."""

import numpy as np
import pytest
from PIL import ImageDraw

from neko_cfg.evaluate import ConfusionMatrix
from neko_cfg.evaluate.confusion import confusion_picture
from neko_cfg.evaluate.metric import Task

WHITE, FULL, GREY = np.array([255, 255, 255]), np.array([8, 69, 148]), 128


def parts(counts, names):
    """The picture cut at its frame: the cells, what is left of them, and what is above them."""
    pixels = np.asarray(confusion_picture(np.array(counts), names)).astype(int)
    is_frame = (pixels == GREY).all(2)
    (top, bottom), (left, right) = (np.flatnonzero(is_frame.sum(axis) > 30) for axis in (1, 0))
    rows, columns = slice(top + 1, bottom), slice(left + 1, right)
    return pixels[rows, columns], pixels[rows, :left], pixels[:top, columns]


def cut(cells, count):
    side = len(cells) // count
    return cells.reshape(count, side, count, side, 3).swapaxes(1, 2)


def ink(pixels, background=WHITE):
    """The rows and the columns of the pixels that differ plainly from the background."""
    return np.nonzero(abs(pixels - background).sum(2) > 150)


@pytest.fixture
def texts(monkeypatch):
    written, write = [], ImageDraw.ImageDraw.text

    def noting(draw, place, text, *options):
        written.append(text)
        write(draw, place, text, *options)

    monkeypatch.setattr(ImageDraw.ImageDraw, "text", noting)
    return written


def test_a_cell_is_shaded_by_its_share_of_its_row():
    cells = cut(parts([[6, 2, 0], [0, 0, 0], [1, 0, 0]], list("abc"))[0], 3)
    shares = np.array([[0.75, 0.25, 0], [0, 0, 0], [1, 0, 0]])
    np.testing.assert_array_equal(cells[:, :, 0, 0], (WHITE + shares[..., None] * (FULL - WHITE)).astype(int))


def test_a_count_stands_in_the_middle_of_its_cell_in_a_colour_that_shows():
    counts = [[888888, 8], [0, 88]]
    cells = cut(parts(counts, list("ab"))[0], 2)
    for row, column in np.ndindex(2, 2):
        cell = cells[row, column]
        places = ink(cell, cell[0, 0])
        assert bool(places[0].size) == bool(counts[row][column])
        for along in places if counts[row][column] else ():
            assert along.mean() == pytest.approx(len(cell) / 2, abs=2)
            assert 1 < along.min() < along.max() < len(cell) - 2
    assert cells[0, 0].max(2).max() > 240 and cells[0, 1].max(2).min() < 60  # white on dark, black on light


def test_a_name_stands_beside_its_row_and_above_its_column():
    cells, left, above = parts(np.eye(3, dtype=int), ["", "", "HHHHHHHH"])
    for strip in (left, above.swapaxes(0, 1)):  # each has the outer edge on its left
        is_black = strip.max(2) < GREY
        along, across = np.nonzero(is_black)
        assert along.mean() == pytest.approx(len(cells) * 5 / 6, abs=2)
        assert np.ptp(across) > 60 and strip.shape[1] - 8 < across.max() < strip.shape[1] - 1
        title_along, title_across = ink(strip[:, : across.min() - 2])
        assert title_along.mean() == pytest.approx(len(cells) / 2, abs=3)
        assert np.ptp(title_along) > np.ptp(title_across) > 5


def test_the_rows_are_called_true_and_the_columns_predicted():
    _, left, above = parts(np.eye(3, dtype=int), [""] * 3)
    assert 2 * np.ptp(ink(left)[0]) < np.ptp(ink(above)[1])  # the longer word


def test_a_name_that_the_font_lacks_gets_its_index_and_a_class_without_a_name_its_number(texts):
    matrix = ConfusionMatrix()
    matrix.task = Task(classes=["x" * 30, "猫"])
    matrix.update(np.eye(3)[[0] * 7], np.zeros(7, int))
    matrix.eval()
    assert set(texts) == {"x" * 24, "1 猫", "2", "7", "true", "predicted"}


@pytest.mark.parametrize("classes, has_names", [(100, True), (101, False), (1201, False)])
def test_many_classes_give_up_counts_and_then_names_to_keep_the_picture_small(texts, classes, has_names):
    picture = confusion_picture(np.eye(classes, dtype=int) * 77, ["name"] * classes)
    assert set(texts) - {"true", "predicted"} == ({"name"} if has_names else set())
    assert 1100 < picture.width < 1300
