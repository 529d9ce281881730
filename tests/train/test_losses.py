"""Losses have their published values, and add up over batches as one large batch would."""

import mindspore
import numpy as np
import pytest
from mindspore import nn
from scipy import special

from neko_cfg import ConfigError
from neko_cfg.train.loss import CrossEntropyLoss, DistillationLoss, LossContainer, PseudoLabelLoss

RANDOM = np.random.default_rng(0)
STUDENT, TEACHER = RANDOM.normal(size=(2, 6, 4)).astype(np.float32) * 2


def value(loss, *arrays):
    return float(loss(*map(mindspore.Tensor, arrays)))


@pytest.mark.parametrize("shape, axis", [((6, 4), 1), ((2, 3, 4), 2), ((2, 4, 3, 5), 1)])
@pytest.mark.parametrize("smoothing", [0.0, 0.2])
def test_cross_entropy_is_a_mean_over_the_labels_that_count(shape, axis, smoothing):
    logits = np.random.default_rng(1).normal(size=shape).astype(np.float32)
    logs = np.moveaxis(special.log_softmax(logits, axis), axis, -1)
    label = (np.arange(logs[..., 0].size) % 5).reshape(logs.shape[:-1]).astype(np.int32)
    shares = np.eye(4)[label[label != 4]] * (1 - smoothing) + smoothing / 4
    wanted = -(logs[label != 4] * shares).sum(1).mean()
    assert value(CrossEntropyLoss(smoothing, ignore_index=4), logits, label) == pytest.approx(wanted, rel=1e-5)
    assert value(CrossEntropyLoss(smoothing), logits, label * 0 - 100) == 0
    assert not np.isfinite(value(CrossEntropyLoss(smoothing), logits, label))


def test_cross_entropy_asks_where_two_axes_could_be_the_classes():
    logits, label = np.zeros((2, 4, 4), np.float32), np.zeros((2, 4), np.int32)
    with pytest.raises(ConfigError, match="class_axis=-1"):
        value(CrossEntropyLoss(), logits, label)
    assert value(CrossEntropyLoss(class_axis=-1), logits, label) == pytest.approx(np.log(4))


def test_distillation_is_the_softened_divergence():
    wanted = special.rel_entr(special.softmax(TEACHER / 3, 1), special.softmax(STUDENT / 3, 1)).sum(1).mean() * 9
    assert value(DistillationLoss(3.0), STUDENT, TEACHER) == pytest.approx(wanted, rel=1e-4)


def test_pseudo_labels_count_only_where_the_teacher_is_sure():
    is_sure = special.softmax(TEACHER, 1).max(1) >= 0.6
    losses = -special.log_softmax(STUDENT, 1)[np.arange(6), TEACHER.argmax(1)]
    assert 0 < is_sure.sum() < 6
    assert value(PseudoLabelLoss(0.6), STUDENT, TEACHER) == pytest.approx((losses * is_sure).mean(), rel=1e-5)


@pytest.mark.parametrize(
    "kind", [nn.MSELoss, nn.MAELoss, nn.L1Loss, nn.MultiMarginLoss, nn.BCEWithLogitsLoss, nn.HuberLoss]
)
def test_a_sum_is_known_however_the_loss_keeps_its_reduction(kind):
    assert [LossContainer(kind(reduction=name)).is_sum for name in ("sum", "mean", "none")] == [True, False, False]


@pytest.mark.parametrize("loss", [nn.MSELoss(), mindspore.ops.mse_loss])
def test_only_a_flat_target_is_reshaped(loss):
    def contained(prediction, label):
        return LossContainer(loss, weight=2.0)({"pred": prediction}, {"label": label})

    assert value(contained, np.array([[1], [2]], np.float32), np.array([1, 4], np.int32)) == 4
    with pytest.raises(ConfigError, match=r"\(2, 3\) .* \(3, 2\)"):
        value(contained, np.ones((2, 3), np.float32), np.ones((3, 2), np.float32))


UNEVEN = """
import mindspore
def uneven():
    values = points(24).arrays
    return ArraySource(input=values['input'], label=np.where(np.arange(24) % 7 < 4, -100, values['label']))
def positive_only(logits, label):
    is_counted = (logits > 0).astype(mindspore.float32)
    return (logits.square() * is_counted).sum(), is_counted.sum()
WEIGHTS = mindspore.Tensor([1.0, 9.0, 2.0])
"""


@pytest.mark.parametrize(
    "loss",
    [
        "CrossEntropyLoss()",
        "nn.CrossEntropyLoss(WEIGHTS, label_smoothing=0.1)",
        "LossGroup(a=nn.NLLLoss(WEIGHTS), b=nn.CrossEntropyLoss(reduction='sum'), c=partial(ops.cross_entropy, weight=WEIGHTS))",
        "LossGroup(own=positive_only, stock=nn.CrossEntropyLoss())",
    ],
)
def test_accumulation_equals_one_batch_whatever_the_mean_is_over(runs, loss):
    body = f"""data_train=dict(one=BaseDataset(uneven(_replace_=True), batch_size=%d)), evaluator=None,
        train=dict(loss=replace({loss}), gradient_accumulation_steps=%d)"""
    large, small = (runs.train(body % sizes, f"from neko_cfg import replace\n{UNEVEN}") for sizes in [(24, 1), (2, 12)])
    assert small.phases.is_compiled
    np.testing.assert_allclose(runs.column(small), runs.column(large), rtol=1e-4)
    assert runs.distance(runs.weights(small), runs.weights(large)) < 1e-5


def test_a_frozen_network_in_a_loss_keeps_its_statistics(runs):
    above = """
class Compared(nn.Cell):
    def __init__(self):
        super().__init__()
        self.fixed, self.live = nn.BatchNorm1d(3).set_train(False), nn.BatchNorm1d(3, affine=False)
        self.fixed.gamma.requires_grad = self.fixed.beta.requires_grad = False
    def construct(self, logits, label):
        return (self.fixed(logits) * self.live(logits)).mean()"""
    stored = runs.weights(runs.train("train=dict(loss=Compared(), train_steps=2)", above), "optimizer")
    moved = [key.split(".")[-2] for key, array in stored.items() if key.endswith("moving_mean") and array.any()]
    assert moved == ["live"]


def test_sparse_gradients_train_as_dense_ones(runs):
    above = """
def ids():
    return ArraySource(input=np.arange(16) % 5, label=np.arange(16) % 5 % 3)
def table(sparse):
    return nn.EmbeddingLookup(5, 3, 'ones', target='CPU' if sparse else 'DEVICE', sparse=sparse)"""
    body = """model=dict(wrapper=table(%s, _replace_=True)), data_train=dict(one=BaseDataset(ids(_replace_=True))),
        evaluator=None, train=dict(max_grad_norm=0.1, gradient_accumulation_steps=2)"""
    sparse, dense = (runs.train(body % sparse, above) for sparse in (True, False))
    assert (sparse.phases.is_compiled, runs.column(sparse)[-1] < 1.09) == (True, True)
    assert runs.distance(runs.weights(sparse), runs.weights(dense)) < 1e-6


def test_evaluation_leaves_nothing_in_a_loss_that_remembers(runs):
    above = """
import mindspore
class Centred(nn.Cell):
    def __init__(self):
        super().__init__()
        self.centre = mindspore.Parameter(ops.zeros(3), requires_grad=False)
    def construct(self, logits, label):
        ops.assign(self.centre, self.centre * 0.5 + ops.stop_gradient(logits).mean(0))
        return ops.cross_entropy(logits - self.centre, label)"""
    scored, alone = (runs.train(f"train=dict(loss=Centred()), {rest}", above) for rest in ("", "evaluator=None"))
    assert (runs.column(scored), "eval/loss" in scored.latest) == (runs.column(alone), True)


def test_distillation_finds_the_classes_of_a_mask():
    student, teacher = (np.moveaxis(one.reshape(1, 2, 3, 4), 3, 1).copy() for one in (STUDENT, TEACHER))
    assert value(DistillationLoss(class_axis=1), student, teacher) == pytest.approx(
        value(DistillationLoss(), STUDENT, TEACHER), rel=1e-5
    )
    with pytest.raises(ConfigError, match="class_axis"):
        value(DistillationLoss(), student, teacher)


def test_a_loss_given_its_arguments_by_name_is_guarded_alike():
    routes = ["inputs.label -> labels", "pred.pred -> logits"]
    flat = mindspore.Tensor([1.0, 2.0])
    assert float(LossContainer(nn.MSELoss(), key_map=routes)({"pred": flat[:, None]}, {"label": flat})) == 0
    batch = {"label": mindspore.Tensor([0, 1, 2, -100, -100, 3], mindspore.int32)}
    assert (
        float(LossContainer(nn.CrossEntropyLoss(), key_map=routes).tally({"pred": mindspore.Tensor(STUDENT)}, batch)[1])
        == 4
    )


def test_metrics_take_the_outputs_for_probabilities_under_a_loss_that_does(runs):
    above = "def signs():\n    x = points(44).arrays['input']\n    return ArraySource(input=x, label=(x[:, 0] > 0).astype(int))"
    body = """model=dict(wrapper=nn.Dense(4, 1, activation='sigmoid', _replace_=True)), train=dict(loss=nn.BCELoss(), optimizer=dict(learning_rate=2.0)),
        data_train=dict(one=BaseDataset(signs(_replace_=True))), evaluator=Evaluator(signs(), _replace_=True)"""
    assert runs.train(body, above).latest["eval/acc"] > 0.8
