"""Several optimizers in one run."""

import mindspore
import numpy as np
import pytest
from mindspore import nn, ops

from neko_cfg import check
from neko_cfg.backend.tensors import arrays_of, tensors_of
from neko_cfg.data.collate import for_network
from neko_cfg.train import evaluate, resume

PAIR = """
class Pair(BaseWrapper):
    def __init__(self, has_noise=False):
        super().__init__()
        self.maker, self.critic = nn.Dense(4, 4), nn.Dense(4, 1)
        self.noise = Noise() if has_noise else None
    def construct(self, batch):
        x = batch['input']
        made = self.maker(x if self.noise is None else self.noise.normal(x.shape))
        return {'real': self.critic(x), 'fake': self.critic(made)}
def critic_loss(real, fake):
    return (ops.softplus(-real) + ops.softplus(fake)).mean()
def maker_loss(fake):
    return ops.softplus(-fake).mean()
"""
PHASES = """model=dict(wrapper=Pair(%s, _replace_=True)), evaluator=dict(best='loss'), train=dict(max_grad_norm=0.05, phases=dict(
    d=dict(params='critic', optimizer=partial(nn.Adam, learning_rate=0.05), max_grad_norm=None,
           loss=LossContainer(critic_loss, key_map=['pred.real -> 0', 'pred.fake -> 1'])),
    g=dict(params='maker', every=2, lr_scheduler=LinearSchedule(), loss=LossContainer(maker_loss, key_map='pred.fake -> 0'))))"""


def test_phases_equal_a_hand_written_alternating_loop(runs):
    trainer = runs.train(PHASES % False, PAIR)
    mindspore.set_seed(42)
    maker, critic = nn.Dense(4, 4), nn.Dense(4, 1)
    network = nn.CellDict(dict(maker=maker, critic=critic))
    adam = nn.Adam(critic.trainable_params(), 0.05)

    def critic_loss(x):
        return (ops.softplus(-critic(x)) + ops.softplus(critic(maker(x)))).mean()

    def maker_loss(x):
        return ops.softplus(-critic(maker(x))).mean()

    batches = (batch for epoch in range(2) for batch in trainer.feed.loaders["one"].epoch(epoch))
    for step, batch in enumerate(batches):
        x = mindspore.Tensor(for_network(batch.data)["input"])
        adam(mindspore.grad(critic_loss, None, adam.parameters)(x))
        if step % 2:
            gradients = [one.asnumpy() for one in mindspore.grad(maker_loss, None, maker.trainable_params())(x)]
            shrink = min(1, 0.05 / np.sqrt(sum((one**2).sum() for one in gradients)))
            for parameter, gradient in zip(maker.trainable_params(), gradients, strict=True):
                change = 0.3 * (1 - step / 12) * shrink * gradient
                parameter.set_data(mindspore.Tensor(parameter.asnumpy() - change, mindspore.float32))
    assert trainer.phases.is_compiled
    assert runs.distance(runs.weights(trainer), arrays_of(tensors_of(network))) < 1e-5
    assert (len(runs.column(trainer, "train/loss_d")), len(runs.column(trainer, "train/lr_g"))) == (12, 6)
    assert list(evaluate(trainer.folder.path)) == ["loss", "loss_d", "loss_g"]


def test_phases_with_noise_resume_bit_for_bit(runs, monkeypatch, capsys):
    whole = runs.train(PHASES % True, PAIR)
    monkeypatch.setenv("STOP_AT", "2")
    broken = resume(runs.train(PHASES % True, PAIR).folder.path)
    assert runs.records(broken) == runs.records(whole)
    assert all(
        runs.distance(runs.weights(broken, name), runs.weights(whole, name)) == 0 for name in ("model", "optimizer")
    )
    assert "not exact" not in capsys.readouterr().out


@pytest.mark.slow
def test_phases_in_two_processes_equal_one(runs):
    alone = runs.train(PHASES % False, PAIR)
    runs.work.neko("train", "main.py", "+exp_dir=pair", "data_train.one.batch_size=4", "--procs", 2)
    assert runs.distance(runs.weights("pair"), runs.weights(alone)) < 1e-5


@pytest.mark.parametrize(
    "phase, words",
    [("dict(evry=2)", "'every'"), ("dict(every=0)", "above 0"), ("dict(loss=None)", "is not set"), ("5", "is a dict")],
)
def test_check_reads_each_phase(runs, phase, words):
    (problem,) = check(runs.config(f"train=dict(phases=dict(d={phase}))"))
    assert (problem.path[:3], words in str(problem)) == (("train", "phases", "d"), True)


def test_a_phase_whose_pattern_matches_nothing_is_refused(runs):
    runs.work.refusal(lambda: runs.train("train=dict(phases=dict(d=dict(params='haed')))"), "phases.d.params", "'head'")
