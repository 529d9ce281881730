"""Masks and targets stay with their images, from the files to a prediction."""

import io
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageFilter, ImageOps

from neko_cfg import data as D
from neko_cfg.config.errors import ConfigError
from neko_cfg.data.handler import ImageHandler, LoadImageHandler
from neko_cfg.inference.saving import save_pictures
from neko_cfg.train import evaluate, load_run, train

PHOTO = Image.fromarray(np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8)).resize((64, 48))


def compressed(image):
    image.save(file := io.BytesIO(), "JPEG", quality=10)
    return Image.open(file).copy()


def erased(image, generator=np.random):
    pixels, (row, column) = np.array(image), generator.choice(20, 2)
    pixels[row : row + 25, column : column + 40] = 255
    return pixels


def pixelated(image, side):
    small = image.resize((image.width // side, image.height // side), Image.Resampling.NEAREST)
    return small.resize(image.size, Image.Resampling.NEAREST)


def batch_of(function, label):
    dataset = D.BaseDataset([dict(image=PHOTO, label=label)] * 8, [LoadImageHandler(), ImageHandler(function)])
    return D.Loader(dataset).one_batch()


@pytest.mark.parametrize("label", [D.Mask(np.zeros((48, 64), int)), D.Boxes([[1, 1, 9, 9]]), D.PILImage.create(PHOTO)])
@pytest.mark.parametrize(
    "function",
    [
        lambda image: image.rotate(np.random.uniform(-20, 20), Image.Resampling.BILINEAR),
        lambda image: image.rotate(np.random.default_rng().uniform(15, 30), fillcolor="white"),
        lambda image: image.rotate(180),
        [lambda image: np.asarray(image), lambda pixels: np.roll(pixels, 5, 0)],
        lambda image: np.roll(image, 4, 1),
        lambda image: np.roll(image, 1, 0),
        lambda image: np.roll(image, (-1, 2), (0, 1)) // 2,
        lambda image: image.rotate(0, translate=(1, 0)).filter(ImageFilter.GaussianBlur(1)),
        lambda image: image.rotate(4, Image.Resampling.BILINEAR),
        lambda image: ImageOps.expand(image, 1).crop((0, 1, 64, 49)),
        lambda image: image.crop((9, 9, 64, 48)).resize(image.size),
        lambda image: np.asarray(ImageOps.mirror(image)) / 255,
    ],
)
def test_a_function_that_moves_only_the_image_is_refused(function, label):
    with pytest.raises(D.DataError, match="cannot move 'label'"):
        batch_of(function, label)
    assert len(batch_of(function, 1)["image"]) == 8


@pytest.mark.parametrize(
    "function",
    [
        lambda image: image.filter(ImageFilter.GaussianBlur(4)),
        lambda image: image.filter(ImageFilter.MedianFilter(7)),
        lambda image: image.filter(ImageFilter.MinFilter(5)),
        lambda image: image.filter(ImageFilter.FIND_EDGES),
        lambda image: image.filter(ImageFilter.EMBOSS),
        lambda image: image.resize((8, 6), Image.Resampling.NEAREST).resize(image.size),
        lambda image: image.reduce(8).resize(image.size, Image.Resampling.NEAREST),
        lambda image: ImageOps.equalize(ImageOps.solarize(image)),
        lambda image: ImageOps.autocontrast(image.convert("L")),
        lambda image: np.asarray(image) + np.random.default_rng().normal(0, 50, (48, 64, 3)),
        lambda image: erased(image, np.random.default_rng()),
        [lambda image: np.asarray(image)[..., 0], lambda pixels: pixels // 64],
        *(lambda image, side=side: pixelated(image, side) for side in (2, 3, 4, 5)),
        lambda image: image.resize((32, 24), Image.Resampling.NEAREST).resize(image.size),
        lambda image: np.asarray(image) * np.linspace(0.1, 1, 64)[:, None],
        erased,
        compressed,
    ],
)
def test_a_function_that_blurs_hides_or_recolours_is_accepted(function):
    assert batch_of(function, D.Mask(np.ones((48, 64), int)))["label"].all()


@pytest.mark.parametrize("side", [8, 48])
def test_a_shift_of_one_pixel_is_refused_in_a_tiny_image_and_after_many_harmless_calls(side):
    sample = dict(image=np.asarray(PHOTO)[:side, :side], label=D.Mask(np.zeros((side, side), int)))
    shifts = iter([0] * (5 if side == 8 else 500))  # more than its trials take
    step = ImageHandler(lambda image: np.roll(image, next(shifts, 1), 0) // 2)
    with pytest.raises(D.DataError, match="cannot move 'label'"):
        for _ in range(500):
            step(sample)


def test_a_watched_function_and_those_after_it_keep_their_draws():
    steps = [lambda image: np.asarray(image) + np.random.normal(0, 50, (48, 64, 3)) for _ in range(2)]
    np.testing.assert_array_equal(*(batch_of(steps, label)["image"] for label in (1, D.Boxes([[1, 1, 9, 9]]))))


def test_masks_whose_palettes_differ_are_read_only_by_colour(work):
    colours = [[0, 0, 0], [128, 0, 0], [0, 128, 0]]
    for folder in ("images", "masks"):
        Path(folder).mkdir()
    for number in (1, 2):
        PHOTO.save(f"images/{number}.jpg")
        Image.fromarray(np.uint8([[colours[0], colours[number]]])).quantize().save(f"masks/{number}.png")
    with pytest.raises(D.DataError, match=r"2\.png: the palette index .*1\.png"):
        D.ImageMaskSource("images", "masks")
    source = D.ImageMaskSource("images", "masks", colours=colours)
    assert [source[index]["label"].tolist() for index in (0, 1)] == [[[0, 1]], [[0, 2]]]


def test_a_prediction_replaces_only_an_untouched_earlier_one(work):
    def save():
        answers = SimpleNamespace(piece=SimpleNamespace(names=["a.jpg"]), decoded=SimpleNamespace(values=[PHOTO]))
        return save_pictures([answers], Path("masks"), [])

    assert save() == save() == 1
    Image.new("L", (2, 2)).save("masks/a.png")
    drawn = Path("masks/a.png").read_bytes()
    with pytest.raises(ConfigError, match="would be lost"):
        save()
    assert Path("masks/a.png").read_bytes() == drawn


@pytest.mark.parametrize("mode, kind, channels", [("RGB", np.uint8, 3), ("I;16", np.uint16, 1)])
def test_restored_images_are_whole_and_score_as_in_evaluation(work, mode, kind, channels):
    generator, white = np.random.default_rng(0), np.iinfo(kind).max
    for number in range(5):
        clean = generator.uniform(0.3, 0.6, (9 + number, 11, channels)).squeeze() * white
        for folder, pixels in dict(clean=clean, bright=clean + 0.1 * white).items():
            Path(folder).mkdir(exist_ok=True)
            Image.fromarray(pixels.astype(kind)).save(f"{folder}/{number}.png")
    keys = ["images=bright", "targets=clean", f"mode='{mode}'", f"channels={channels}", "patch_size=8", "exp_dir=run"]
    short = ["train.train_steps=3", "train.compile=False", "train.lr_scheduler=None", "model.wrapper.depth=1"]
    train(work.repository / "cfgs/py/train/recipes/restoration.py", keys + short)
    held = D.Split(D.ImagePairSource("bright", "clean", mode), False)[0]
    restored = np.asarray(load_run("run")(held["image"])[0].value)
    error = np.abs(restored / white - np.asarray(held["label"]) / white).mean()
    assert restored.dtype == kind and error < 0.099
    assert evaluate("run")["mae"] == pytest.approx(error, abs=max(0.5 / white, 1e-5))
