"""An evaluation compiles only what is worth it, and scores the same either way."""

import numpy as np
import pytest

from neko_cfg.backend import compiled
from neko_cfg.train import evaluate

SIZES = """
class Sizes(nn.Dense):
    def construct(self, x):
        return nn.Dense.construct(self, x.reshape(self.rows if not self.training else -1, 4))
"""


@pytest.fixture
def compiled_sizes(monkeypatch):
    """The batch sizes that ran compiled."""
    sizes, run = set(), compiled._Version.run
    monkeypatch.setattr(compiled._Version, "run", lambda *given: sizes.add(len(given[-1][0])) or run(*given))
    return sizes


def by_numpy(trainer, runs):
    (dataset,) = (loader.dataset for loader in trainer.data.evaluation.values())
    rows, weights = [dataset.source[at] for at in range(len(dataset))], runs.weights(trainer)
    logits = np.array([row["input"] for row in rows]) @ weights["weight"].T + weights["bias"]
    labels = np.array([row["label"] for row in rows])
    losses = np.log(np.exp(logits).sum(1)) - logits[np.arange(len(rows)), labels]
    return pytest.approx({"acc": (logits.argmax(1) == labels).mean(), "loss": losses.mean()}, rel=1e-5)


@pytest.mark.parametrize("samples, epochs, wanted", [(11, 1, set()), (50, 1, {3}), (11, 6, {3})])
def test_only_a_frequent_shape_is_compiled(runs, compiled_sizes, samples, epochs, wanted):
    trainer = runs.train(
        "model=dict(wrapper=nn.Dense(4, 3, _replace_=True)), data_train=dict(one=dict(batch_size=44)), "
        f"train=dict(train_epochs={epochs}), evaluator=Evaluator(BaseDataset(points({samples}, 1), batch_size=3))"
    )
    assert compiled_sizes == {44} | wanted
    assert {name: trainer.latest[f"eval/{name}"] for name in ("acc", "loss")} == by_numpy(trainer, runs)


def test_a_network_that_wants_whole_batches_passes_the_trial_and_a_wrong_one_fails_before_training(runs):
    body = "model=dict(wrapper=Sizes(4, 3, _replace_=True)), train=dict(train_steps=1, compile=False), "
    body += "evaluator=Evaluator(BaseDataset(points(12, 1), batch_size=4))"
    assert "eval/loss" in runs.train(body, f"{SIZES}Sizes.rows = 4").latest
    with pytest.raises((ValueError, RuntimeError)):
        runs.train(f"exp_dir='wrong', {body}", f"{SIZES}Sizes.rows = 555")
    assert not list(runs.work.root.glob("wrong/ckpts/*"))


def test_a_loss_that_fails_only_on_large_batches_is_left_out(runs):
    above = "def small(logits, label):\n    return (logits * ops.ones((8, 3))[: len(logits)]).mean()"
    body = "train=dict(loss=small, train_steps=1, compile=False), evaluator=dict(dataset=dict(batch_size=10))"
    assert [name for name in runs.train(body, above).latest if name.startswith("eval/")] == ["eval/acc"]


def test_each_evaluator_and_a_later_scoring_get_the_same_draws(runs):
    above = """
class Noisy(nn.Cell):
    def __init__(self):
        super().__init__()
        self.layer, self.noise = nn.Dense(4, 3), Noise()
    def construct(self, x):
        return self.layer(x + self.noise.normal(x.shape))"""
    one = "Evaluator(BaseDataset(points(11, 1), batch_size=4))"
    body = "model=dict(wrapper=Noisy(_replace_=True)), train=dict(train_steps=1, compile=False), "
    trainer = runs.train(f"{body} evaluator=dict(_replace_=True, a={one}, b={one})", above)
    assert trainer.latest["eval/a/loss"] == trainer.latest["eval/b/loss"] == evaluate(trainer.folder.path)["a/loss"]
