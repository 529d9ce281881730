import numpy as np
import pytest

from neko_cfg import data as D

LABELS = np.repeat([0, 1, 2, 3], [300, 60, 30, 10])


def loader(sampler, batch_size=8, handler=None, **options):
    source = D.ArraySource("abcd", input=np.arange(400), label=LABELS)
    return D.Loader(D.BaseDataset(source, handler, batch_size=batch_size, sampler=sampler), **options)


@pytest.mark.parametrize(
    "sampler, shares",
    [
        (D.ClassBalanced(), [0.25] * 4),
        (D.SamplesPerClass(4), [0.25] * 4),
        (D.Weighted(dict(a=0, d=9)), [0, 1 / 3, 1 / 6, 1 / 2]),
        (D.Weighted(lambda sample: sample["label"] > 1), [0, 0, 0.75, 0.25]),
    ],
)
def test_draws_follow_the_weights_afresh_and_alike_on_a_resume_and_across_ranks(sampler, shares):
    def batches(loader, start=0):
        return [sorted(batch.data["input"]) for batch in loader.epoch(1, start)]

    orders = np.array([loader(sampler).order(epoch) for epoch in range(10)])
    assert orders.shape == (10, 400) and (orders[0] != orders[1]).any()
    assert np.bincount(LABELS[orders.ravel()]) / 4000 == pytest.approx(shares, abs=0.03)
    whole = batches(loader(sampler))
    assert batches(loader(sampler), 7) == whole[7:]
    halves = [batches(loader(sampler, 4, rank=rank, ranks=2)) for rank in range(2)]
    assert [sorted(one + other) for one, other in zip(*halves, strict=True)] == whole
    assert list(loader(sampler, training=False).order()) == list(range(400))


def test_each_rank_gets_whole_classes():
    for batch in loader(D.SamplesPerClass(4), rank=1, ranks=2):
        assert list(np.unique(batch["label"], return_counts=True)[1]) == [4, 4]
        assert len(set(batch["input"])) == 8


def test_a_sample_that_comes_twice_is_augmented_in_two_ways():
    batch = loader(D.Weighted(np.arange(400) == 5), handler=lambda _: {"noise": np.random.rand()}).one_batch()
    assert len(set(batch["noise"])) == 8


@pytest.mark.parametrize(
    "sampler, message",
    [(D.Weighted([1, 2]), "2 weights"), (D.Weighted(dict(e=1)), "'e'"), (D.SamplesPerClass(3), "no multiple")],
)
def test_mistakes(sampler, message):
    with pytest.raises(D.DataError, match=message):
        len(loader(sampler))
