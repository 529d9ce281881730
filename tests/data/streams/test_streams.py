import io
import itertools
import json
import random
import tarfile
import tracemalloc

import numpy as np
import pytest
from PIL import Image

from neko_cfg.data import BaseDataset, DataError, FixedBucket, RatioBucket, Split, StreamSource, TarSource, Tokenize
from neko_cfg.data.handler import LoadImageHandler
from neko_cfg.data.lists import as_loader
from neko_cfg.train import resume


def numbers(count=23):
    return ({"input": np.float32([index]), "label": index} for index in range(count))


def loader(source, training=True, batch_size=4, dataset=None, **options):
    return as_loader(BaseDataset(source, batch_size=batch_size, **dataset or {}), training, **options)


def labels(batches):
    return [label for batch in batches if batch.size for label in batch.data["label"].tolist()]


@pytest.mark.parametrize("buffer", [5, 23, 100])
def test_each_epoch_has_each_sample_once_in_an_order_that_the_seed_decides(buffer):
    source = StreamSource(numbers, buffer)
    first, second = (labels(loader(source).epoch(epoch)) for epoch in (0, 1))
    assert sorted(first) == sorted(second) == labels(loader(source, training=False).epoch(0)) == list(range(23))
    assert second != first == labels(loader(source, workers=0).epoch(0)) != labels(loader(source, seed=1).epoch(0))
    assert all(label < place + buffer for place, label in enumerate(first))
    assert labels(loader(source).epoch(0, start=2)) == first[8:]
    assert labels(loader(source, dataset=dict(drop_last=True)).epoch(0)) == first[:20]


def test_ranks_share_each_batch_and_take_as_many_steps():
    source = StreamSource(lambda: numbers(25), 7)
    whole = [batch.data["label"].tolist() for batch in loader(source, batch_size=12).epoch(0)]
    for rank in range(3):
        totals = iter([[12], [12], [1], [0]])
        own = list(loader(source, rank=rank, ranks=3, summed=lambda _, totals=totals: next(totals)).epoch(0))
        assert [labels([batch]) for batch in own] == [batch[rank::3] for batch in whole]


@pytest.mark.parametrize("count", [1, 9])
def test_a_rank_whose_generator_ends_sooner_keeps_step_with_fillers(count):
    totals = iter([[8], [8], [4], [0]])
    own = loader(StreamSource(lambda: numbers(count)), rank=1, ranks=2, summed=lambda _: next(totals))
    batches = list(own.epoch(0, start=1))
    assert [(batch.size, batch.total) for batch in batches] == [(0, 8), (0, 8), (0, 4)]
    assert all(len(batch.data["label"]) for batch in batches)


def test_a_generators_global_draws_are_seeded_unbroken_and_its_own():
    def drawing():
        return ({"label": [np.random.randint(1000), random.randrange(1000)]} for _ in range(70))

    def seeding_itself():
        np.random.seed(3)
        return ({"label": np.random.rand()} for _ in range(70))

    np.random.seed(0)
    first, again, second = (labels(loader(StreamSource(drawing)).epoch(epoch)) for epoch in (0, 0, 1))
    assert first == again != second
    assert labels(loader(StreamSource(seeding_itself)).epoch(0)) == np.random.RandomState(3).rand(70).tolist()
    assert np.random.rand() == np.random.RandomState(0).rand()


def test_a_generator_may_fill_one_array_again_and_ask_for_the_epoch():
    def refilling(epoch):
        sample = {"label": np.zeros((), int)}
        for index in itertools.count():
            sample["label"][...] = 100 * epoch + index
            yield sample

    assert sorted(labels(loader(StreamSource(refilling, 4, limit=9)).epoch(2))) == list(range(200, 209))


def test_an_endless_stream_takes_flat_memory(monkeypatch):
    monkeypatch.setattr("neko_cfg.data.workers._WORTH_STARTING", float("inf"))  # tracing makes any step look costly
    batches = loader(StreamSource(lambda: ({"input": np.zeros(2500, "f")} for _ in itertools.count()), 50)).epoch(0)
    tracemalloc.start()
    try:
        assert sum(batch.size for batch in itertools.islice(batches, 500)) == 2000  # 20 MB
        assert tracemalloc.get_traced_memory()[1] < 3e6
    finally:
        tracemalloc.stop()


def test_labels_go_by_their_class_names():
    source = StreamSource(lambda: ({"label": label} for label in ("dog", 0, "cat")), classes=["dog", "cat"])
    batches = loader(source)
    batches.dataset.use_classes(["ant", "cat", "dog"])
    assert (source.num_classes, labels(batches.epoch(0))) == (2, [2, 2, 1])
    with pytest.raises(DataError, match=r"label -1 is not the index[^$]*sample 0 of the stream"):
        loader(StreamSource(lambda: [{"label": -1}], classes="ab")).one_batch()


def test_a_vocabulary_is_fitted_to_the_start_of_an_endless_stream():
    source = StreamSource(lambda: itertools.cycle([{"text": "b a b"}] * 4 + [{"text": "c " * 9}]))
    assert loader(source, dataset=dict(handler=Tokenize("words"))).one_batch()["input"].tolist() == [[2, 3, 2]] * 4


def test_what_a_stream_cannot_do_is_refused():
    def failing():
        yield from numbers(40)
        raise OSError("the line is down")

    once = numbers()
    used_up = loader(StreamSource(lambda: once))
    list(used_up.epoch(0))
    shapes = StreamSource(lambda: ({"image": np.zeros(shape, np.uint8)} for shape in [(8, 32, 3), (32, 8, 3)] * 2))
    for action, message in [
        (lambda: StreamSource(numbers()), "Give the function itself"),
        (lambda: StreamSource(numbers, limit=0), "limit must be"),
        (lambda: Split(StreamSource(numbers)), "cannot be split"),
        (lambda: BaseDataset(dict(one=StreamSource(numbers), two=[(1, 2)])), "no other source"),
        (lambda: list(used_up.epoch(1)), "no sample in epoch 2"),
        (lambda: list(loader(StreamSource(failing)).epoch(0)), r"the line is down\s+on sample 40 of the stream"),
        (lambda: loader(shapes, dataset=dict(bucket=RatioBucket(256))).one_batch(), "would split a batch"),
    ]:
        with pytest.raises(DataError, match=message):
            action()


@pytest.mark.parametrize("change", ["none", "draws", "shorter", "late"])
def test_a_resume_is_refused_unless_the_generator_repeats(change):
    def read(count=400, late=0):
        return ({"label": index + late * (index > 150)} for index in range(count))

    first = loader(StreamSource(read))
    list(itertools.islice(first.epoch(0), 60))
    again = {
        "none": read,
        "draws": lambda: ({"label": label} for label in np.random.default_rng().permutation(400)),
        "shorter": lambda: read(100),
        "late": lambda: read(late=1),
    }[change]
    for repeatable in (True, False):
        (resumed := loader(StreamSource(again, repeatable=repeatable))).load_state_dict(first.state_dict())
        if repeatable and change != "none":
            with pytest.raises(DataError, match="repeatable=False"):
                next(resumed.epoch(0, 60))
            assert resumed.state_dict() == first.state_dict()
        else:
            assert len(labels(resumed.epoch(0, 60))) == (0 if change == "shorter" else 160)


STREAMS = """
def drawn(seed=None):
    generator = np.random.default_rng(seed)
    while True:
        yield dict(input=generator.normal(size=4), label=0)
"""


def test_a_run_does_not_resume_in_the_middle_of_an_unseeded_stream(runs):
    body = "data_train=dict(one=BaseDataset(StreamSource(drawn, _replace_=True))), train=dict(train_steps=2, compile=False)"
    run = runs.train(body, STREAMS, ["train.train_epochs=None"]).folder.path
    for _ in range(2):
        with pytest.raises(DataError, match="other samples than before"):
            resume(run, ["train.train_steps=4"])
    assert resume(run, ["train.train_steps=4", "+data_train.one.source.repeatable=False"]).step == 4


@pytest.mark.parametrize(
    "data, fix",
    [
        ("BaseDataset(StreamSource(drawn))", "limit"),
        ("ds.GeneratorDataset(lambda: map(tuple, map(dict.values, drawn())), ['input', 'label']).batch(2)", "take"),
        ("ds.NumpySlicesDataset(points(4).arrays).batch(2).repeat()", "take"),
    ],
)
def test_an_endless_evaluation_stream_is_refused_before_training(runs, monkeypatch, data, fix):
    for module in ("loader", "streams.loader"):
        monkeypatch.setattr(f"neko_cfg.data.{module}.LONGEST_SCORED", 50)
    above = f"import mindspore.dataset as ds\n{STREAMS}\ndef scored():\n    return {data}"
    runs.work.refusal(lambda: runs.train("evaluator=Evaluator(scored(), _replace_=True)", above), fix)


def pack(path, files, mode="w"):
    with tarfile.open(path, mode) as archive:
        for name, content in files.items():
            header = tarfile.TarInfo(name)
            header.size = len(content)
            archive.addfile(header, io.BytesIO(content))
    return path


def saved(save):
    save(stream := io.BytesIO())
    return stream.getvalue()


def files_of(index):
    return {
        f"./v1.0/{index}.png": saved(lambda file: Image.new("RGB", (5 + index, 6), (index, 0, 0)).save(file, "PNG")),
        f"./v1.0/._{index}.png": b"what macOS adds",
        f"./v1.0/{index}.cls": f"{index}\n".encode(),
        f"./v1.0/{index}.txt": f"猫 {index}".encode(),
        f"./v1.0/{index}.depth.npy": saved(lambda file: np.save(file, np.float32(index / 2))),
        f"./v1.0/{index}.json": json.dumps({"score": index, f"tag {index}": ["x"] * index}).encode(),
    }


@pytest.fixture
def shards(tmp_path):
    for shard in range(3):
        files = {name: content for index in range(4) for name, content in files_of(4 * shard + index).items()}
        pack(tmp_path / f"part-0{shard}.tar", files | {"README": b""}, "w:gz" if shard == 1 else "w")
    return tmp_path


@pytest.mark.parametrize("pattern", ["part-{00..02}.tar", "part-*.tar", ""])
def test_the_files_of_one_name_in_a_shard_are_one_sample(shards, pattern):
    steps = dict(handler=[LoadImageHandler(), FixedBucket.handler], bucket=FixedBucket(4))
    batch = loader(TarSource(shards / pattern), training=False, batch_size=20, dataset=steps).one_batch()
    assert batch.keys() == {"image", "label", "text", "depth", "json"}
    assert (
        batch["label"].tolist()
        == [one["score"] for one in batch["json"]]
        == (batch["depth"] * 2).tolist()
        == [*range(12)]
    )
    assert np.asarray(batch["image"])[:, 0, 0, 0].tolist() == [*range(12)]
    assert batch["text"] == [f"猫 {index}" for index in range(12)]


def test_training_takes_the_shards_in_a_new_order(shards):
    orders = {tuple(labels(loader(TarSource(shards, 0)).epoch(epoch))) for epoch in range(4)}
    assert len(orders) > 1
    assert all(sorted(order) == list(range(12)) for order in orders)


@pytest.mark.parametrize("shard", [0, 1])
def test_a_shard_that_is_cut_short_anywhere_is_named(shards, shard):
    path = shards / f"part-0{shard}.tar"
    whole = path.read_bytes()
    for end in (0, 100, 512, len(whole) // 2) if shard else (0, 100, 520, 1024, 1100, 6144):
        path.write_bytes(whole[:end])
        with pytest.raises(DataError, match=rf"cut short[^$]*{path.name}"):
            list(loader(TarSource(path)).epoch(0))


def test_bad_shards_are_refused_with_their_place(shards):
    pickled = saved(lambda file: np.save(file, np.array([{}])))
    for files, message in [
        ({"a.cls": b"cat"}, r"cannot read a\.cls[^$]*a in .*bad\.tar"),
        ({"a.npy": pickled}, r"cannot read a\.npy"),
        ({"a.png": b"", "a.jpg": b""}, "two files of one sample would be its 'image'"),
    ]:
        with pytest.raises(DataError, match=message):
            loader(TarSource(pack(shards / "bad.tar", files))).one_batch()
    with pytest.raises(DataError, match=r"no shard at .*part-03\.tar"):
        TarSource(shards / "part-{00..03}.tar")
