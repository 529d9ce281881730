import numpy as np
import pytest
from mindspore.dataset import vision
from PIL import Image

from neko_cfg import data as D
from neko_cfg.data import handler as H
from neko_cfg.data.collate import for_network

PIXELS = np.random.default_rng(0).integers(0, 256, (12, 10, 14, 3), np.uint8)


class Shift(D.Transform):
    def encodes(self, number: int):
        return number + 1

    def encodes(self, text: str):  # noqa: F811
        return text + "!"

    def decodes(self, number: int):
        return number - 1


def test_dispatch():
    class Louder(Shift):
        def encodes(self, flag: bool):
            return not flag

    assert Louder()((1, "a", 2.5, (True,))) == (2, "a!", 2.5, (False,))
    assert Shift().decode((2, "a!")) == (1, "a!")
    assert D.ItemTransform(sum)((1, 2)) == 3


def test_pipelines_sort_nest_and_heed_the_split():
    double = D.Transform(lambda n: n * 2, lambda n: n // 2, order=-1)
    pipeline = D.Pipeline([Shift(), D.Pipeline([Shift(split_idx=0)]), double])
    assert (pipeline(3), pipeline(3, split_idx=0), pipeline.decode(7)) == (7, 8, 3)
    assert D.Compose([Shift(), double])(3) == 8


def test_errors_name_the_step_and_the_item():
    class Fussy(D.Transform):
        def setups(self, items):
            raise KeyError("in setups")

    with pytest.raises(D.DataError, match=r"(?s)ZeroDivisionError.*<lambda>.*on -1") as caught:
        D.Pipeline([Shift(), lambda n: 1 / n])(-1)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    with pytest.raises(D.DataError, match="Fussy.setups"):
        D.TfmdLists([1], [Fussy()])


def test_set_up_sees_only_the_training_split():
    datasets = D.Datasets(list("abcz"), [[str.upper], [D.Categorize()]], splits=([0, 1, 2], [3]))
    assert (datasets.vocab, datasets.decode(datasets.train[1])) == (["a", "b", "c"], ("B", "b"))
    with pytest.raises(D.DataError, match="'z' is not among the training classes"):
        datasets.valid[0]


def batch_of(source, steps, training=True, **options):
    return D.Loader(D.BaseDataset(source, steps, batch_size=12), training, shuffle=False, **options).one_batch()


RANDOM_STEPS = [
    D.RandomCrop(8, padding=2), D.RandomHorizontalFlip(), D.RandomVerticalFlip(), D.ColorJitter(0.4, 0.4, 0.4), D.RandomAffine(30, 1.3),
    D.Resize(6), D.RandomResizedCrop(6),
]  # fmt: skip


@pytest.mark.parametrize("step", [*RANDOM_STEPS, D.CenterCrop((12, 6)), D.Normalize([0.1, 0.2, 0.3], 0.5)], ids=repr)
def test_a_batch_and_single_images_give_the_same(step):
    steps = H.ImageHandler([step, D.ToTensor()])
    whole = batch_of(D.ArraySource(image=PIXELS), steps)["image"]
    for singles in (list(PIXELS), [Image.fromarray(pixels) for pixels in PIXELS]):
        np.testing.assert_array_equal(batch_of(singles, steps)["image"], whole)


@pytest.mark.parametrize("step", [*RANDOM_STEPS, vision.RandomRotation(30)], ids=lambda step: type(step).__name__)
def test_random_steps_act_in_training_only(step):
    def images(training, seed):
        return batch_of(D.ArraySource(image=PIXELS), H.ImageHandler(step), training, seed=seed)["image"]

    assert np.array_equal(images(False, 1), images(False, 2))
    assert np.array_equal(images(True, 1), images(True, 1))
    assert not np.array_equal(images(True, 1), images(True, 2))


def test_values():
    image = PIXELS[0]
    np.testing.assert_array_equal(D.FlipItem(p=1)(image, split_idx=0), image[:, ::-1])
    np.testing.assert_array_equal(D.CenterCrop((6, 8))(image), image[2:8, 3:11])
    np.testing.assert_array_equal(D.RandomCrop((10, 14), padding=3)(image), image)
    expected = (image.transpose(2, 0, 1) / 255 - 0.5) / 0.25
    for steps in ([D.Normalize(0.5, 0.25)], [D.ToTensor(), D.IntToFloatTensor(), D.Normalize(0.5, 0.25)]):
        np.testing.assert_allclose(D.Pipeline(steps)(image), expected, atol=1e-5)
    np.testing.assert_array_equal(D.Pipeline(steps).decode(D.Pipeline(steps)(image)), image.transpose(2, 0, 1))


def test_an_image_and_its_mask_get_the_same_draw():
    def moved():
        return [D.RandomCrop(8), D.FlipItem(), D.RandomAffine(), D.ToTensor()]

    grey = PIXELS[..., 0]
    pairs = D.Datasets(list(grey), [[D.PILImage.create, *moved()], [np.copy, D.PILMask.create, *moved()]])
    images, masks = pairs.dataloaders(bs=12).one_batch()
    np.testing.assert_array_equal(images[:, 0], masks)

    def views(group):
        steps = {key: H.ImageHandler(moved(), key_map_out=f"image -> {key}") for key in ("weak", "strong")}
        batch = batch_of(D.ArraySource(image=grey), group(**steps))
        return batch["weak"], batch["strong"]

    assert np.array_equal(*views(H.SyncHandler))
    assert not np.array_equal(*views(H.HandlerGroup))


def test_functions_and_mindspore_operations_are_steps():
    def add_noise(sample):
        return sample | {"noise": np.random.rand()}

    chain = H.HandlerChain(noise=add_noise, image=H.ImageHandler([vision.Resize((4, 6)), vision.ToTensor()]))
    one, again = (batch_of(list(PIXELS), chain, workers=workers) for workers in (0, 3))
    assert one["image"].shape == (12, 3, 4, 6)
    assert len(set(one["noise"])) == 12
    np.testing.assert_array_equal(one["noise"], again["noise"])


@pytest.mark.parametrize("options", [dict(), dict(alpha=0, cutmix_alpha=1)])
def test_mixing_keeps_labels_in_step_with_pixels(options):
    labels = np.arange(12) % 2
    source = D.ArraySource(image=np.ones((12, 1, 8, 8), np.float32) * labels[:, None, None, None], label=labels)
    batch = D.Loader(D.BaseDataset(source, batch_handler=H.MixUPHandler(2, **options))).one_batch()
    np.testing.assert_allclose(batch["image"].mean((1, 2, 3)), batch["label"][:, 1], atol=1e-6)
    assert ((batch["label"] > 0) & (batch["label"] < 1)).any()


@pytest.mark.parametrize(
    "handler, message",
    [
        (H.MixUPHandler(2), "batch_handler"),
        (H.ImageHandler(D.ToTensor(), key_map_in="imgae -> image"), "'image'"),
        (H.ImageHandler(D.Normalize([0.5, 0.5], 1)), "3 channels"),
        (H.ImageHandler(D.Normalize(128, 64)), "by 255"),
        (H.HandlerChain(lost=lambda sample: None), "must return the sample"),
    ],
)
def test_mistakes(handler, message):
    with pytest.raises(D.DataError, match=message):
        batch_of(D.ArraySource(image=PIXELS, label=np.zeros(12, int)), handler)


def test_the_fastai_tour(work):
    lines = work.script(work.repository / "examples/fastai_tour.py", work.root).splitlines()
    assert lines[0] == "by hand: (3, 8, 8) 0"
    assert lines[1] == "Pipeline: ImageAndLabel -> RandomHorizontalFlip -> Resize -> ToTensor with 10 classes"
    assert lines[-3:] == [
        "decoded: (3, 24, 24) digit0 digit0",
        "batch: (16, 3, 24, 24) float32 (16,)",
        "test set: (20, 3, 24, 24)",
    ]
    assert Image.open("batch.png").width > 400


def _maybe_mirrored(image):
    return image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if np.random.rand() < 0.5 else image


@pytest.mark.parametrize("step", [vision.RandomHorizontalFlip(), _maybe_mirrored], ids=["mindspore", "function"])
def test_others_steps_also_keep_a_mask_in_step(step):
    pairs = D.Datasets(list(PIXELS[..., 0]), [[D.PILImage.create], [D.PILMask.create]])
    images, masks = pairs.dataloaders(bs=12, after_item=[step, D.ToTensor()]).one_batch()
    np.testing.assert_array_equal(images[:, 0], masks)


def test_a_picture_under_label_is_a_mask(work):
    masks = (PIXELS[..., 0] > 127).astype(np.uint8) * 2
    for number, mask in enumerate(masks):
        Image.fromarray(mask).save(f"{number}.png")
    files = [{"image": f"{number}.png", "label": f"{number}.png"} for number in range(12)]
    loading = [H.LoadImageHandler("L"), H.LoadImageHandler(key_map_in="label -> image", key_map_out="image -> label")]
    for source, steps in ((D.ArraySource(image=masks, label=masks), [H.LoadImageHandler()]), (files, loading)):
        batch = for_network(batch_of(source, [*steps, D.FlipItem()]))
        np.testing.assert_array_equal(np.rint(batch["image"][:, 0] * 255), batch["label"])
        assert np.unique(for_network(batch_of(source, [*steps, D.Resize(23)]))["label"]).tolist() == [0, 2]


def test_a_bare_array_may_have_its_channels_first():
    image = np.random.default_rng(0).random((3, 8, 9))
    np.testing.assert_array_equal(D.FlipItem(p=1)(image, split_idx=0), image[..., ::-1])


def test_a_crop_before_the_bucket_sees_the_whole_jpeg(work):
    Image.new("RGB", (512, 512), "white").save("a.jpg")
    chain = H.HandlerChain(
        load=H.LoadImageHandler(), crop=H.ImageHandler(D.CenterCrop(256)), bucket=D.FixedBucket.handler
    )
    assert D.Loader(D.BaseDataset(["a.jpg"], chain, bucket=D.FixedBucket(16))).one_batch()["image"].min() == 255
