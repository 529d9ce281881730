import os

import numpy as np
import pytest

from neko_cfg import ConfigError
from neko_cfg.data import ArraySource, BaseDataset, StreamSource
from neko_cfg.data.lists import as_loader
from neko_cfg.train import resume
from neko_cfg.train.feed import Feed

STREAMS = """
import itertools, mindspore.dataset

def drawn(count=None):
    for _ in itertools.islice(itertools.count(), count):
        values = np.random.normal(size=4).astype("float32")
        yield dict(input=values, label=int(values[:3].argmax()))

def listed(count, seed=0):
    yield from (points(count, seed)[index] for index in range(count))

def rows(count):
    return ((sample["input"], np.int32(sample["label"])) for sample in drawn(count))

def generated(count=None):
    return mindspore.dataset.GeneratorDataset(partial(rows, count), ["input", "label"]).batch(4)

class Count(Metric):
    def totals(self, prediction, label):
        return len(label), 1
    def score(self, totals):
        return totals[0]
"""


def stream(count, batch_size=2):
    source = StreamSource(lambda epoch: ({"label": 100 * epoch + index} for index in range(count)))
    return as_loader(BaseDataset(source, batch_size=batch_size), True, workers=0)


def sized(count):
    return as_loader(BaseDataset(ArraySource(label=np.arange(count)), batch_size=2), True, shuffle=False)


def taken(feed, steps, dataset=0):
    """For each step its labels, and then the position."""
    found = []
    for _ in range(steps):
        labels = [label for part in feed.peek() for label in part.batches[dataset]["label"].tolist()]
        feed.advance()
        found.append((labels, feed.epochs, feed.steps))
    return found


@pytest.mark.parametrize(("count", "last"), [(5, [4]), (8, [4, 5, 6, 7])])
def test_the_last_step_of_a_streams_epoch_knows_that_it_is(count, last):
    feed = Feed({"one": stream(count)}, accumulation=2)
    assert (feed.steps_per_epoch, feed.steps_until(3)) == (None, None)
    assert taken(feed, 3) == [([0, 1, 2, 3], 0, 1), (last, 1, 0), ([100, 101, 102, 103], 1, 1)]


def test_beside_a_dataset_with_a_length_a_stream_runs_on_through_the_epochs():
    feed = Feed({"stream": stream(5), "sized": sized(4)}, accumulation=1)
    assert taken(feed, 4) == [([0, 1], 0, 1), ([2, 3], 1, 0), ([4], 1, 1), ([100, 101], 2, 0)]


@pytest.mark.parametrize("other", [lambda: stream(3), lambda: stream(50), lambda: sized(9)])
def test_a_feed_goes_on_from_any_step_as_it_would_have(other):
    def new():
        return Feed({"one": stream(7), "other": other()}, accumulation=2)

    for dataset in (0, 1):
        unbroken = taken(new(), 7, dataset)
        for stop in range(6):
            taken(first := new(), stop)
            first.peek()
            (second := new()).load_state_dict(first.state_dict())
            assert taken(second, 7 - stop, dataset) == unbroken[stop:]


def test_a_stream_goes_on_at_the_same_sample_with_another_batch_size_or_else_with_the_next_epoch():
    taken(first := Feed({"one": stream(20)}, 1), 3)
    for loader, labels in [(stream(20, batch_size=3), [6, 7, 8]), (stream(4), [100, 101])]:
        (second := Feed({"one": loader}, 1)).load_state_dict(first.state_dict())
        assert taken(second, 1)[0][0] == labels


def test_a_length_that_changes_while_the_state_loads_is_read_again():
    feed = Feed({"one": sized(8)}, 1)
    feed.loaders["one"] = sized(16)
    feed.load_state_dict({"epochs": 1, "steps": 2, "steps_per_epoch": 4})
    assert (feed.steps, feed.steps_per_epoch) == (4, 8)


def test_a_stream_trains_and_is_scored_like_the_same_samples_in_arrays(runs):
    arrays = "data_train=dict(one=Loader(BaseDataset(points(44), batch_size=8), shuffle=False, _replace_=True))"
    streams = """data_train=dict(one=dict(source=StreamSource(partial(listed, 44), classes='abc', _replace_=True))),
        evaluator=dict(dataset=dict(source=StreamSource(partial(listed, 11, 1), classes='abc', _replace_=True)))"""
    one, other = runs.train(arrays), runs.train(streams, STREAMS)
    assert runs.distance(runs.weights(one), runs.weights(other)) == 0
    for key in ("step", "epoch", "eval/acc", "eval/loss"):
        assert runs.column(one, key) == runs.column(other, key)


def test_an_endless_stream_resumes_exactly(runs, monkeypatch):
    body = "data_train=dict(one=dict(source=StreamSource(drawn, 20, _replace_=True))), train=dict(train_steps=9, train_epochs=None)"
    unbroken = runs.train(body, STREAMS)
    with monkeypatch.context() as patch:
        patch.setenv("STOP_AT", "4")
        stopped = runs.train(body, STREAMS)
    assert (stopped.step, resume(stopped.folder.path).step) == (5, 9)
    assert runs.distance(runs.weights(unbroken), runs.weights(stopped)) == 0


@pytest.mark.parametrize("data", ["generated()", "generated(8).repeat()"])
def test_an_endless_mindspore_dataset_starts(runs, data):
    body = f"data_train=replace(dict(one={data})), train=dict(train_steps=5, compile=False), evaluator=None"
    assert runs.column(runs.train(body, f"from neko_cfg import replace\n{STREAMS}"), "epoch") == [1] * 5


def test_a_schedule_counts_a_mindspore_generator_and_refuses_a_stream(runs):
    body = "data_train=replace(dict(one={})), train=dict(lr_scheduler=LinearSchedule(), compile=False), evaluator=None"
    above = f"from neko_cfg import replace\n{STREAMS}"
    assert runs.train(body.format("generated(10)"), above).total_steps == 6
    with pytest.raises(ConfigError, match="set train.train_steps"):
        runs.train(body.format("StreamSource(drawn)"), above)


@pytest.mark.slow
def test_two_ranks_on_streams_equal_one_and_end_together(runs):
    uneven = "def uneven():\n    return drawn(3 + 14 * int(os.environ.get('MS_NODE_ID', 0)))"
    body = """data_train=dict(one=dict(source=StreamSource(partial(drawn, 41), 10, _replace_=True), batch_size={})),
        evaluator=dict(_replace_=True,
            even=Evaluator(BaseDataset(StreamSource(partial(drawn, 9)), batch_size=4), dict(acc=Accuracy(), n=Count())),
            uneven=Evaluator(BaseDataset(StreamSource(uneven), batch_size=2), dict(n=Count())),
        )"""
    alone = runs.train(body.format(8), STREAMS + uneven)
    config, stopping = runs.config(body.format(4), STREAMS + uneven), os.environ | dict(STOP_AT="3")
    runs.work.neko("train", config, "+exp_dir=pair", "--procs", 2, env=stopping, status=130)
    runs.work.neko("train", "--resume", "pair")
    assert runs.distance(runs.weights("pair"), runs.weights(alone)) < 1e-6
    assert runs.column("pair", "eval/even/acc") == runs.column(alone, "eval/even/acc")
    assert runs.column("pair", "eval/even/n") == [9, 9]
    assert runs.column("pair", "eval/uneven/n") == [2 + 8] * 2  # the even places of 3, and the odd ones of 17
