import numpy as np
import pytest

from neko_cfg.data import BaseDataset, DataError, Split
from neko_cfg.data.lists import as_loader

datasets = pytest.importorskip("datasets")


@pytest.fixture
def rows():
    rows = datasets.Dataset.from_dict({"input": [[index, 0.5] for index in range(20)], "label": [0] * 15 + [1] * 5})
    return rows.cast_column("label", datasets.ClassLabel(names=["common", "rare"]))


def test_a_dataset_is_a_source_with_its_class_names(rows):
    held_out = BaseDataset(Split(rows, train=False))
    batch = as_loader(held_out, training=False).one_batch()
    assert (held_out.classes, batch["label"].tolist(), batch["input"].shape) == (
        ["common", "rare"],
        [0, 0, 0, 1],
        (4, 2),
    )


def test_rows_are_known_by_their_content_in_any_order(rows):
    forward, backward = (BaseDataset(one).sources["source"].digests() for one in (rows, rows.select(range(19, -1, -1))))
    assert len(set(forward)) == 20
    np.testing.assert_array_equal(forward, backward[::-1])


def test_an_iterable_dataset_is_a_stream_that_is_told_the_epoch(rows):
    loader = as_loader(rows.to_iterable_dataset(num_shards=4).shuffle(seed=0, buffer_size=8), training=True)
    first, second, again = (next(loader.epoch(epoch)).data["input"][:, 0].tolist() for epoch in (0, 1, 0))
    assert (loader.is_stream, loader.dataset.classes, sorted(first)) == (True, ["common", "rare"], list(range(20)))
    assert again == first != second


def test_all_splits_at_once_and_rows_without_labels_are_refused(rows):
    with pytest.raises(DataError, match="has the splits train, test"):
        BaseDataset(rows.train_test_split(seed=0))
    with pytest.raises(DataError, match="row 0 of this dataset has no label"):
        BaseDataset(rows.map(lambda row: {"label": -1}))
