"""Draws that a checkpoint can hold are as good as any."""

import mindspore
import numpy as np
import pytest
from mindspore import nn
from scipy import stats

from neko_cfg.backend.randomness import Randomness
from neko_cfg.models import Noise
from neko_cfg.train import resume


class Drawing(nn.Cell):
    def __init__(self):
        super().__init__()
        self.noise = Noise()

    def construct(self):
        return self.noise.uniform((2000,)), self.noise.normal((2000,)), self.noise.integers(7, (2000,))


def draws(seed=0, rank=0, compile=True, calls=10):
    cell = Drawing()
    Randomness(seed, rank).apply(cell)
    function = mindspore.jit(cell) if compile else cell
    return np.array([[part.asnumpy().copy() for part in function()] for _ in range(calls)]).swapaxes(0, 1)


def test_noise_has_its_distributions_and_no_correlation():
    uniform, normal, integers = draws()
    assert 0 < uniform.min() < uniform.max() < 1
    assert stats.kstest(uniform.ravel(), "uniform").pvalue > 0.01
    assert stats.kstest(normal.ravel(), "norm").pvalue > 0.01
    assert stats.chisquare(np.bincount(integers.astype(int).ravel())).pvalue > 0.01
    assert integers.max() == 6
    assert np.abs(np.corrcoef([*uniform, *normal]) - np.eye(20)).max() < 0.09


def test_noise_is_the_same_compiled_and_eager_and_differs_by_seed_and_rank():
    first = draws(calls=2)
    np.testing.assert_allclose(draws(calls=2, compile=False), first, atol=1e-5)
    assert all(np.mean(draws(*other, False, 2)[0] == first[0]) < 0.01 for other in [(1, 0), (0, 1)])


def test_recomputing_changes_no_gradient_through_dropout(runs):
    above = """
def block(again, twice=False):
    drop = nn.Dropout(p=0.5)
    inner = nn.SequentialCell(nn.Dense(4, 16), drop, nn.SequentialCell([drop] * twice), nn.Dense(16, 3))
    if again:
        inner.recompute()
    return nn.SequentialCell(nn.Identity(), inner)"""
    body = "model=dict(wrapper=block(%s, _replace_=True)), train=dict(train_steps=3), evaluator=None"
    plain, again = (runs.weights(runs.train(body % again, above)) for again in (False, True))
    assert runs.distance(plain, again) < 1e-6
    runs.work.refusal(lambda: runs.train(body % "True, True", above), "recompute()", "more than once")


@pytest.mark.parametrize(
    "options, shapes",
    [
        (dict(batch_first=True), [(3, 5, 4), (3, 6, 4), (3, 6, 4)]),
        (dict(add_bias_kv=True, add_zero_attn=True, kdim=2, vdim=7), [(5, 3, 4), (6, 3, 2), (6, 3, 7)]),
        (dict(has_bias=False, batch_first=True), [(5, 4), (6, 4), (6, 4)]),
    ],
)
def test_attention_drops_its_weights_as_the_stock_layer_does(monkeypatch, options, shapes):
    generator = np.random.default_rng(0)
    layer = nn.MultiheadAttention(4, 2, dropout=0.25, **options).set_train()
    for parameter in layer.get_parameters():
        parameter.set_data(mindspore.Tensor(generator.normal(size=parameter.shape) / 2, mindspore.float32))
    inputs = [mindspore.Tensor(generator.normal(size=shape), mindspore.float32) for shape in shapes]
    mask = mindspore.Tensor(np.triu(np.full((5, 6), -1, np.float32)))
    Randomness(0, 0).apply(layer)
    output, weights = (one.asnumpy() for one in layer(*inputs, attn_mask=mask, average_attn_weights=False))
    assert 0.1 < (weights == 0).mean() < 0.4

    def same_mask(x, rate, is_training):
        return x * mindspore.Tensor((weights != 0).reshape(x.shape) / (1 - rate), x.dtype)

    monkeypatch.setattr(mindspore.ops.function.nn_func, "_inner_dropout", same_mask)
    del layer.drop_weights
    wanted = layer(*inputs, attn_mask=mask, average_attn_weights=False)
    np.testing.assert_allclose(output, wanted[0].asnumpy(), atol=1e-5)
    np.testing.assert_allclose(weights, wanted[1].asnumpy(), atol=1e-6)


def test_dropout_1d_drops_whole_channels():
    layer = nn.Dropout1d(0.25).set_train()
    Randomness(0, 0).apply(layer)
    output = layer(mindspore.ops.ones((40, 50, 3))).asnumpy()
    assert (output == output[..., :1]).all()
    assert ((output == 0).mean(), output.max()) == pytest.approx((0.25, 4 / 3), abs=0.03)


SEQUENCES = """
class Crossed(nn.MultiheadAttention):
    def construct(self, x):
        return super().construct(x, x * 2, x * 3)[0]
class Sequences(nn.Cell):
    def __init__(self):
        super().__init__()
        self.attention, self.crossed = nn.MultiheadAttention(2, 1, dropout=0.3), Crossed(2, 1, dropout=0.3)
        self.lstm, self.drop, self.head = nn.LSTM(2, 2, 2, dropout=0.3), nn.Dropout1d(0.3), nn.Dense(4, 3)
    def construct(self, x):
        x = x.reshape(-1, 2, 2).swapaxes(0, 1)
        x = x + self.attention(x, x * 2, x * 3)[0]
        x = x + self.attention(x, x, x)[0] + self.crossed(x) + self.lstm(x)[0]
        return self.head(self.drop(x.swapaxes(0, 1)).reshape(-1, 4))
"""


@pytest.mark.slow
def test_attention_and_recurrent_layers_compile_and_resume_exactly(runs, capsys):
    body = "model=dict(wrapper=Sequences(_replace_=True)), evaluator=dict(step_interval=1), train=dict(%s)"
    eager = runs.train(body % "train_steps=4, compile=False", SEQUENCES)
    half = runs.train(body % "train_steps=2", SEQUENCES)
    resumed = resume(half.folder.path, ["train.train_steps=4"])
    assert (resumed.phases.is_compiled, "not exact" in capsys.readouterr().out) == (True, False)
    assert runs.distance(runs.weights(resumed), runs.weights(eager)) < 1e-5
