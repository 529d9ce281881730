"""What each metric is given for each kind of label, and the labels and shapes at the edge of what it takes."""

import mindspore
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


def test_a_metric_reads_classes_from_the_axis_that_it_is_given():
    logits, labels = LOGITS[None, :3], CLASSES[None, :3]  # either axis would fit
    assert score(E.Accuracy(class_axis=-1), logits, labels, class_axis=1) == 2 / 3
    assert score(E.Accuracy(), logits.transpose(0, 2, 1), labels, class_axis=1) == 2 / 3
    with pytest.raises(ConfigError, match="class_axis"):
        score(E.Accuracy(), np.ones((3, 2, 2)), np.ones((3, 2), int))


@pytest.mark.parametrize(
    "outputs, labels",
    [((4, 1), (4, 1)), ((4, 1, 1), (4, 1)), ((2, 1, 1, 2), (2, 1, 1, 2)), ((2, 1, 2, 1), (2, 1, 2, 1))],
)
def test_a_single_output_needs_no_class_axis(outputs, labels):
    assert score(E.Accuracy(), LOGITS[:, 0].reshape(outputs), YES.reshape(labels)) == 0.75


def test_flags_of_a_mask_are_scored_by_class():
    logits, flags = (np.stack([part.T, part.T], 2)[None] for part in (LOGITS, FLAGS))
    wanted = sk.f1_score(FLAGS, LOGITS > 0, average="macro")
    assert score(E.F1(multi_label=True), logits, flags) == pytest.approx(wanted)


def test_two_flags_are_ranked_each_alone_and_one_that_is_always_set_is_left_out():
    logits, flags = LOGITS[:, ::2], FLAGS[:, :2]
    assert score(E.AUROC(multi_label=True), logits, flags) == pytest.approx(sk.roc_auc_score(flags, logits))
    assert score(E.AUROC(multi_label=True), logits, flags | [0, 1]) == sk.roc_auc_score(YES, logits[:, 0])


def test_shares_that_miss_one_by_more_than_rounding_are_refused():
    assert score(E.Accuracy(), LOGITS, np.eye(3)[CLASSES] * 0.995) == 0.75
    with pytest.raises(ConfigError, match="not shares of 1"):
        score(E.Accuracy(), LOGITS, np.eye(3)[CLASSES] * 0.9)


def test_a_label_of_one_half_says_no_as_a_probability_of_one_half_does():
    assert score(E.Accuracy(), np.array([0.5]), np.array([0.5]), gives_probabilities=True) == 1


def test_probabilities_of_zero_and_one_keep_a_score_finite():
    chances, labels = np.array([1.0, 0.0, 0.8, 0.3]), np.array([1, 0, 0, 1])
    wanted = np.exp(sk.log_loss(labels, chances))
    assert score(E.Perplexity(), chances, labels, gives_probabilities=True) == pytest.approx(wanted)


@pytest.mark.parametrize("outputs", [LOGITS[:, :1], LOGITS[:, 1::-1]])
def test_one_output_or_two_make_two_classes(outputs):
    score(matrix := E.ConfusionMatrix(), outputs, YES)
    said = outputs[:, 0] > 0 if outputs.shape[1] == 1 else outputs.argmax(1)
    np.testing.assert_array_equal(matrix.counts, sk.confusion_matrix(YES, said))


def test_top_k_means_the_five_likeliest_by_default():
    assert score(E.TopKAccuracy(), np.tile(np.arange(7.0), (7, 1)), np.arange(7)) == 5 / 7


def test_a_class_that_is_only_predicted_once_lowers_a_mean():
    logits, labels = LOGITS[:2], np.array([0, 0])
    assert score(E.F1(), logits, labels) == pytest.approx(sk.f1_score(labels, [0, 1], average="macro"))
    assert score(E.MeanIoU(), logits, labels) == sk.jaccard_score(labels, [0, 1], average="macro")


def test_f1_is_zero_where_nothing_is_true_or_said():
    assert score(E.F1(), -np.ones(4), np.zeros(4, int)) == 0


def test_labels_without_variance_are_explained_only_by_a_perfect_prediction():
    labels = np.full(4, 3.0)
    assert [score(E.R2(), said, labels) for said in (labels, labels + 1)] == [1, 0]  # as in scikit-learn


def test_quantities_of_more_than_two_axes_are_one_output():
    prediction, label = np.random.default_rng(0).normal(size=(2, 2, 3, 4)) * [1, 2, 3, 4]
    assert score(E.RMSE(), prediction, label) == pytest.approx(np.sqrt(((prediction - label) ** 2).mean()))


def test_each_kind_of_score_has_its_direction():
    higher = [E.Accuracy, E.TopKAccuracy, E.F1, E.MeanIoU, E.AUROC, mindspore.train.Precision()]
    assert {metric.higher_is_better for metric in Metrics(higher).values()} == {True}
    lower = [E.Perplexity, E.MSE, sk.mean_absolute_error]
    assert {metric.higher_is_better for metric in Metrics(lower).values()} == {False}


def test_a_metrics_own_class_axis_serves_for_the_labels_that_the_loss_ignores():
    assert score(E.Accuracy(class_axis=-1), LOGITS[None, :3], np.array([[0, 2, 9]]), ignore_index=9) == 1 / 2


def test_a_subclass_need_not_call_its_parents_constructor():
    class Own(E.Accuracy):
        def __init__(self):
            pass

    assert score(Own(), LOGITS, CLASSES) == 0.75


def test_constant_labels_have_no_variance_however_many_batches_hold_them():
    batch = [np.array([4.0]), np.array([3.0])], {}
    assert [Metrics(E.R2()).score([batch] * count)["r2"] for count in range(1, 20)] == [0] * 19
