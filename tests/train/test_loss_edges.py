"""The losses' defaults, their less usual labels, and what they tally for a large batch."""

from types import SimpleNamespace

import mindspore
import numpy as np
import pytest
from mindspore import nn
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
