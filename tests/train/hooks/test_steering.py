"""What hooks may do to a run takes effect on the compiled step, and outlasts a resume."""

import itertools
import json

import numpy as np
import pytest
from PIL import Image

from neko_cfg import load_config
from neko_cfg.backend.precision import LossScale
from neko_cfg.train import Hook, evaluate, resume, train
from neko_cfg.train.schedules import PolynomialSchedule, RestartSchedule

NORMED = "model=dict(wrapper=nn.SequentialCell(nn.Dense(4, 5), nn.BatchNorm1d(5), nn.Dense(5, 3), _replace_=True)),"
SCRIPTED = """
class Scripted(Metric):
    step = 0
    def __init__(self, scores, higher_is_better=True):
        self.scores, self.higher_is_better = scores, higher_is_better
    def totals(self, prediction, label):
        return 1, 1
    def eval(self):
        return self.scores[Scripted.step - 1]
class Clock(Hook):
    def before_eval_epoch(self, trainer):
        Scripted.step = trainer.step
"""


def unbroken_and_resumed(runs, monkeypatch, body, above, stop_at):
    whole = runs.train(body, above)
    with monkeypatch.context() as patch:
        patch.setenv("STOP_AT", str(stop_at))
        folder = runs.train(body, above).folder.path
    assert runs.records(resume(folder)) == runs.records(whole)
    assert runs.distance(runs.weights(folder), runs.weights(whole)) == 0
    return whole


def test_a_ramped_loss_weight_is_followed_compiled(runs, monkeypatch):
    above = """
class Ramp(Hook):
    def before_train_step(self, trainer):
        trainer.phases[''].terms[0].loss.weight = trainer.step / 7"""
    ramped = unbroken_and_resumed(runs, monkeypatch, "hooks=dict(ramp=Ramp())", above, 4)
    scheduled = runs.train("train=dict(lr_scheduler=lambda step, total: step / 7)")
    assert ramped.phases.is_compiled
    assert runs.distance(runs.weights(ramped), runs.weights(scheduled)) < 1e-6


def test_freezing_and_unfreezing_keep_each_parameters_optimizer_state(runs, monkeypatch):
    above = """
class Switch(Hook):
    def after_train_step(self, trainer):
        if trainer.step == 1:
            trainer.unfreeze(['0', '1'])
        if trainer.step == 2:
            trainer.network[2].weight.requires_grad = False
        if trainer.step == 5:
            trainer.unfreeze('2')"""
    body = (
        NORMED
        + """hooks=dict(switch=Switch()), evaluator=None, train=dict(train_steps=6, save_step=1, keep_last=9,
        freeze=['0', '1'], optimizer=partial(nn.Momentum, momentum=0.9))"""
    )
    trainer = unbroken_and_resumed(runs, monkeypatch, body, above, 3)

    def changes(key, name="model"):
        values = [runs.weights(trainer, name, f"step-{step}")[key] for step in range(1, 7)]
        return [bool((one != other).any()) for one, other in itertools.pairwise(values)]

    assert not runs.weights(trainer, checkpoint="step-1")["1.moving_mean"].any()
    assert changes("0.weight") == changes("1.moving_mean") == [True] * 5
    assert changes("2.weight") == changes("moments.model.2.weight", "optimizer") == [True, False, False, False, True]


def test_the_rate_is_scaled_on_a_plateau_over_its_schedule(runs, monkeypatch):
    body = """evaluator=dict(metrics=dict(miss=Scripted([9, 8, 7.5, 7.6, 5, 6, 6, 6, 6], False)), step_interval=1),
        train=dict(train_steps=9, lr_scheduler=lambda step, total: 0.5),
        hooks=dict(clock=Clock(), plateau=ReduceOnPlateau(2, 0.1, min_delta=0.6, min_scale=0.05))"""
    trainer = unbroken_and_resumed(runs, monkeypatch, body, SCRIPTED, 4)
    assert runs.column(trainer, "train/lr") == pytest.approx([0.15] * 4 + [0.015] * 3 + [0.0075] * 2)
    assert trainer.best_step == 5


def test_a_rate_that_a_hook_sets_stays_or_is_refused_beside_a_schedule(runs, monkeypatch):
    above = """
class Cut(Hook):
    def after_train_step(self, trainer):
        if trainer.step == 1:
            trainer.optimizer.learning_rate.set_data(0.01)"""
    trainer = unbroken_and_resumed(runs, monkeypatch, "hooks=dict(cut=Cut())", above, 2)
    assert trainer.latest["train/lr"] == pytest.approx(0.01)
    runs.work.refusal(
        lambda: runs.train("hooks=dict(cut=Cut()), train=dict(lr_scheduler=LinearSchedule())", above), "lr_scale"
    )


def test_overrides_on_a_resume_take_effect(runs):
    body = (
        NORMED
        + """rate=0.1, hooks=dict(clock=Clock()), train=dict(train_steps=2, freeze='0', keep_last=9, save_step=1,
        optimizer=dict(learning_rate=doubled('${rate}')), lr_scheduler=LinearSchedule()),
        evaluator=dict(step_interval=1, best='up', metrics=dict(up=Scripted([1, 2, 3]), down=Scripted([3, 2, 1])))"""
    )
    folder = runs.train(body, SCRIPTED + "def doubled(rate):\n    return 2 * rate").folder.path
    before = runs.weights(folder)
    overrides = "train.train_steps=3 rate=0.2 train.lr_scheduler=None train.freeze=None evaluator.best=down"
    trainer = resume(folder, [*overrides.split(), "data_train.one.batch_size=4"])
    assert (trainer.latest["train/lr"], trainer.best_step, trainer.feed.steps) == (pytest.approx(0.4), 1, 5)
    assert (runs.weights(folder)["0.weight"] != before["0.weight"]).any()


def test_named_evaluators_log_their_scores_and_the_loss(runs):
    body = """evaluator=dict(_replace_=True, val=Evaluator(BaseDataset(points(11, 1), batch_size=4)),
        other=Evaluator(points(7, 2), MAE(), interval=None, key_map=['inputs.input -> 0', 'inputs.input -> 1']))"""
    trainer = runs.train(body)
    assert [len(runs.column(trainer, f"eval/{key}")) for key in ("val/acc", "val/loss", "other/mae")] == [2, 2, 1]
    weights, x = runs.weights(trainer), np.random.default_rng(1).normal(size=(11, 4))
    logits = np.maximum(x @ weights["body.1.weight"].T + weights["body.1.bias"], 0) @ weights["head.weight"].T
    logits += weights["head.bias"]
    loss = (np.log(np.exp(logits).sum(1)) - logits[np.arange(11), x[:, :3].argmax(1)]).mean()
    assert evaluate(trainer.folder.path)["val/loss"] == trainer.latest["eval/val/loss"] == pytest.approx(loss, rel=1e-5)
    assert trainer.folder.record["best"] == {"metric": "eval/val/acc", "higher_is_better": True}


def test_a_loss_that_needs_the_training_steps_is_left_out_of_evaluation(runs):
    above = "def with_target(batch):\n    return batch | {'target': batch['input'][:, :3]}"
    body = """data_train=dict(one=dict(batch_handler=with_target)),
        train=dict(loss=LossContainer(nn.MSELoss(), key_map=['pred.pred -> 0', 'inputs.target -> 1'], _replace_=True))"""
    assert [key for key in runs.train(body, above).latest if key.startswith("eval/")] == ["eval/acc"]


def test_hooks_see_the_averaged_weights_and_log_pictures(runs):
    class Look(Hook):
        def after_run(self, trainer):
            with trainer.averaged_weights():
                self.bias = trainer.network.head.bias.asnumpy().copy()

    above = "def ramp(wrapper):\n    return np.arange(4.0).reshape(4, 1, 1, 1) * (not wrapper.training)"
    config = runs.config(
        "train=dict(ema_decay=0.9), hooks=dict(board=TensorBoardLogger(), look=Preview(ramp, 5))", above
    )
    trainer = train(config, hooks=[look := Look()])
    assert (look.bias == runs.weights(trainer, "ema")["head.bias"]).all()
    (picture,) = (trainer.folder.path / "images").iterdir()
    assert (picture.name, np.asarray(Image.open(picture))[33::66, 33::66, 0].tolist()) == (
        "preview-000012.png",
        [[0, 85], [170, 255]],
    )
    assert b"PNG" in next((trainer.folder.path / "tensorboard").iterdir()).read_bytes()


def test_a_hook_object_costs_the_run_no_config_and_its_absence_is_said(runs, capsys):
    config = load_config(runs.config("hooks=dict(json=None, summary=None, records=None)"))
    config.hooks.mine = Hook()
    folder = train(config).folder.path
    assert resume(folder, ["train.train_epochs=3"]).step == len(runs.records(folder)) == 18
    assert "without these hooks of its own: mine" in capsys.readouterr().out


def test_after_load_comes_once_the_state_is_back(runs):
    class Loaded(Hook):
        def after_load(self, trainer):
            self.step = trainer.step

    resume(runs.train().folder.path, hooks=[hook := Loaded()])
    assert hook.step == 12


@pytest.mark.parametrize(
    "epochs, steps, length",
    [
        (None, 70, "70 steps (train.train_steps=70)"),
        (None, None, "60 steps (train.train_epochs=10)"),
        (1, 70, "6 steps (train.train_epochs=1 ends the run before train.train_steps=70)"),
    ],
)
def test_the_first_line_names_the_key_that_ends_the_run(runs, capsys, epochs, steps, length):
    trainer = runs.train(f"train=dict(train_epochs={epochs}, train_steps={steps}, save_step=99), evaluator=None")
    assert length in capsys.readouterr().out.splitlines()[0]
    assert json.loads((trainer.folder.path / "run.json").read_text())["result"]["step"] == int(length.split()[0])


def test_restart_and_polynomial_schedules():
    restarts = RestartSchedule(period=2, growth=2, warmup_steps=1)
    assert [restarts(step, 99) for step in range(8)] == pytest.approx(
        [1, 1, 0.5, 1, 0.853553, 0.5, 0.146447, 1], abs=1e-6
    )
    assert [PolynomialSchedule(0.2, power=2)(step, 4) for step in (0, 2, 4)] == pytest.approx([1, 0.4, 0.2])


def test_the_loss_scale_halves_on_overflow_and_doubles_after_a_thousand_clean_steps(runs):
    scale, values = LossScale(), []
    for is_finite in [False, *[True] * 1000]:
        scale.update(is_finite)
        values.append(scale.value)
    assert (values[0], values[999], values[1000]) == (2048, 2048, 4096)
    body = "train=dict(precision='fp16', loss=LossContainer(CrossEntropyLoss(), weight=1e3, _replace_=True), max_grad_norm=1.0)"
    trainer = runs.train(body)
    assert trainer.phases[""].loss_scale.value < 1024
    assert 0 < len(runs.column(trainer)) < 12


def test_what_hooks_set_once_outlasts_a_resume_that_calls_them_again(runs, monkeypatch):
    above = """
class Gradual(Hook):
    def before_run(self, trainer):
        trainer.freeze('body')
        trainer.lr_scale, self.steps = 0.1, 0
    def after_train_step(self, trainer):
        self.steps += 1
        trainer.log({'steps': self.steps})
        if trainer.step == 3:
            trainer.unfreeze('body')
            trainer.lr_scale, trainer.phases[''].terms[0].loss.weight = 1.0, 0.5
    def state_dict(self):
        return {'steps': self.steps}
class Halve(Hook):
    def before_train_epoch(self, trainer):
        trainer.optimizer.learning_rate.set_data(float(trainer.optimizer.learning_rate) / 2)"""
    unbroken_and_resumed(runs, monkeypatch, "hooks=dict(gradual=Gradual(), halve=Halve()), evaluator=None", above, 8)


def test_the_best_checkpoint_follows_an_override_of_the_metric_or_the_data(runs):
    body = """size=11, hooks=dict(clock=Clock()), train=dict(train_steps=2, save_step=1, keep_last=9),
        evaluator=Evaluator(points('${size}'), dict(up=Scripted([8, 9, 1]), down=Scripted([3, 2, 1])), step_interval=1, _replace_=True)"""
    folder = runs.train(body, SCRIPTED).folder.path
    resume(folder, ["evaluator.best=down"])
    assert evaluate(folder, checkpoint="best").step == 1
    assert resume(folder, ["size=12", "train.train_steps=3"]).best_step == 3


def test_the_average_moves_on_while_the_last_phase_is_frozen(runs):
    body = "hooks=dict(freeze=Freeze()), train=dict(train_steps=3, ema_decay=0.5, phases=dict(a=dict(params='body'), b=dict(params='head')))"
    trainer = runs.train(
        body, "class Freeze(Hook):\n    def before_run(self, trainer):\n        trainer.freeze('head')"
    )
    assert runs.weights(trainer, "optimizer")["ema_count"] == 3


def test_a_hook_that_watches_a_loss_which_cannot_be_scored_is_refused(runs):
    body = """hooks=dict(stop=EarlyStopping(metric='loss')), data_train=dict(one=dict(batch_handler=with_target)),
        train=dict(loss=LossContainer(nn.MSELoss(), key_map=['pred.pred -> 0', 'inputs.target -> 1'], _replace_=True))"""
    above = "def with_target(batch):\n    return batch | {'target': batch['input'][:, :3]}"
    runs.work.refusal(lambda: runs.train(body, above), "no array 'target'")
