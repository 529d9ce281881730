"""What a metric of the user's own is handed: whole batches, or a row for each label that counts."""

import mindspore
import numpy as np
import pytest
from PIL import Image

from neko_cfg.evaluate import Accuracy, FunctionMetric, Metric
from neko_cfg.evaluate.metrics import Metrics

LOGITS = np.arange(24.0).reshape(2, 4, 3)  # (batch, time, classes)
LABELS = np.array([[0, 9, 2, 1], [1, 0, 9, 9]])
IS_KEPT = LABELS != 9


class Spy(Metric):
    def totals(self, *values, weight=None):
        self.seen = [*values] if weight is None else [*values, weight]
        return 1, 1


def scored(metric, *batches, ignore_index=9, class_axis=None, **keywords):
    metrics = Metrics(metric)
    metrics.adapt(None, None, ignore_index, class_axis)
    return metrics.score((list(batch), keywords) for batch in batches)


def assert_same(arrays, wanted):
    assert [array.tolist() for array in arrays] == [array.tolist() for array in wanted]


def test_ignored_labels_are_taken_out_of_every_array_of_their_shape():
    by_position, by_sample = LABELS * 0.5, np.array([3, 4])
    scored(spy := Spy(), (LOGITS, LABELS, by_sample), weight=by_position)
    assert_same(spy.seen, [LOGITS[IS_KEPT], LABELS[IS_KEPT], by_sample, by_position[IS_KEPT]])


def test_ignored_labels_are_taken_out_of_predicted_classes_too():
    scored(spy := Spy(), (LABELS + 1, LABELS))
    assert_same(spy.seen, [LABELS[IS_KEPT] + 1, LABELS[IS_KEPT]])


def test_a_batch_of_nothing_but_ignored_labels_comes_empty():
    scored(spy := Spy(), (LOGITS, np.full_like(LABELS, 9)))
    assert [array.shape for array in spy.seen] == [(0, 3), (0,)]


@pytest.mark.parametrize(
    "batch",
    [(LOGITS, LABELS % 3), (LOGITS, LABELS * 1.0), (LOGITS, LABELS.ravel()), (LABELS,)],
    ids=["none ignored", "quantities", "not labels of these outputs", "no labels"],
)
def test_any_other_batch_comes_whole(batch):
    scored(spy := Spy(), batch)
    assert_same(spy.seen, batch)


def test_a_metric_that_takes_ignored_labels_gets_them():
    spy = Spy()
    spy.takes_ignored = True
    scored(spy, (LOGITS, LABELS))
    assert_same(spy.seen, [LOGITS, LABELS])


class Shapes:
    """Has the three methods of MindSpore's metrics."""

    def clear(self):
        self.shapes = []

    def update(self, *values, weight=None):
        self.shapes += [list(array.shape) for array in (*values, weight) if array is not None]

    def eval(self):
        return self.shapes


@pytest.mark.parametrize(
    "batches, class_axis, shapes",
    [
        ([[(2, 3, 4), (2, 4)]] * 2, 1, [[4, 3, 4], [4, 4]]),
        ([[(2, 4, 3), (2, 4)]] * 2, -1, [[16, 3], [16]]),
        ([[(2, 4, 3), (2, 4, 3)]] * 2, -1, [[4, 4, 3], [4, 4, 3]]),
        ([[(2, 4, 3)]] * 2, -1, [[4, 4, 3]]),
        ([[(2, 4, 3), (2, 4)], [(2, 5, 3), (2, 5)]], None, [[18, 3], [18]]),
    ],
    ids=["classes second", "classes last", "soft labels", "no labels", "ragged"],
)
def test_a_foreign_metric_gets_one_batch_with_the_classes_on_the_second_axis(batches, class_axis, shapes):
    arrays = [[np.zeros(shape, int) for shape in batch] for batch in batches]
    assert scored(Shapes(), *arrays, class_axis=class_axis) == {"shapes": shapes}


def test_a_keyword_reaches_a_foreign_metric_or_a_function_only_if_it_takes_it():
    metrics = dict(
        foreign=Shapes(),
        weighted=lambda labels, predictions, weight: weight.sum(),
        plain=lambda labels, predictions: len(labels),
    )
    batch = np.zeros(2), np.zeros(2)
    assert scored(metrics, batch, batch, weight=np.array([1, 2])) == dict(foreign=[[4]] * 3, weighted=6, plain=4)


def test_only_the_second_parameter_of_a_function_asks_for_probabilities():
    assert scored(lambda labels, said, probabilities=None: said, (np.eye(2), np.arange(2))) == {"lambda": [0, 1]}


def test_each_scoring_starts_afresh():
    metrics = Metrics([Accuracy(), FunctionMetric(lambda labels, predictions: len(labels))])
    scores = [metrics.score([([np.eye(2), np.array(labels)], {})]) for labels in ([0, 1], [1, 0])]
    assert scores == [{"acc": 1, "lambda": 2}, {"acc": 0, "lambda": 2}]


def test_a_score_is_a_plain_number_a_list_or_a_picture():
    picture = Image.new("RGB", (1, 1))
    values = dict(tensor=mindspore.Tensor(2.0), pair=(np.float32(1), np.arange(2)), picture=picture)
    metrics = {name: lambda labels, predictions, value=value: value for name, value in values.items()}
    scores = scored(metrics, (np.zeros(1), np.zeros(1)))
    assert (scores, type(scores["tensor"])) == (dict(tensor=2, pair=[1, [0, 1]], picture=picture), float)
