"""Draws that a checkpoint can hold are as good as any."""

import mindspore
import numpy as np
from mindspore import nn
from scipy import stats

from neko_cfg.backend.randomness import Randomness
from neko_cfg.models import Noise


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
