"""What each metric is given for each kind of label, and the labels and shapes at the edge of what it takes."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics as sk

from neko_cfg import ConfigError
from neko_cfg import evaluate as E
from neko_cfg.evaluate.adapters import FunctionMetric
from neko_cfg.evaluate.metric import Task, same_shape
from neko_cfg.evaluate.metrics import Metrics

LOGITS = np.array([[2.0, -1, 0.5], [-3, 1, 0.25], [1, -2, 4], [0.5, 3, -1]])
FLAGS = np.array([[1, 0, 0], [0, 1, 0], [1, 1, 1], [0, 0, 0]])
CLASSES, YES = np.array([0, 2, 2, 1]), FLAGS[:, 0]


def score(metric, *batch, **task):
    (metric,) = Metrics(metric).values()
    metric.task = Task(**task)
    metric.update(*batch)
    return metric.eval()


@pytest.mark.parametrize(
    "form, outputs, labels, task, wanted",
    [
        (None, LOGITS, CLASSES, {}, [0, 1, 2, 1]),
        (None, LOGITS[:, :1], YES, dict(classes=["no", "yes"]), [1, 0, 1, 1]),
        (None, LOGITS, FLAGS, dict(is_multi_label=True), LOGITS > 0),
        (None, LOGITS[:, :1], YES, {}, LOGITS[:, 0]),
        ("outputs", LOGITS, CLASSES, {}, LOGITS),
        ("classes", LOGITS[:, :2], YES, {}, [0, 1, 0, 1]),
        ("probabilities", LOGITS, CLASSES, {}, softmax(LOGITS, 1)),
        ("probabilities", LOGITS[:, :2], YES, {}, softmax(LOGITS[:, :2], 1)[:, 1]),
        ("probabilities", LOGITS[:, :1], YES, {}, expit(LOGITS[:, 0])),
        ("probabilities", LOGITS[:, :2], FLAGS[:, :2], dict(is_multi_label=True), expit(LOGITS[:, :2])),
    ],
)
def test_a_function_gets_the_labels_and_the_form_of_prediction_that_fits(form, outputs, labels, task, wanted):
    truth, said = score(FunctionMetric(lambda *both: both, predictions=form), outputs, labels, **task)
    assert (truth.tolist(), said.shape) == (labels.tolist(), np.shape(wanted))
    np.testing.assert_allclose(said, wanted)


def test_a_function_gets_maps_of_one_size_whole():
    maps = np.arange(24.0).reshape(2, 3, 4)
    assert score(lambda labels, predictions: predictions.shape, maps, maps) == (2, 3, 4)


def test_a_soft_label_counts_as_its_likeliest_class():
    assert score(E.Accuracy(), LOGITS, np.eye(3)[CLASSES] * 0.7 + 0.1) == 0.75
    assert score(E.Accuracy(), LOGITS[:, 0], np.array([0.6, 0.4, 0.9, 0.1])) == 0.75
    assert score(E.Accuracy(), LOGITS, CLASSES.astype(float)) == 0.75


def test_a_metric_finds_the_class_axis_and_skips_its_own_ignored_label():
    labels = np.array([[0, 2, 9, 1]])
    assert score(E.Accuracy(ignore_index=9), LOGITS[None], labels) == 2 / 3
    assert score(E.Accuracy(ignore_index=9), LOGITS.T[None], labels) == 2 / 3
    assert score(E.Accuracy(ignore_index=9), LOGITS.T[None], labels[:, None]) == 2 / 3


def test_classes_that_never_occur_do_not_lower_a_mean():
    logits, labels = LOGITS[:2], np.array([0, 1])
    assert [score(metric, logits, labels) for metric in (E.F1, E.MeanIoU, E.AUROC)] == [1, 1, 1]


def test_a_score_of_nothing_or_of_nan_is_nan():
    assert np.isnan(score(E.Accuracy(ignore_index=9), LOGITS, np.full(4, 9)))
    assert np.isnan(score(E.AUROC(), LOGITS, np.zeros(4, int)))
    assert np.isnan(score(E.AUROC(), LOGITS * [1, 1, np.nan], CLASSES))


def test_two_logits_rank_by_their_difference():
    logits = LOGITS[:, :2] * 1000
    assert score(E.AUROC(), logits, 1 - YES) == sk.roc_auc_score(1 - YES, logits[:, 1] - logits[:, 0]) == 1


@pytest.mark.parametrize("shape", [(2, 1, 3), (2, 3, 1)])
def test_a_single_output_may_have_an_axis_of_its_own(shape):
    values = np.arange(6).reshape(2, 3)
    for pair in ((values.reshape(shape), values), (values, values.reshape(shape))):
        assert [part.shape for part in same_shape(*pair)] == [shape, shape]


@pytest.mark.parametrize(
    "metric, outputs, labels, message",
    [
        (E.Accuracy(), LOGITS, np.array([0, 1, 2, 3]), "label 3, .* 0 to 2"),
        (E.Accuracy(), LOGITS, np.array([0, 1, 2, -1]), "label -1"),
        (E.Accuracy(), LOGITS, np.array([0, 1, 2, 0.5]), "label 0.5"),
        (E.Accuracy(), LOGITS[:, :1], CLASSES, "label 2, .* 0 to 1"),
        (E.MAE(), np.ones((2, 3, 2)), np.ones((2, 3)), "cannot compare"),
        (5, LOGITS, CLASSES, "not a metric"),
        ([E.MAE, E.MAE], LOGITS, LOGITS, "both called 'mae'"),
    ],
)
def test_what_lies_just_outside_is_refused(metric, outputs, labels, message):
    with pytest.raises(ConfigError, match=message):
        score(metric, outputs, labels)


def test_a_metric_of_exclusive_classes_refuses_flags():
    with pytest.raises(ConfigError, match="one class for each sample"):
        score(E.TopKAccuracy(1), LOGITS[:, :2], FLAGS[:, :2], is_multi_label=True)
