"""A run goes on as an unbroken one would: after a failure inside a step, a late unfreezing, or a fall to eager."""

import os

import numpy as np
import pytest

from neko_cfg.train import resume

FRAGILE = """
class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.body = nn.SequentialCell(nn.Dense(4, 6), nn.BatchNorm1d(6), nn.Dropout(p=0.3))
        self.head = nn.Dense(6, 3)
    def construct(self, x):
        return self.head(self.body(x))
class Picky(CrossEntropyLoss):
    "It looks each label up, and the operator fails on one that is no class."
    def construct(self, logits, label):
        return CrossEntropyLoss.construct(self, logits, label) * ops.gather(ops.ones(3), label, 0).mean()
class Spoil(Hook):
    def before_train_step(self, trainer):
        if os.environ.get('FAIL') == f'{trainer.step} {trainer.cluster.rank}':
            trainer.parts[-1].batches[0]['label'][0] = 99
def squares(logits):
    return (logits * logits).mean()
"""
NET = "model=dict(wrapper=Net(_replace_=True)), hooks=dict(spoil=Spoil()), evaluator=None, "
PHASES = """phases=dict(first=dict(params='body', loss=LossContainer(squares, key_map='pred.pred -> 0')),
    second=dict(params='head', loss=Picky()))"""


@pytest.mark.parametrize(
    "settings", [f"compile=False, {PHASES}", "gradient_accumulation_steps=2, loss=Picky(_replace_=True)"]
)
def test_a_failure_inside_a_step_is_saved_as_before_the_failed_update(runs, monkeypatch, settings):
    body = f"{NET} train=dict(train_steps=2, {settings})"
    whole = runs.train(body, FRAGILE)
    monkeypatch.setenv("FAIL", "1 0")
    with pytest.raises((RuntimeError, IndexError, ValueError)):
        runs.train(f"exp_dir='broken', {body}", FRAGILE)
    assert os.listdir("broken/ckpts") == ["step-1"]
    monkeypatch.delenv("FAIL")
    assert runs.records(resume("broken")) == runs.records(whole)
    assert runs.distance(runs.weights("broken"), runs.weights(whole)) == 0


@pytest.mark.slow
def test_a_failure_inside_another_ranks_step_is_saved(runs):
    body = f"{NET} data_train=dict(one=dict(batch_size=4)), train=dict(train_steps=3, loss=Picky(_replace_=True))"
    failing = os.environ | {"FAIL": "2 1"}
    output = runs.work.neko("train", runs.config(body, FRAGILE), "--procs", 2, env=failing, status=1)
    assert ("Rank 1 failed" in output, os.listdir("runs/main/ckpts")) == (True, ["step-2"])
    assert all(np.isfinite(array).all() for array in runs.weights("runs/main").values())


def test_weights_that_a_failed_optimizer_has_half_changed_are_not_saved(runs, capsys):
    above = """
class Halfway(nn.SGD):
    def construct(self, gradients):
        ops.assign_sub(self.parameters[0], gradients[0])
        if self.global_step == 2:
            raise OSError('out of memory')
        return ops.assign_add(self.global_step, self.global_step_increase_tensor)"""
    with pytest.raises(OSError, match="memory"):
        runs.train("train=dict(optimizer=partial(Halfway, _replace_=True), compile=False)", above)
    assert not list(runs.work.root.glob("runs/main/ckpts/*"))
    assert "Step 3 failed while it changed the weights" in capsys.readouterr().out


def test_a_layer_that_is_unfrozen_under_adam_first_moves_by_the_rate_and_resumes_exactly(runs, monkeypatch):
    above = "class Thaw(Hook):\n    def after_train_step(self, trainer):\n        if trainer.step == 8: trainer.unfreeze('body')"
    body = """hooks=dict(thaw=Thaw()), evaluator=None, data_train=dict(one=dict(batch_size=11)), train=dict(freeze='body',
        train_epochs=3, save_step=1, keep_last=9, optimizer=partial(nn.Adam, learning_rate=0.01, _replace_=True))"""
    whole = runs.train(body, above)
    before, after = (runs.weights(whole, checkpoint=f"step-{step}") for step in (8, 9))
    assert whole.phases.is_compiled
    assert max(np.abs(after[key] - before[key]).max() for key in after if "body" in key) == pytest.approx(0.01, 1e-3)
    monkeypatch.setenv("STOP_AT", "10")
    runs.train(f"exp_dir='stopped', {body}", above)
    assert runs.distance(runs.weights(resume("stopped")), runs.weights(whole)) == 0


@pytest.mark.parametrize("compile", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_hooks_change_to_the_optimizer_reaches_layers_that_joined_late(runs, compile):
    above = """
class Brake(Hook):
    def after_train_step(self, trainer):
        if trainer.step == 1:
            trainer.unfreeze('body')
        if trainer.step == 2:
            trainer.optimizer.eps = trainer.optimizer.eps + 1e6"""
    body = """hooks=dict(brake=Brake()), evaluator=None, train=dict(freeze='body', train_steps=3, save_step=1,
        keep_last=9, optimizer=partial(nn.Adam, learning_rate=0.01, _replace_=True))"""
    run = runs.train(body, above, [f"+train.compile={compile}"])
    first, second, third = (runs.weights(run, checkpoint=f"step-{step}") for step in (1, 2, 3))
    assert runs.distance(second, third) < 1e-6 < 1e-3 < runs.distance(first, second)


@pytest.mark.slow
def test_a_run_that_has_fallen_to_the_eager_step_resumes_on_it_unless_it_is_changed(runs, monkeypatch):
    above = """
class Flicker(Hook):
    def before_train_step(self, trainer):
        if trainer.step < 7:
            (trainer.freeze if trainer.step % 2 else trainer.unfreeze)('body')"""
    monkeypatch.setenv("STOP_AT", "8")
    folder = runs.train("hooks=dict(flicker=Flicker()), evaluator=None", above).folder.path
    assert not resume(folder).phases.is_compiled
    assert resume(folder, ["train.train_epochs=3", "+train.train_steps=13"]).phases.is_compiled
