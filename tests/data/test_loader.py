import numpy as np
import pytest
from mindspore.dataset import NumpySlicesDataset

from neko_cfg import data as D
from neko_cfg.data.handler import HandlerChain, ImageHandler
from neko_cfg.data.lists import as_loader

PIXELS = np.random.default_rng(0).integers(0, 256, (23, 6, 6, 1), np.uint8)


class Recording(D.Source):
    def __init__(self):
        self.read = []

    def __len__(self):
        return len(PIXELS)

    def __getitem__(self, index):
        self.read.append(index)
        return {"image": PIXELS[index], "label": index}


def loader(source=None, batch_size=4, drop_last=False, **options):
    handler = ImageHandler([D.RandomCrop(6, 2), D.FlipItem()])
    return D.Loader(
        D.BaseDataset(source or Recording(), handler, batch_size=batch_size, drop_last=drop_last), **options
    )


def samples(batches):
    return [
        (int(label), image.tobytes())
        for batch in batches
        if batch.size
        for label, image in zip(batch.data["label"], batch.data["image"], strict=True)
    ]


def test_samples_depend_only_on_seed_epoch_and_index():
    expected = samples(loader(workers=0).epoch(3))
    stacked = D.ArraySource(image=PIXELS, label=np.arange(23))
    for other in (loader(workers=3), loader(batch_size=7), loader(stacked), loader(stacked, workers=2)):
        assert samples(other.epoch(3)) == expected
    assert sorted(samples(loader().epoch(4))) != sorted(expected) != sorted(samples(loader(seed=1).epoch(3)))


def test_starting_late_reads_nothing_earlier():
    source = Recording()
    tail = samples(loader(source).epoch(1, start=4))
    assert tail == samples(loader().epoch(1))[16:]
    assert sorted(source.read) == sorted(index for index, _ in tail)


@pytest.mark.parametrize("training", [True, False])
def test_ranks_share_each_sample_once(training):
    shards = [list(loader(batch_size=2, training=training, rank=rank, ranks=11).epoch(0)) for rank in range(11)]
    assert {len(shard) for shard in shards} == {2}
    assert sorted(sample for shard in shards for sample in samples(shard)) == sorted(
        samples(loader(training=training).epoch(0))
    )


def test_only_training_drops_the_last_batch():
    assert [len(loader(drop_last=True, training=training)) for training in (True, False)] == [5, 6]
    assert len(loader(batch_size=99, drop_last=True)) == 1


def test_ratio_buckets():
    sizes = [(20, 40), (21, 40), (40, 20), (30, 30), (41, 20)] * 4
    source = [(np.zeros((*size, 3), np.uint8), size[1] / size[0]) for size in sizes]
    bucket = D.RatioBucket(target_area=16 * 16, step_size=2, num_bucket=3)
    batches = list(
        D.Loader(D.BaseDataset(source, HandlerChain(bucket=D.RatioBucket.handler), bucket=bucket, batch_size=3))
    )
    assert {batch["image"].shape[1:3] for batch in batches} == {(12, 22), (16, 16), (22, 12)}
    assert all(np.ptp(batch["label"]) < 0.2 for batch in batches)
    assert sum(len(batch["label"]) for batch in batches) == 20
    with pytest.raises(D.DataError, match="FixedBucket.handler"):
        list(D.Loader(D.BaseDataset(source)))


def test_a_mindspore_dataset():
    foreign = NumpySlicesDataset((PIXELS, np.arange(23)), ["data", "target"])
    batches = list(as_loader(foreign.batch(5), training=True).epoch(0))
    assert sorted(label for label, _ in samples(batches)) == list(range(23))
    with pytest.raises(D.DataError, match=r"\.batch\("):
        len(as_loader(foreign, training=True))


def test_shards_of_a_mindspore_dataset_are_kept_whole_and_in_step():
    def shard(rank, shards=2):
        rows = NumpySlicesDataset({"input": np.arange(12)}, shuffle=False, num_shards=shards, shard_id=rank)
        loader = as_loader(rows.take(6 - 3 * rank).batch(2), False, rank=rank, ranks=2)
        loader.summed = lambda numbers: [3, 2] if len(numbers) == 2 else numbers  # the lengths of both ranks
        return [batch.data["input"][: batch.size].tolist() for batch in loader.epoch(0)]

    assert (shard(0), shard(1)) == ([[0, 2], [4, 6], [8, 10]], [[1, 3], [5], []])
    with pytest.raises(D.DataError, match="num_shards=3"):
        shard(0, shards=3)


def test_a_built_in_step_inside_a_users_function_knows_whether_it_is_training():
    flip, images = D.FlipItem(p=1), np.arange(48, dtype=np.uint8).reshape(4, 2, 2, 3)
    dataset = D.BaseDataset(images, lambda sample: flip(sample))
    trained, scored = (D.Loader(dataset, training, shuffle=False).one_batch()["image"] for training in (True, False))
    assert np.array_equal(trained, images[:, :, ::-1]) and np.array_equal(scored, images)
