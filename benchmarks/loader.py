"""Samples a second, against MindSpore's native pipeline at its best number of workers.

python benchmarks/loader.py
"""

import tempfile
import time
from pathlib import Path

import numpy as np
from common import table
from PIL import Image

from neko_cfg import data
from neko_cfg.backend.environment import prepare
from neko_cfg.data.handler import HandlerChain, ImageHandler, LoadImageHandler

MEAN, STD = np.array([0.49, 0.48, 0.45]), np.array([0.25, 0.24, 0.26])


def speed(batches, shape):
    best = 0.0
    for _ in range(3):
        start, count = time.perf_counter(), 0
        for batch in batches():
            assert batch["image"].shape[1:] == shape and batch["image"].dtype == np.float32
            count += len(batch["image"])
        best = max(best, count / (time.perf_counter() - start))
    return best


def compare(name, source, steps, native, operations, shape, **options):
    from mindspore.dataset import vision

    chain = HandlerChain(
        load=LoadImageHandler(),
        bucket=data.FixedBucket.handler,
        image=ImageHandler([*steps, data.Normalize(MEAN, STD)]),
    )
    ours = speed(lambda: data.Loader(data.BaseDataset(source, chain, batch_size=64, **options)), shape)
    operations = [*operations, vision.Normalize(list(MEAN * 255), list(STD * 255)), vision.HWC2CHW()]
    pipelines = (
        native(num_parallel_workers=n).map(operations, "image", num_parallel_workers=n).batch(64) for n in (1, 2)
    )
    theirs = max(
        speed(lambda p=pipeline: p.create_dict_iterator(1, output_numpy=True), shape) for pipeline in pipelines
    )
    return [name, ours, theirs, ours / theirs]


def photographs(root, size, count):
    generator = np.random.default_rng(0)
    for number in range(count):
        (root / str(number % 2)).mkdir(parents=True, exist_ok=True)
        coarse = Image.fromarray(generator.integers(0, 256, (size[1] // 12, size[0] // 12, 3), np.uint8))
        coarse.resize(size, Image.Resampling.BICUBIC).save(root / str(number % 2) / f"{number}.jpg", quality=85)
    return root


def main(scratch):
    from functools import partial

    from mindspore import dataset
    from mindspore.dataset import vision

    for number in range(1, 6):
        np.random.default_rng(number).integers(0, 10, (10_000, 3073), np.uint8).tofile(
            scratch / f"data_batch_{number}.bin"
        )
    steps, operations = (
        [data.RandomCrop(32, 4), data.FlipItem()],
        [vision.RandomCrop(32, 4), vision.RandomHorizontalFlip()],
    )
    native = partial(dataset.Cifar10Dataset, str(scratch), "train")
    rows = [
        compare("CIFAR-shaped: crop, flip, normalise", data.CIFAR10(scratch), steps, native, operations, (3, 32, 32))
    ]
    for size, side, count in [((500, 375), 224, 768), ((1600, 1200), 224, 192), ((96, 96), 64, 3072)]:
        root = photographs(scratch / str(size[0]), size, count)
        operations = [vision.Decode(), vision.Resize(side), vision.RandomCrop(side), vision.RandomHorizontalFlip()]
        name, native = (
            f"JPEG {size[0]}x{size[1]} to {side}: resize, crop, flip, normalise",
            partial(dataset.ImageFolderDataset, str(root)),
        )
        source, bucket = data.ImageFolderSource(root), data.FixedBucket(side)
        rows.append(compare(name, source, [data.FlipItem()], native, operations, (3, side, side), bucket=bucket))
    table("Samples a second, best of 3.", ["job", "neko-cfg", "MindSpore", "ratio"], rows)


if __name__ == "__main__":
    prepare()
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
