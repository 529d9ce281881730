from functools import partial

import mindspore
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.special import expit, softmax
from sklearn import metrics as sk

from neko_cfg import ConfigError
from neko_cfg import evaluate as E
from neko_cfg.evaluate.metrics import Metrics

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def scored(metrics, batches, classes=None, ignore_index=None, class_axis=None):
    metrics = Metrics(metrics)
    metrics.adapt(None, classes, ignore_index, class_axis)
    return metrics.score((list(batch), {}) for batch in batches)


def cut(size, *arrays):
    return [[array[start : start + size] for array in arrays] for start in range(0, len(arrays[0]), size)]


class Hits(E.Metric):
    def totals(self, prediction, label):
        return (prediction.argmax(1) == label).sum(), label.size


@settings(max_examples=25)
@given(
    st.integers(0, 999), st.integers(3, 5), st.integers(0, 2), st.sampled_from([1, -1]), st.sampled_from([255, -100])
)
def test_class_metrics_equal_scikit_learn_on_ragged_batches_with_ignored_labels(seed, count, axes, class_axis, ignored):
    generator, batches, rows, labels = np.random.default_rng(seed), [], [], []
    for _ in range(4):
        shape = (generator.integers(count + 1, 9), *generator.integers(1, 6, axes))
        logits, label = generator.normal(size=(*shape, count)), generator.integers(count, size=shape)
        label[generator.random(shape) < 0.3] = ignored
        label.flat[: count + 1] = [*range(count), ignored]
        batches.append((np.moveaxis(logits, -1, class_axis), label))
        rows.append(logits[label != ignored])
        labels.append(label[label != ignored])
    logits, truth = np.concatenate(rows), np.concatenate(labels)
    said, shares, matrix = logits.argmax(1), softmax(logits, 1), E.ConfusionMatrix()
    pairs = [
        (E.Accuracy(), sk.accuracy_score(truth, said)),
        (Hits(), sk.accuracy_score(truth, said)),
        (mindspore.train.Accuracy(), sk.accuracy_score(truth, said)),
        (E.TopKAccuracy(2), sk.top_k_accuracy_score(truth, logits, k=2)),
        (E.F1(), sk.f1_score(truth, said, average="macro")),
        (E.F1("micro"), sk.f1_score(truth, said, average="micro")),
        (E.MeanIoU(), sk.jaccard_score(truth, said, average="macro")),
        (E.AUROC(), sk.roc_auc_score(truth, shares, multi_class="ovr")),
        (E.Perplexity(), np.exp(sk.log_loss(truth, shares))),
        (partial(sk.recall_score, average="macro"), sk.recall_score(truth, said, average="macro")),
        (sk.log_loss, sk.log_loss(truth, shares)),
    ]
    metrics = {f"m{index}": metric for index, (metric, _) in enumerate(pairs)} | dict(matrix=matrix)
    *scores, picture = scored(metrics, batches, None, ignored, class_axis).values()
    assert scores == pytest.approx([expected for _, expected in pairs])
    assert isinstance(picture, Image.Image)
    np.testing.assert_array_equal(matrix.counts, sk.confusion_matrix(truth, said))


@settings(max_examples=15)
@given(st.integers(0, 999), st.integers(1, 9), st.sampled_from([(), (1,), (3,)]))
def test_yes_and_no_metrics_equal_scikit_learn(seed, size, outputs):
    generator, is_multiple = np.random.default_rng(seed), outputs == (3,)
    logits = generator.normal(size=(20, *outputs)).round(1)  # with ties
    truth = generator.integers(2, size=(20, 3) if is_multiple else 20)
    truth[0], truth[1] = 0, 1
    flat = logits.reshape(truth.shape)
    metrics = [kind(multi_label=is_multiple) for kind in (E.Accuracy, E.F1, E.MeanIoU, E.AUROC)]
    assert scored(metrics, cut(size, logits, truth)) == pytest.approx(
        dict(
            acc=1 - sk.hamming_loss(truth, flat > 0),
            f1=sk.f1_score(truth, flat > 0, average="macro" if is_multiple else "binary"),
            miou=sk.jaccard_score(truth, flat > 0, average="macro"),
            auroc=sk.roc_auc_score(truth, expit(flat)),
        )
    )


@settings(max_examples=20)
@given(st.integers(0, 999), st.integers(1, 9), st.sampled_from([1, 3]), st.sampled_from([0, 1e9]))
def test_regression_metrics_equal_scikit_learn(seed, size, outputs, offset):
    prediction, label = np.random.default_rng(seed).normal(offset, np.arange(outputs) + 1, (2, 20, outputs))
    functions = [sk.mean_absolute_error, sk.mean_squared_error, sk.root_mean_squared_error, sk.r2_score, sk.r2_score]
    scores = scored([E.MAE, E.MSE, E.RMSE, E.R2, sk.r2_score], cut(size, prediction, label.squeeze()))
    assert list(scores.values()) == pytest.approx([function(label, prediction) for function in functions], 1e-5)


def test_ragged_quantities_are_pooled():
    batches = [np.random.default_rng(length).normal(size=(2, 3, length)) for length in (2, 5)]
    prediction, label = np.hstack([batch.reshape(2, -1) for batch in batches])
    assert scored(E.R2(), batches)["r2"] == pytest.approx(sk.r2_score(label, prediction))


def test_a_function_that_ranks_gets_probabilities():
    logits, truth = np.array([[0, 1.0], [0, 2], [0, 3], [0, 4]]), np.array([0, 0, 1, 1])
    assert scored([sk.roc_auc_score, E.AUROC()], [(logits, truth)]) == dict(roc_auc_score=1, auroc=1)


@pytest.mark.parametrize(
    "metric, outputs, labels, message",
    [
        (E.MSE(), np.ones((2, 5, 3)), np.ones((2, 3, 5)), r"\(2, 5, 3\).*\(2, 3, 5\)"),
        (E.Accuracy(), np.ones((2, 7, 3, 5)), np.ones((2, 5, 3), int), "cannot compare"),
        (E.Accuracy(), np.ones((2, 4, 4)), np.ones((2, 4), int), "class_axis"),
        (E.Accuracy(), np.ones((2, 3)), np.ones((2, 3)), "multi_label"),
        (E.MeanIoU(), np.ones((2, 3)), np.array([0, 255]), "ignore_index"),
    ],
)
def test_what_does_not_fit_is_refused(metric, outputs, labels, message):
    with pytest.raises(ConfigError, match=message):
        scored(metric, [(outputs, labels)])


def test_a_keyword_goes_to_the_metrics_that_take_it():
    class Weight(E.Metric):
        def totals(self, prediction, label, weight):
            return weight.sum(), 1

    batch = [np.eye(2), np.arange(2)], dict(weight=np.array([2, 3]))
    assert Metrics([E.Accuracy(), Weight()]).score([batch]) == dict(acc=1, weight=5)
    with pytest.raises(ConfigError, match="'weight'"):
        Metrics(E.Accuracy()).score([batch])


def test_a_direction_is_declared_or_known():
    class Loss(mindspore.train.Accuracy):
        pass

    def own_error(labels, predictions):
        return 0

    given = [E.R2(), sk.f1_score, E.RMSE(), mindspore.train.MAE(), sk.log_loss, Loss(), own_error, Hits()]
    metrics = Metrics(given)
    assert [metrics.direction(name) for name in metrics] == [True] * 2 + [False] * 3 + [None] * 3
