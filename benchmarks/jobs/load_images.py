"""Three epochs of one job of loader.py, by one library: python load_images.py LIBRARY FOLDER SIDE STEP WORKERS

The clock runs from listing the files to the last batch, so it includes starting workers, but not the imports.
"""

import json
import random
import sys
import time
from pathlib import Path

import numpy as np
from photograph_steps import scribbled, scribbled_array
from PIL import Image

MEAN, STD = np.array([0.49, 0.48, 0.45], np.float32), np.array([0.25, 0.24, 0.26], np.float32)
BATCH, EPOCHS = 64, 3


def neko(root, side, has_step, workers):
    from neko_cfg import data
    from neko_cfg.data.handler import HandlerChain, ImageHandler, LoadImageHandler

    yield
    is_arrays = root.name == "arrays"
    steps = [data.RandomCrop(side, 4)] * is_arrays + [scribbled] * has_step + [data.FlipItem()]
    chain = HandlerChain(
        load=LoadImageHandler(),
        bucket=data.FixedBucket.handler,
        image=ImageHandler([*steps, data.Normalize(MEAN, STD)]),
    )
    source = data.CIFAR10(root) if is_arrays else data.ImageFolderSource(root)
    loader = data.Loader(data.BaseDataset(source, chain, bucket=data.FixedBucket(side), batch_size=BATCH))
    while True:
        yield (batch["image"] for batch in loader)


def mindspore(root, side, has_step, workers):
    from mindspore import dataset
    from mindspore.dataset import vision

    yield
    if root.name == "arrays":
        rows, first = (
            dataset.Cifar10Dataset(str(root), "train", num_parallel_workers=workers),
            [vision.RandomCrop(side, 4)],
        )
    else:
        rows = dataset.ImageFolderDataset(str(root), num_parallel_workers=workers)
        first = [vision.Decode(), vision.Resize(side), vision.RandomCrop(side)]
    last = [
        vision.RandomHorizontalFlip(),
        vision.Normalize((MEAN * 255).tolist(), (STD * 255).tolist()),
        vision.HWC2CHW(),
    ]
    for operations in [first, [scribbled_array], last] if has_step else [first + last]:
        in_processes = operations == [scribbled_array] and workers > 1
        rows = rows.map(operations, "image", num_parallel_workers=workers, python_multiprocessing=in_processes)
    batches = rows.batch(BATCH).create_dict_iterator(EPOCHS, output_numpy=True)
    while True:
        yield (batch["image"] for batch in batches)


def pytorch(root, side, has_step, workers):
    """With the calls of Pillow and PyTorch that torchvision's transforms would make."""
    import torch

    yield
    mean, std = (torch.from_numpy(values)[:, None, None] for values in (MEAN, STD))
    if is_arrays := root.name == "arrays":
        rows = np.concatenate([np.fromfile(file, np.uint8) for file in root.iterdir()]).reshape(-1, 3073)
        items = np.ascontiguousarray(rows[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1))
    else:
        items = sorted(root.glob("*/*.jpg"))

    class Pictures(torch.utils.data.Dataset):
        def __len__(self):
            return len(items)

        def __getitem__(self, index):
            if is_arrays:
                image = Image.fromarray(items[index]).crop((-4, -4, side + 4, side + 4))
            else:
                image = Image.open(items[index]).convert("RGB")
                image = image.resize([side * length // min(image.size) for length in image.size], Image.BILINEAR)
            left, top = (random.randint(0, length - side) for length in image.size)
            image = image.crop((left, top, left + side, top + side))
            image = scribbled(image) if has_step else image
            image = image.transpose(Image.FLIP_LEFT_RIGHT) if random.random() < 0.5 else image
            pixels = torch.from_numpy(np.array(image)).permute(2, 0, 1).contiguous()
            return pixels.float().div_(255).sub_(mean).div_(std), index % 2

    loader = torch.utils.data.DataLoader(Pictures(), BATCH, True, num_workers=workers, persistent_workers=workers > 0)
    while True:
        yield (images.numpy() for images, _ in loader)


if __name__ == "__main__":
    library, root, (side, has_step, workers) = sys.argv[1], Path(sys.argv[2]), map(int, sys.argv[3:])
    epochs = globals()[library](root, side, bool(has_step), workers)
    next(epochs)
    seconds, count = [], 0
    for _ in range(EPOCHS):
        start = time.perf_counter()
        for images in next(epochs):
            assert images.shape[1:] == (3, side, side) and images.dtype == np.float32
            count += len(images)
        seconds.append(time.perf_counter() - start)
    print(json.dumps({"samples": count, "speed": count / sum(seconds), "epochs": seconds}))
