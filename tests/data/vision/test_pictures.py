from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from neko_cfg import data as D
from neko_cfg.data.collate import for_network
from neko_cfg.data.handler import ImageHandler, LoadImageHandler
from neko_cfg.data.show import COLOURS, show_sample
from neko_cfg.data.vision.tasks import MaskTask, PictureTask
from neko_cfg.train import load_run, train

PIXELS = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
CLASSES = np.array([[0, 1], [2, 255]], np.uint8)


def loaded(image, *steps):
    dataset = D.BaseDataset([image], [LoadImageHandler(), *steps], bucket=D.FixedBucket(8))
    return D.Loader(dataset, training=False).one_batch()["image"][0]


@pytest.mark.parametrize("file", ["a.jpg", "a.png", "a.tif", "a.webp"])
@pytest.mark.parametrize("orientation", [2, 5, 6, 7, 8])
def test_a_path_bytes_and_an_opened_image_give_the_same_upright_sample(work, file, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(PIXELS).save(file, exif=exif)
    with Image.open(file) as opened, Image.open(file) as decoded:
        expected = np.asarray(ImageOps.exif_transpose(decoded))
        for form in (file, Path(file).read_bytes(), opened, decoded, D.PILImage.create(file)):
            np.testing.assert_array_equal(loaded(form), expected)
            assert D.IndexSource([form]).image_size(0) == expected.shape[:2]
        np.testing.assert_array_equal(loaded(opened, D.FixedBucket.handler), loaded(file, D.FixedBucket.handler))


def test_sixteen_bits_scale_alike_in_an_array_and_a_file(work):
    deep = PIXELS[..., 0].astype(np.uint16) * 257
    Image.fromarray(deep).save("deep.png")
    np.testing.assert_array_equal(loaded(deep), loaded("deep.png")[..., :1])
    np.testing.assert_allclose(for_network({"image": deep[None]})["image"][0, 0], PIXELS[..., 0] / 255, atol=1e-6)


def save(path, pixels, palette=None):
    Path(path).parent.mkdir(exist_ok=True)
    picture = Image.fromarray(np.asarray(pixels, np.uint8))
    if palette is not None:
        picture.putpalette(palette.tobytes())
    picture.save(path)


def test_masks_are_read_by_palette_grey_or_listed_colours(work):
    save("images/a.jpg", PIXELS)
    save("palette/a.png", CLASSES, COLOURS[::-1])
    save("grey/a.PNG", np.dstack([CLASSES] * 3))
    save("colour/a.bmp", COLOURS[CLASSES])
    listed = dict(colours=COLOURS[:3].tolist(), void_colour=(255, 255, 255))
    for masks, options in dict(palette={}, grey={}, colour=listed).items():
        mask = D.ImageMaskSource("images", masks, **options)[0]["label"]
        assert (mask.tolist(), mask.ignore) == (CLASSES.tolist(), 255)
    save("images/a_mask.png", CLASSES)
    assert D.ImageMaskSource("images", "images", suffix="_mask").names == ["a.jpg"]


@pytest.mark.parametrize(
    "file, pixels, options, message",
    [
        ("b.png", CLASSES, {}, "a.jpg has no mask.*b.png has no image"),
        ("a.jpg", CLASSES, {}, "JPEG"),
        ("a.png", [[0, 255]], {}, r"colours=\[0, 255\]"),
        ("a.png", COLOURS[CLASSES], {}, "a.png: this mask is in colour"),
        ("a.png", CLASSES, dict(colours=[0, 1, 2]), r"\(255, 255, 255\), which is not listed"),
    ],
)
def test_mask_mistakes(work, file, pixels, options, message):
    save("images/a.jpg", PIXELS)
    save(f"masks/{file}", pixels)
    with pytest.raises(D.DataError, match=message):
        D.ImageMaskSource("images", "masks", **options)[0]


def test_a_target_image_moves_with_its_input_but_keeps_its_colours(work):
    save("dark/a.png", PIXELS // 2)
    save("clear/a.bmp", PIXELS)
    steps = [LoadImageHandler(), ImageHandler([D.FlipItem(p=1), D.ColorJitter(0.5), D.Normalize(0.5, 0.2)])]
    batch = for_network(D.Loader(D.BaseDataset(D.ImagePairSource("dark", "clear"), steps)).one_batch())
    np.testing.assert_allclose(batch["label"][0], PIXELS[:, ::-1].transpose(2, 0, 1) / 255, atol=1e-6)


def test_a_class_is_overlaid_in_its_own_colour_whatever_else_is_there():
    def colour(other):
        sample = {"label": D.Mask([[2, other]]), "image": np.zeros((1, 2, 3), np.uint8)}
        return show_sample(sample).images[1].getpixel((0, 0))

    assert colour(0) == colour(7) == tuple((COLOURS[2] * 0.7).astype(int))


class Echo:
    """A run whose network gives back its input."""

    def __init__(self, step):
        self.step, self.notes = step, []

    def dataset(self, source):
        return D.BaseDataset(source, [LoadImageHandler(), ImageHandler(self.step)])

    def outputs(self, source):
        return for_network(D.Loader(self.dataset(source), training=False).one_batch())["image"]

    def logits(self, outputs):
        return outputs - 0.5  # as for a network that gives probabilities

    def note(self, text, subject):
        self.notes.append(text)


def test_a_single_plane_of_probabilities_marks_the_pixels_above_a_half():
    source = D.IndexSource([np.uint8([[[100], [150]]])])
    assert np.asarray(MaskTask().decode(source, Echo([])).values[0]).tolist() == [[0, 1]]


@pytest.mark.parametrize("step, unseen", [(D.Resize(30, "squish"), 0), (D.Resize(30), 15), (D.CenterCrop(100), 0)])
def test_predicted_pictures_lie_on_the_original_pixels(step, unseen):
    classes = np.array([[0, 1, 2], [2, 0, 1]]).repeat(30, 0).repeat(30, 1)
    source, run = D.IndexSource([np.eye(3, dtype=np.uint8)[classes] * 255]), Echo(step)
    seen = np.s_[:, unseen : 90 - unseen]
    mask, picture = (np.asarray(task.decode(source, run).values[0]) for task in (MaskTask(), PictureTask()))
    assert (mask[seen] == classes[seen]).mean() > 0.99 and (picture.argmax(2)[seen] == classes[seen]).mean() > 0.99
    assert ((mask == 255).sum(), bool(run.notes)) == (120 * unseen, bool(unseen))


def test_the_recipe_trains_and_predicts_masks_of_each_images_size(work):
    work.script(work.repository / "examples/draw_shapes.py", work.root, "10")
    keys = ["images=images", "masks=masks", "num_classes=4", "image_size=18", "exp_dir=run"]
    recipe = work.repository / "cfgs/py/train/recipes/segmentation.py"
    train(recipe, [*keys, "train.train_epochs=1", "train.compile=False"])
    sizes = [D.PILImage.create(file).size for file in D.get_image_files("images")]
    assert [prediction.value.size for prediction in load_run("run")("images")] == sizes


@pytest.mark.parametrize("kind, name", [("u1", "a.png"), ("<u2", "a.png"), (">u2", "a.tif")])
def test_read_in_16_bits_a_file_keeps_its_brightness(tmp_path, kind, name):
    wanted = [[0, 0x8080, 0xFFFF]] if kind == "u1" else [[1, 0x8001, 0xFFFF]]
    Image.fromarray(np.array([[0, 0x80, 0xFF]] if kind == "u1" else wanted, kind)).save(tmp_path / name)
    assert np.asarray(LoadImageHandler("I;16")({"image": tmp_path / name})["image"]).tolist() == wanted
