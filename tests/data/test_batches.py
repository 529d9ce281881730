import numpy as np
import pytest

from neko_cfg import data as D
from neko_cfg.data.collate import for_network


def padded(samples, pad):
    batch = D.Loader(D.BaseDataset(samples, batch_handler=pad), training=False).one_batch()
    return {key: value.tolist() for key, value in batch.items()}


def test_pad_fills_and_says_what_is_real():
    samples = [{"input": [5, 6, 7], "label": np.uint8([1, 1, 1])}, {"input": [], "label": np.uint8([2])}]
    batch = padded(samples, D.Pad(input=0, label=-100, multiple=4))
    assert (batch["input"], batch["label"]) == ([[5, 6, 7, 0], [0] * 4], [[1, 1, 1, -100], [2, -100, -100, -100]])
    assert batch["input_valid"] == [[True] * 3 + [False], [False] * 4]
    for pad, message in ((D.Pad(), "invent a class"), (D.Pad(2, input=0), "over Pad's"), (None, r"Pad\(\)")):
        with pytest.raises(D.DataError, match=message):
            padded(samples, pad)


def test_a_sample_may_have_no_box():
    samples = [{"boxes": D.Boxes(rows, "label"), "label": [7] * len(rows)} for rows in ([], [[0, 0, 2, 2]])]
    assert padded(samples, D.Pad()) == {
        "boxes": [[[0, 0, 0, 0]], [[0, 0, 2, 2]]],
        "label": [[-100], [7]],
        "boxes_valid": [[False], [True]],
    }


@pytest.mark.parametrize("key", ["input", "label"])
@pytest.mark.parametrize("dtype", ["int64", "uint32", "uint64"])
def test_whole_numbers_never_wrap(key, dtype):
    assert for_network({key: np.array([1, 3_000_000_000], dtype)})[key].tolist() == [1, 3_000_000_000]
    assert for_network({"label": np.array([1, 2], dtype)})["label"].dtype == np.int32


def test_padding_cuts_no_fraction_off_a_shorter_sample():
    samples = [dict(input=[1, 2, 3]), dict(input=[0.5]), dict(input=[])]
    batch = D.Loader(D.BaseDataset(samples, batch_handler=D.Pad()), training=False).one_batch()
    assert batch["input"].tolist() == [[1, 2, 3], [0.5, 0, 0], [0, 0, 0]]


@pytest.mark.parametrize(
    "sample, expected",
    [
        (dict(label=-100), -100),
        (dict(label=-1), -1),
        (dict(label=np.float32([1, 0])), [0, 0, 1]),
        (dict(label=np.array([1, -100, 0])), [1, -100, 2]),
        (dict(label=np.array([1, 0]), boxes=D.Boxes([[0, 0, 1, 1]] * 2, labels="label")), [1, 2]),
    ],
)
def test_renumbering_keeps_ignored_labels_and_tells_flags_from_indices(sample, expected):
    source = D.IndexSource([sample])
    source.classes = ["dog", "cat"]
    (dataset := D.BaseDataset(source)).use_classes(["ant", "cat", "dog"])
    assert dataset[0]["label"].tolist() == expected
