"""An eager gradient of a gradient equals finite differences, or is refused."""

import mindspore
import numpy as np
import pytest
from mindspore import nn, ops

from neko_cfg import ConfigError
from neko_cfg.backend import inner_gradients
from neko_cfg.backend.inner_gradients import InnerGradients
from neko_cfg.backend.rehearsal import eagerly


def tensor(*shape):
    return mindspore.Tensor(np.random.default_rng(shape).normal(size=shape) / 2, mindspore.float32)


def images(h):
    return h.reshape(2, 2, 2, 4)


def dense(h, w):
    return ops.BiasAdd()(ops.MatMul(transpose_b=True)(h, w), w[:, 0])


def normalised(h, w, is_training):
    statistics = ops.zeros(2), ops.ones(2)
    return ops.BatchNorm(is_training)(images(h), w[0, :2] + 1, w[1, :2], *map(mindspore.Parameter, statistics))[0]


# Functions of a hidden layer of (4, 8), and of the weights of (3, 8) that gave it.
SOUND = {
    "reshape": lambda h, w: images(h),
    "view": lambda h, w: h.view(8, 4).expand_dims(1).squeeze(1).flatten(),
    "transpose": lambda h, w: images(h).transpose(1, 0, 3, 2).swapaxes(0, 3) * h.T.reshape(2, 2, 4, 2).swapaxes(0, 3),
    "flatten": lambda h, w: nn.Flatten()(images(h)),
    "slices": lambda h, w: h[:, :2] * h[:, 3:5] * h[..., 0:1],
    "column": lambda h, w: h[:, 0] * h[:, 1],
    "split": lambda h, w: h.split(4, 1)[0] * h.split([4, 4], 1)[1],
    "join": lambda h, w: ops.stack([ops.cat([h, h * h], 1), ops.cat([w[:1] * h, h], 1)]),
    "broadcast": lambda h, w: (h[:, :1] * w[:1].reshape(8) + h[:1]) / (2 + h[:, 1:2] ** 2) - h[:, 2].reshape(4, 1, 1),
    "numbers": lambda h, w: -(2 * h + 1) / 3 - 1 + (1 - h) ** 3 + 1 / (h + 2),
    "functions": lambda h, w: (
        ops.sqrt(h + 2) * ops.exp(h) + ops.log(h + 2) * ops.sin(h) + ops.cos(h).square() + h.abs()
    ),
    "relu": lambda h, w: nn.ReLU()(h) + nn.LeakyReLU()(h) + ops.relu(h),
    "sigmoid": lambda h, w: nn.Sigmoid()(h) + nn.SiLU()(h),
    "softplus": lambda h, w: ops.softplus(h) + ops.Softplus()(h),
    "operators": lambda h, w: ops.Add()(ops.RealDiv()(h, h[:1] + 2), ops.minimum(h, h[:, :1] + 0.1).double().float()),
    "pad": lambda h, w: ops.pad(h, (1, 1)),
    "gather": lambda h, w: ops.gather(h, mindspore.Tensor([0, 2, 2]), 0),
    "spread": lambda h, w: h[:1].broadcast_to((2, 4, 8)),
    "dense function": lambda h, w: ops.dense(h, w, w[:, 0]),
    "dense": dense,
    "dense layer": lambda h, w: nn.Dense(4, 3, tensor(3, 4), tensor(3))(images(h)),
    "products": lambda h, w: ops.bmm(images(h), images(h).swapaxes(2, 3)).reshape(4, 4) * ops.MatMul()(h, h.T),
    "convolution": lambda h, w: ops.Conv2D(2, (2, 3), pad_mode="same")(images(h), w.reshape(2, 2, 2, 3)),
    "convolution layer": lambda h, w: nn.Conv2d(2, 2, 3, 2, weight_init=tensor(2, 2, 3, 3))(images(h)),
    "transposed convolution": lambda h, w: nn.Conv2dTranspose(2, 2, 3, weight_init=tensor(2, 2, 3, 3))(images(h)),
    "batch norm": lambda h, w: normalised(h, w, True),
    "fixed batch norm": lambda h, w: normalised(h, w, False),
    "slope": lambda h, w: mindspore.grad(lambda h: (ops.sigmoid(dense(ops.tanh(h), w)) ** 2).sum())(h),
}
UNSOUND = {
    "sum": lambda h, w: h.sum(1),
    "mean": lambda h, w: h.mean(0),
    "tile": lambda h, w: h.tile((2, 1)),
    "matmul": lambda h, w: ops.matmul(h.reshape(2, 2, 8), w.T),
}


def penalty(form, use=lambda slope: slope):
    def value(w):
        slope = mindspore.grad(lambda x: ops.tanh(form(ops.tanh(ops.MatMul()(x, w)), w)).sum())(tensor(4, 3))
        return (use(slope) ** 2).sum() + w.sum()

    return value


def gradient_of(function):
    weights = mindspore.Parameter(tensor(3, 8))
    with eagerly(0), InnerGradients():
        return mindspore.grad(lambda: function(weights), None, weights)().asnumpy()


@pytest.mark.parametrize("name", SOUND)
def test_the_gradient_of_a_penalty_equals_finite_differences(name):
    function, w = penalty(SOUND[name]), tensor(3, 8)
    found = gradient_of(function)
    for direction in (np.sign(found), tensor(24).asnumpy().reshape(3, 8)):
        step = mindspore.Tensor(direction * 5e-4, mindspore.float32)
        wanted = float(function(w + step) - function(w - step)) / 1e-3
        assert (found * direction).sum() == pytest.approx(wanted, abs=2e-3 * np.abs(found).sum())


def test_every_operator_that_counts_as_sound_is_tested(monkeypatch):
    met, mended = set(), inner_gradients._mended
    monkeypatch.setattr(inner_gradients, "_mended", lambda name, *rest: met.add(name) or mended(name, *rest))
    for form in SOUND.values():
        gradient_of(penalty(form))
    assert met >= inner_gradients._SOUND


@pytest.mark.parametrize("name", UNSOUND)
def test_another_operator_is_refused_unless_only_the_inner_gradients_value_counts(name):
    with pytest.raises(ConfigError, match=f"(?i)through {name}"):
        gradient_of(penalty(UNSOUND[name]))
    for use in (ops.stop_gradient, ops.sign):
        assert (gradient_of(penalty(UNSOUND[name], use)) == 1).all()


CRITIC = """
import mindspore
class Critic(BaseWrapper):
    def __init__(self, pools):
        super().__init__()
        self.first, self.last, self.pools = nn.Dense(2, 6), nn.Dense(6, 1), pools
    def score(self, x):
        hidden = ops.tanh(self.first(x.reshape(-1, 2, 2)))
        return self.last(ops.tanh(hidden.sum(1)) if self.pools else hidden).sum()
    def construct(self, batch):
        slope = mindspore.grad(self.score)(batch['input'])
        return {'pred': slope[:, :3]}
"""
PENALISED = "model=dict(wrapper=Critic(%s, _replace_=True)), evaluator=None, train=dict(train_steps=3, compile=%s)"


def test_a_run_with_an_inner_gradient_is_the_same_eagerly_or_is_refused(runs):
    compiled, eager = (runs.train(PENALISED % (False, compile), CRITIC) for compile in (True, False))
    assert compiled.phases.is_compiled
    assert runs.distance(runs.weights(compiled), runs.weights(eager)) < 1e-6
    runs.work.refusal(lambda: runs.train(PENALISED % (True, False), CRITIC), "gradient of a gradient", "train.compile")
