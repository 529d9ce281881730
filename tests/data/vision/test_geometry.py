import os
import pickle

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or importing it asks the network for its newest version

import albumentations as A
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mindspore.dataset import transforms, vision
from PIL import Image, ImageOps

from neko_cfg import data as D
from neko_cfg.data import handler as H
from neko_cfg.data.collate import for_network

STEPS = [
    D.RandomHorizontalFlip(), D.RandomVerticalFlip(), D.RandomCrop((50, 60)), D.RandomCrop(64, padding=6),
    D.CenterCrop((70, 41)), D.Resize((56, 64)), D.Resize((72, 55), "squish"), D.RandomResizedCrop(60, scale=(0.5, 1)),
    D.RandomAffine(25, 1.2), D.ColorJitter(0.05), D.FixedBucket.handler, A.HorizontalFlip(), A.Transpose(),
    A.Compose([A.PadIfNeeded(80, 80), A.RandomCrop(52, 58)]), A.Resize(60, 66), A.Affine(rotate=(-20, 20), p=1),
]  # fmt: skip


def drawn(seed, shape=(64, 72)):
    """Three rectangles, each in a channel of its own, with all that describes them."""
    generator = np.random.default_rng(seed)
    image, boxes, planes = np.zeros((*shape, 3), np.uint8), [], np.zeros((3, *shape), bool)
    for number in range(3):
        left, top = 4 + 23 * number + generator.integers(4), generator.integers(4, 40)
        right, bottom = left + generator.integers(11, 16), top + generator.integers(11, 20)
        image[top:bottom, left:right, number], planes[number, top:bottom, left:right] = 200, True
        boxes.append((left, top, right, bottom))
    middles = [((left + right) // 2, (top + bottom) // 2, 1) for left, top, right, bottom in boxes]
    return {
        "image": image,
        "label": D.Mask((planes.argmax(0) + 1) * planes.any(0), ignore=255),
        "boxes": D.Boxes(boxes, labels=("kinds", "objects")),
        "kinds": [0, 1, 2],
        "objects": D.Mask(planes, fill=0),
        "points": D.Keypoints(middles),
    }


def batch_of(samples, steps, after=None, training=True, seed=0):
    dataset = D.BaseDataset(samples, steps, after, D.FixedBucket((58, 62)))
    return D.Loader(dataset, training, seed, workers=0, shuffle=False).one_batch()


def near(region, reach):
    return np.lib.stride_tricks.sliding_window_view(np.pad(region, reach), (2 * reach + 1,) * 2).any((2, 3))


@settings(max_examples=80)
@given(st.lists(st.sampled_from(STEPS), min_size=1, max_size=4), st.integers(0, 999), st.booleans(), st.booleans())
def test_what_is_drawn_into_an_image_stays_on_its_pixels(steps, seed, is_in_handler, is_picture):
    samples = [drawn(seed + number) for number in range(2)]
    samples = [sample | {"image": Image.fromarray(sample["image"])} if is_picture else sample for sample in samples]
    wrapped = [
        H.ImageHandler(step) if is_in_handler and not isinstance(step, H.DataHandler) else step for step in steps
    ]
    batch = batch_of(samples, [H.LoadImageHandler(), *wrapped], D.Pad(), seed=seed)
    turns = sum(isinstance(step, (D.RandomAffine, A.Affine)) for step in steps)
    smears = any(isinstance(step, D.RandomAffine) for step in steps)  # its edges repeat
    for index in range(2):
        image, mask = np.asarray(batch["image"][index]), np.asarray(batch["label"][index])
        kinds = list(batch["kinds"][index][batch["boxes_valid"][index]])
        for number in range(3):
            shown, faint, marked = image[..., number] > 150, image[..., number] > 0, mask == number + 1
            assert not (shown & ~near(marked, 2)).any() and not (marked & ~near(faint, 2)).any()
            x, y, is_visible = np.rint(batch["points"][index, number]).astype(int)
            assert not is_visible or near(faint, 1)[y, x]
            if number not in kinds:
                assert smears or not shown.any()
                continue
            box = np.asarray(batch["boxes"][index, kinds.index(number)])
            np.testing.assert_array_equal(batch["objects"][index, kinds.index(number)], marked)
            if shown.any() and not smears:
                rows, columns = np.nonzero(shown)
                slack = (box - (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)) * (-1, -1, 1, 1)
                assert slack.min() > -1.5 and (turns or slack.max() < 3.5)


@pytest.mark.parametrize("turn", [D.RandomAffine(40, 1.3), A.Rotate(40, p=1)], ids=["ours", "albumentations"])
def test_a_turned_box_is_tight_around_its_pixels(turn):
    image = np.zeros((64, 64, 3), np.uint8)
    image[20:30, 34:50] = 255
    batch = batch_of([{"image": image, "boxes": D.Boxes([34, 20, 50, 30])}] * 6, turn)
    for pixels, (box,) in zip(batch["image"], batch["boxes"], strict=True):
        assert list(box) == pytest.approx(Image.fromarray(np.asarray(pixels[..., 0] > 100)).getbbox(), abs=1.6)


@pytest.mark.parametrize("flip", [D.FlipItem(p=1), A.HorizontalFlip(p=1)], ids=["ours", "albumentations"])
def test_a_mirror_gives_exact_values_and_swaps_paired_points(flip):
    sample = {
        "image": np.zeros((20, 32, 3), np.uint8),
        "boxes": D.Boxes([[2, 3, 8, 7]], format="xywh"),
        "eyes": D.Keypoints([(0, 1), (5, 2)], pairs=[(0, 1)]),
        "table": D.Unmoved(np.eye(4)),
    }
    moved = flip(sample, 0) if isinstance(flip, D.Transform) else D.Compose(flip)(sample, 0)
    assert (moved["boxes"].tolist(), moved["eyes"].tolist()) == ([[22, 3, 30, 10]], [[26, 2], [31, 1]])
    np.testing.assert_array_equal(moved["table"], np.eye(4))


SQUARE = np.zeros((8, 8, 3), np.uint8)


class Brighter(D.ImageTransform):
    def pixels(self, images, is_mask):
        return images + 1


@pytest.mark.parametrize(
    "entries, step, message",
    [
        (dict(label=np.array([[1, 1, 4, 4]])), D.FlipItem(), "Boxes"),
        (dict(joints=np.ones((5, 2))), D.FlipItem(), "Keypoints.*Unmoved"),
        (dict(depth=np.ones((8, 8))), D.FlipItem(), "Mask.*Unmoved"),
        (dict(label=np.ones((6, 6), int)), D.FlipItem(), "Mask"),
        (dict(label="mask.png"), D.FlipItem(), r"Mask\(path\)"),
        (dict(label=np.ones((8, 8))), D.Resize(5), "blended"),
        (dict(label=np.ones((8, 8), int)), D.RandomCrop(8, 1), "ignore"),
        (dict(label=np.ones((8, 8), int)), vision.Pad(2), "ignore"),
        (dict(label=np.ones((8, 8), int)), A.PadIfNeeded(9, 9), "ignore"),
        (dict(label=np.ones((8, 8), int)), vision.Resize(4), "resample"),
        (dict(label=D.Mask(np.ones((4, 8)))), D.Resize(5), "4x8 and its image 8x8"),
        (dict(label=np.ones((8, 8), int)), Brighter(), "moves_pixels"),
        (dict(label=np.ones((8, 8), int)), lambda image: image[:4], "cannot move 'label'"),
        (dict(boxes=D.Boxes([[1, 1, 4, 4]]), label=[3]), D.CenterCrop(4), "labels='label'"),
    ],
)
def test_what_cannot_be_known_is_refused(entries, step, message):
    with pytest.raises(D.DataError, match=message):
        batch_of([{"image": SQUARE} | entries], H.ImageHandler(step))


def test_mindspore_pads_a_mask_with_its_own_value():
    batch = batch_of(
        [{"image": SQUARE, "label": D.Mask(SQUARE[..., 0], ignore=-100)}], H.ImageHandler(vision.Pad(1, 7))
    )
    np.testing.assert_array_equal(batch["label"][0], np.pad(np.zeros((8, 8)), 1, constant_values=-100))


def test_a_group_leaves_a_mask_to_the_handler_that_names_it():
    grey = drawn(0)["image"][..., 0]
    steps = [lambda image: image[:40], D.FlipItem()]
    both = H.SyncHandler(image=H.ImageHandler(steps), mask=H.ImageHandler(steps, "label -> image", "image -> label"))
    batch = batch_of([{"image": grey, "label": grey}] * 8, both)
    np.testing.assert_array_equal(batch["image"][..., 0], batch["label"])


def test_a_view_leaves_the_mask_with_the_original():
    view = H.ImageHandler(D.FlipItem(p=1), key_map_out="image -> weak")
    np.testing.assert_array_equal(batch_of([drawn(0)], view)["label"][0], drawn(0)["label"])


def test_a_larger_target_stays_on_its_input():
    small = drawn(0)["image"]
    sample = {"image": small, "label": D.PILImage.create(small.repeat(2, 0).repeat(2, 1))}
    batch = batch_of([sample] * 4, H.ImageHandler([D.RandomCrop(30, 3), D.FlipItem()]))
    np.testing.assert_array_equal(batch["label"], batch["image"].repeat(2, 1).repeat(2, 2))


@pytest.mark.parametrize(
    "step",
    [
        A.Compose([A.Resize(16, 16), A.Rotate(p=1), A.GaussNoise()]),
        transforms.Compose([vision.Resize((16, 16)), vision.RandomRotation(40)]),
    ],
    ids=["albumentations", "mindspore"],
)
def test_a_composition_is_seeded_and_only_resizes_in_evaluation(step):
    def images(training, seed):
        return batch_of([drawn(0)["image"]] * 2, H.ImageHandler(step), None, training, seed)["image"]

    assert images(False, 1).shape == (2, 16, 16, 3)
    assert np.array_equal(images(False, 1), images(False, 2)) and np.array_equal(images(True, 1), images(True, 1))
    assert not np.array_equal(*images(True, 1))


def test_cutmix_pastes_masks_boxes_and_points():
    batch = batch_of([drawn(seed) for seed in range(8)], None, [H.MixUPHandler(4, 0, 1), D.Pad()], seed=1)
    image = np.asarray(batch["image"])
    np.testing.assert_array_equal(batch["label"], (image.argmax(3) + 1) * image.any(3))
    assert batch["boxes_valid"].sum(1).max() > 3
    for index, pixels in enumerate(image):
        covered = np.zeros(pixels.shape, bool)
        for box, kind in zip(batch["boxes"][index].astype(int), batch["kinds"][index], strict=True):
            covered[box[1] : box[3], box[0] : box[2], kind % 3] = True
        assert covered[pixels > 0].all()
        assert all(pixels[y, x].any() for x, y, is_visible in batch["points"][index].astype(int) if is_visible)


def test_mixup_blends_a_mask_as_it_does_the_image():
    samples = [{key: drawn(seed)[key] for key in ("image", "label")} for seed in range(4)]
    batch = for_network(batch_of(samples, None, H.MixUPHandler(4)))
    np.testing.assert_allclose(batch["label"][:, 1:] * 200 / 255, batch["image"], atol=1e-6)


def test_a_large_jpeg_is_not_shrunk_under_its_boxes(work):
    ImageOps.expand(Image.new("RGB", (200, 200), "white"), 220).save("a.jpg")
    sample = {"image": "a.jpg", "boxes": D.Boxes([220, 220, 420, 420])}
    batch = batch_of([sample], [H.LoadImageHandler(), D.FixedBucket.handler])
    seen = Image.fromarray(np.asarray(batch["image"][0, ..., 0] > 127)).getbbox()
    assert list(batch["boxes"][0, 0]) == pytest.approx(seen, abs=1)


def test_types_keep_their_settings_between_processes():
    sample = pickle.loads(pickle.dumps(drawn(0)))
    assert (sample["label"].ignore, sample["boxes"].labels) == (255, ("kinds", "objects"))
