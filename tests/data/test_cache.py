import sys

import numpy as np
import pytest
from PIL import Image

from neko_cfg import data as D
from neko_cfg.data import cache
from neko_cfg.data.collate import for_network
from neko_cfg.data.handler import HandlerChain, ImageHandler, LoadImageHandler
from neko_cfg.data.memory import free_memory

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the cache needs Linux")

SIZES = [(24, 24), (16, 16), (24, 40), (70, 33)] * 3


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_stores", {})
    generator = np.random.default_rng(0)
    for number, size in enumerate(SIZES):
        (tmp_path / str(number % 2)).mkdir(exist_ok=True)
        picture = Image.fromarray(generator.integers(0, 256, (*size, 3), np.uint8))
        picture = picture.convert(["RGB", "L", "RGBA", "P", "RGB"][number % 5])
        picture.save(tmp_path / str(number % 2) / f"{number}.{'png' if number % 5 in (2, 3) else 'jpg'}")
    return D.ImageFolderSource(tmp_path)


@pytest.fixture
def opened(monkeypatch):
    files, real = [], Image.open
    monkeypatch.setattr(Image, "open", lambda file: files.append(file) or real(file))
    return files


def epochs(loader, count=3):
    return [[for_network(batch)["image"].tobytes() for batch in loader] for _ in range(count)]


def defaced(image):
    image.paste(image.getpixel((5, 5)), (0, 0, 4, 4))
    image.paste(np.random.randint(256), (4, 4, 8, 8))
    return image


HANDLERS = {
    "bucket": lambda: [LoadImageHandler(), D.FixedBucket.handler, ImageHandler(D.FlipItem())],
    "grey": lambda: [LoadImageHandler("L"), ImageHandler([D.Resize(16), D.RandomResizedCrop(12)])],
    "squish": lambda: [LoadImageHandler("RGBA"), ImageHandler(D.Resize((8, 12), "squish"))],
    "random": lambda: [LoadImageHandler(), ImageHandler(D.RandomResizedCrop(16))],
    "crop": lambda: [LoadImageHandler(), ImageHandler(D.RandomCrop(16))],
    "writes first": lambda: [LoadImageHandler(), ImageHandler([defaced, D.Resize(16)])],
    "writes last": lambda: [LoadImageHandler(), D.FixedBucket.handler, ImageHandler(defaced)],
    "in a chain": lambda: HandlerChain(
        load=LoadImageHandler(), own=lambda sample: sample, image=ImageHandler([defaced, D.Resize(16)])
    ),
}


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("name", HANDLERS)
def test_later_epochs_decode_nothing_and_equal_the_plain_steps(photos, opened, monkeypatch, name, training):
    def loader(**options):
        dataset = D.BaseDataset(photos, HANDLERS[name](), bucket=D.FixedBucket(16), batch_size=5, **options)
        return D.Loader(dataset, training, workers=0)

    quick = epochs(loader())
    assert len(opened) == len(SIZES)
    monkeypatch.setattr(LoadImageHandler, "shortcut", lambda *_: None)
    assert quick == epochs(loader(cache_share=0))
    assert len(opened) == 4 * len(SIZES)


def test_a_file_that_is_saved_again_is_read_again(photos):
    loader = D.Loader(D.BaseDataset(photos, LoadImageHandler(), batch_size=1), training=False)
    loader.one_batch()
    Image.new("RGB", (24, 24)).save(photos.name(0))
    assert not loader.one_batch()["image"].any()


@pytest.mark.parametrize("ranks", [1, 2])
def test_the_ranks_together_keep_within_the_share(photos, monkeypatch, ranks):
    monkeypatch.setattr(cache, "free_memory", lambda: 24_000)
    handler = [LoadImageHandler(), ImageHandler(D.Resize(16, "squish"))]
    epochs(D.Loader(D.BaseDataset(photos, handler), ranks=ranks, workers=0))
    (store,) = cache._stores.values()
    assert 4500 < store.records.size * ranks < 6200  # a quarter, and the last record's few bytes of description


@pytest.mark.parametrize(
    "line, folder, names",
    [
        ("0::/job/step", "job", ["memory.max", "memory.current", "inactive_file"]),
        ("4:memory:/hidden", "memory", ["memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"]),
    ],
)
def test_a_container_or_a_job_limits_the_free_memory(tmp_path, line, folder, names):
    files = {"proc/self/cgroup": f"1:cpu:/\n{line}\n", "sys/fs/cgroup/job/step/memory.max": "max\n"}
    limits = {names[0]: "9000\n", names[1]: "5000\n", "memory.stat": f"anon 7\n{names[2]} 300\n"}
    for name, text in (files | {f"sys/fs/cgroup/{folder}/{name}": text for name, text in limits.items()}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert free_memory(tmp_path) == 4300
