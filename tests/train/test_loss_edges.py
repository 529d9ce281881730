"""The losses' defaults, their less usual labels, and what they tally for a large batch."""

from functools import partial
from types import SimpleNamespace

import mindspore
import numpy as np
import pytest
from mindspore import nn, ops
from scipy import special

from neko_cfg import ConfigError
from neko_cfg.train.loss import CrossEntropyLoss, DistillationLoss, LossContainer, LossGroup, PseudoLabelLoss
from neko_cfg.train.shares import Shares

LOGITS, OTHERS = np.random.default_rng(0).normal(size=(2, 4, 3)).astype(np.float32) * 3
LOGS, LABELS = special.log_softmax(LOGITS, 1), np.array([0, 2, 1, 1], np.int32)
EACH = -LOGS[np.arange(4), LABELS]


def value(loss, *arrays):
    return float(loss(*map(mindspore.Tensor, arrays)))


def arguments(label):
    return {"pred": mindspore.Tensor(LOGITS)}, {"label": mindspore.Tensor(label)}


def test_by_default_cross_entropy_neither_smooths_nor_ignores_a_class():
    assert value(CrossEntropyLoss(), LOGITS, LABELS) == pytest.approx(EACH.mean())
    assert value(CrossEntropyLoss(), LOGITS, LABELS[:, None]) == pytest.approx(EACH.mean())
    assert value(CrossEntropyLoss(ignore_index=1), LOGITS, LABELS) == pytest.approx(EACH[:2].mean())


def test_soft_labels_are_scaled_to_shares_of_one():
    shares = special.softmax(OTHERS, 1)
    assert value(CrossEntropyLoss(), LOGITS, shares * 2) == pytest.approx(-(shares * LOGS).sum(1).mean())


def test_cross_entropy_refuses_a_single_output():
    with pytest.raises(ConfigError, match="2 or more classes"):
        value(CrossEntropyLoss(), LOGITS[:, :1], LABELS)


def test_the_default_temperature_is_four_and_the_default_threshold_nine_tenths():
    divergence = special.rel_entr(special.softmax(OTHERS / 4, 1), special.softmax(LOGITS / 4, 1)).sum(1).mean()
    assert value(DistillationLoss(), LOGITS, OTHERS) == pytest.approx(16 * divergence, rel=1e-4)
    teacher = np.log(np.array([[0.91, 0.05, 0.04], *[[0.89, 0.06, 0.05]] * 3], np.float32))
    assert value(PseudoLabelLoss(), LOGITS, teacher) == pytest.approx(EACH[0] / 4)


@pytest.mark.parametrize("weight", [0, 0.5, 1, -1, 2])
def test_any_weight_multiplies_the_loss(weight):
    assert float(LossContainer(CrossEntropyLoss(), weight)(*arguments(LABELS))) == pytest.approx(weight * EACH.mean())


@pytest.mark.parametrize("kind", [CrossEntropyLoss, nn.CrossEntropyLoss])
def test_a_tally_is_the_weighted_sum_and_the_count_of_the_labels_that_count(kind):
    tally = LossContainer(kind(ignore_index=2), 0.5).tally(*arguments(LABELS))
    assert list(map(float, tally)) == pytest.approx([EACH[[0, 2, 3]].sum() / 2, 3])


def test_a_pair_of_sum_and_count_gives_their_mean():
    container = LossContainer(lambda logits, label: (logits.square(), 5))
    assert float(container(*arguments(LABELS))) == pytest.approx((LOGITS**2).sum() / 5)
    assert (container.may_give_pair(), LossContainer(nn.MSELoss()).may_give_pair()) == (True, False)


def test_only_a_lone_unnamed_group_lends_its_losses_no_prefix():
    inner = dict(a=nn.MSELoss())
    groups = LossGroup(inner), LossGroup(inner, inner), LossGroup(inner, b=inner), LossGroup(b=inner)
    assert list(map(list, groups)) == [["a"], ["0_a", "1_a"], ["0_a", "b_a"], ["b_a"]]


def test_each_batch_counts_for_its_samples_its_labels_or_in_full():
    losses = nn.MSELoss(), CrossEntropyLoss(), nn.MSELoss(reduction="sum")
    terms = [SimpleNamespace(loss=LossContainer(loss), dataset=0) for loss in losses]
    parts = [
        SimpleNamespace(batches=[{"label": np.array(labels, np.int32)}], sizes=[size], totals=[size])
        for labels, size in [([0, -100, 2, 1], 4), ([1], 1), ([1], 0)]  # the last only keeps its rank in step
    ]
    shares = Shares(SimpleNamespace(tallies=None), terms, False, SimpleNamespace(summed=lambda counts: counts))
    np.testing.assert_allclose(shares.of(parts, [0, 0, 0]), [[0.8, 0.25, 1], [0.2, 0.25, 1], [0, 0, 0]])


def test_a_loss_for_each_sample_is_averaged():
    assert float(LossContainer(nn.CrossEntropyLoss(reduction="none"))(*arguments(LABELS))) == pytest.approx(EACH.mean())


def test_a_batch_whose_count_is_zero_gives_zero_and_a_count_below_one_is_kept():
    def mean(total, count):
        return float(LossContainer(lambda logits, label: (mindspore.Tensor(total), count))(*arguments(LABELS)))

    assert (mean(0.0, 0), mean(1.0, 0.25)) == (0, 4)


@pytest.mark.parametrize("attributes", [["count"], ["total"], ["count", "total"]])
@pytest.mark.parametrize("routes", [["pred.pred -> 0"], ["pred.pred -> 0", "inputs.label -> 1"]])
def test_a_loss_may_have_a_count_and_a_total_for_reasons_of_its_own(attributes, routes):
    loss = type("Own", (), dict.fromkeys(attributes, 0) | {"__call__": lambda self, logits, label=None: logits.sum()})()
    tally = LossContainer(loss, key_map=routes).tally(*arguments(LABELS))
    assert list(map(float, tally)) == pytest.approx([LOGITS.sum()], rel=1e-5)


CLASS_WEIGHTS = np.array([1, 9, 2], np.float32)
SMOOTHED = 0.8 * EACH - 0.2 * LOGS.mean(1)


@pytest.mark.parametrize(
    "loss, wanted",
    [
        (ops.cross_entropy, [EACH.sum(), 4]),
        (partial(ops.cross_entropy, label_smoothing=0.2, ignore_index=1), [SMOOTHED[:2].sum(), 2]),
        (nn.CrossEntropyLoss(label_smoothing=0.2), [SMOOTHED.sum(), 4]),
        (nn.CrossEntropyLoss(mindspore.Tensor(CLASS_WEIGHTS)), [EACH @ CLASS_WEIGHTS[LABELS], 21]),
        (nn.NLLLoss(), [-LOGITS[np.arange(4), LABELS].sum(), 4]),
        (nn.CrossEntropyLoss(reduction="sum"), [EACH.sum()]),
    ],
)
def test_a_stock_mean_over_labels_is_tallied_with_its_own_settings(loss, wanted):
    assert list(map(float, LossContainer(loss).tally(*arguments(LABELS)))) == pytest.approx(wanted, rel=1e-5)


def test_a_tally_follows_a_setting_that_a_hook_has_changed():
    container = LossContainer(nn.CrossEntropyLoss())
    container.loss.label_smoothing = 0.2
    assert float(container.tally(*arguments(LABELS))[0]) == pytest.approx(SMOOTHED.sum(), rel=1e-5)


def test_a_stock_tally_of_soft_labels_counts_the_samples():
    shares = special.softmax(OTHERS, 1)
    tally = LossContainer(nn.CrossEntropyLoss()).tally(*arguments(shares))
    assert list(map(float, tally)) == pytest.approx([-(shares * LOGS).sum(), 4], rel=1e-5)


@pytest.mark.parametrize(
    "loss, ignored, axis",
    [
        (CrossEntropyLoss(), -100, None),
        (CrossEntropyLoss(ignore_index=7, class_axis=-1), 7, -1),
        (nn.NLLLoss(ignore_index=7), 7, 1),
        (ops.cross_entropy, -100, 1),
        (partial(ops.cross_entropy, ignore_index=7), 7, 1),
        (lambda logits, label, ignore_index: 0, None, None),
        (nn.MSELoss(), None, None),
    ],
)
def test_a_loss_tells_the_metrics_its_ignored_label_and_its_class_axis(loss, ignored, axis):
    assert LossContainer(loss).class_labels() == (ignored, axis)


def test_a_function_is_a_sum_if_its_reduction_says_so():
    losses = partial(ops.mse_loss, reduction="sum"), ops.mse_loss, CrossEntropyLoss()
    assert [LossContainer(loss).is_sum for loss in losses] == [True, False, False]


def test_the_prediction_is_a_probability_only_if_a_binary_loss_reads_it():
    of_another_output = LossContainer(nn.BCELoss(), key_map=["pred.mask -> 0", "inputs.label -> 1"])
    containers = LossContainer(nn.BCELoss()), LossContainer(nn.BCEWithLogitsLoss()), of_another_output
    assert [container.takes_probabilities() for container in containers] == [True, False, False]


def test_a_flat_prediction_meets_a_column_of_targets():
    prediction, label = mindspore.Tensor([1.0, 2.0]), mindspore.Tensor([[1.0], [4.0]])
    assert float(LossContainer(nn.MSELoss())({"pred": prediction}, {"label": label})) == 2


def test_classes_may_come_before_time_and_a_sequence_may_have_one_step():
    assert value(CrossEntropyLoss(), LOGITS.T[None].copy(), LABELS[None]) == pytest.approx(EACH.mean())
    assert value(CrossEntropyLoss(), LOGITS[:, None], LABELS[:, None]) == pytest.approx(EACH.mean())


def test_labels_of_another_shape_are_refused():
    with pytest.raises(ConfigError, match="less that axis"):
        value(CrossEntropyLoss(), LOGITS, np.zeros((4, 2), np.int32))


def test_a_teacher_that_is_exactly_as_sure_as_the_threshold_counts():
    certain = np.eye(3, dtype=np.float32)[LABELS] * 1000
    assert value(PseudoLabelLoss(1.0), LOGITS, certain) == pytest.approx(EACH.mean())


@pytest.mark.parametrize("labels", [[0, 1, 2, -100], [1, 1, 1, 1], [-100] * 4, np.full((4, 3), 5.0)])
def test_a_check_refuses_only_a_label_that_is_no_class(labels):
    CrossEntropyLoss().check(LOGITS, np.array(labels))
    for wrong, words in ((3, "from 0 to 3"), (-1, "from -1 to 0")):
        with pytest.raises(ConfigError, match=words):
            CrossEntropyLoss().check(LOGITS, np.array([0, 0, -100, wrong]))


def test_two_losses_of_one_name_are_refused():
    with pytest.raises(ConfigError, match="'a_b'"):
        LossGroup(a=dict(b=nn.MSELoss()), a_b=nn.MSELoss())
