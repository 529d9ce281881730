"""fastai's data API, from file names to batches. It writes its images and pictures to the given folder."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

from neko_cfg.data import (
    Categorize,
    Datasets,
    Digits,
    FlipItem,
    IntToFloatTensor,
    ItemTransform,
    PILImage,
    PILMask,
    Pipeline,
    RandomSplitter,
    RegexLabeller,
    Resize,
    TfmdDL,
    TfmdLists,
    ToTensor,
    Transform,
    aug_transforms,
    fastuple,
    get_image_files,
    parent_label,
    show_at,
    show_titled_image,
    uniqueify,
    using_attr,
)  # fmt: skip

folder = Path(sys.argv[1])
digits = Digits()[:100]
for number, (pixels, digit) in enumerate(zip(digits["image"], digits["label"], strict=True)):
    (folder / "images" / str(digit)).mkdir(parents=True, exist_ok=True)
    PILImage.create(pixels).save(folder / "images" / str(digit) / f"digit{digit}_{number}.png")

# One file, by hand: a path becomes an array, and a label an index and back.
items = get_image_files(folder / "images")
image = ToTensor()(PILImage.create(items[0]))
categorize = Categorize(vocab=["0", "1"])
print("by hand:", image.shape, categorize.decode(categorize(parent_label(items[0]))))

# A pipeline chains steps, and can undo them to show the result.
pipeline = Pipeline([PILImage.create, ToTensor()])
pipeline.show(pipeline(items[0]), figsize=(1, 1), cmap="Greys").save(folder / "one.png")


# A transform of your own: `setups` fits it, `encodes` applies it, `decodes` undoes it.
class Captioned(fastuple):
    def show(self, ctx=None, **style):
        return show_titled_image(self, ctx=ctx, **style)


labeller = using_attr(RegexLabeller(pat=r"^(.*)_\d+.png$"), "name")


class ImageAndLabel(ItemTransform):
    order = -5  # first, wherever it is listed

    def setups(self, items):
        self.vocab, self.o2i = uniqueify(map(labeller, items), sort=True, bidir=True)

    def encodes(self, path):
        return PILImage.create(path), self.o2i[labeller(path)]

    def decodes(self, pair):
        return Captioned(pair[0], self.vocab[pair[1]])


pipeline = Pipeline([Resize(16), ImageAndLabel(), FlipItem(p=1), ToTensor()])
pipeline.setup(items)
print(pipeline, "with", len(pipeline.vocab), "classes")
print("shown as:", pipeline.show(pipeline(items[0])).title)

# TfmdLists: one pipeline over all the items, fitted to the training split.
splits = RandomSplitter(seed=42)(items)
lists = TfmdLists(items, [Resize(16), ImageAndLabel(), FlipItem(p=0.5), ToTensor()], splits=splits)
print("splits:", len(lists.train), len(lists.valid), show_at(lists.train, 0).title)
loaders = lists.dataloaders(bs=16, after_batch=[IntToFloatTensor(), *aug_transforms()])
loaders.show_batch().save(folder / "batch.png")


# One method for each type: other values pass through.
class Enlarge(Transform):
    order = 1

    def __init__(self, side):
        self.size = (side, side)

    def encodes(self, image: PILImage):
        return image.resize(self.size, Image.Resampling.BILINEAR)

    def encodes(self, mask: PILMask):  # noqa: F811
        return mask.resize(self.size, Image.Resampling.NEAREST)


# Datasets: several pipelines side by side, giving tuples.
datasets = Datasets(items, [[PILImage.create, Enlarge(24), ToTensor(), IntToFloatTensor()], [labeller, Categorize()]])
image, label = datasets.decode(datasets[0])
print("decoded:", image.shape, label, datasets.show(datasets[0]).title)

datasets = Datasets(items, [[PILImage.create], [labeller, Categorize()]], splits=splits)
after_item = [Enlarge(24), ToTensor(), IntToFloatTensor()]
loaders = datasets.dataloaders(bs=16, after_item=after_item)
images, labels = TfmdDL(datasets, bs=16, after_item=after_item).one_batch()
print("batch:", images.shape, images.dtype, labels.shape)

# New files go through the same steps, without labels.
print("test set:", np.concatenate([images for (images,) in loaders.test_dl(items[:20])]).shape)
