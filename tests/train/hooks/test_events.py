import os
import sys

import pytest

from neko_cfg import check
from neko_cfg.runs.checkpoints import Checkpoints
from neko_cfg.train import Hook
from neko_cfg.train.hooks.base import EVENTS


def test_the_order_of_events_and_priorities(runs):
    from neko_cfg import load_config
    from neko_cfg.train import train

    calls = []

    def spy(name, priority, events):
        methods = {event: lambda self, *_, event=event: calls.append(f"{name}{event}") for event in events}
        return type("Spy", (Hook,), methods | {"priority": priority})()

    config = load_config(runs.config("data_train=dict(one=dict(batch_size=44)), train=dict(train_epochs=1)"))
    config.evaluator._args_[0].batch_size = 11
    config.hooks = dict(
        late=spy("late ", 95, ["before_run"]),
        all=spy("", "normal", set(EVENTS) - {"on_message"}),
        early=spy("early ", "HIGH", ["before_run"]),
    )
    train(config)
    assert calls == [
        "early before_run", "before_run", "late before_run", "before_train_epoch", "before_train_step", "after_train_step",
        "after_train_epoch", "between_steps", "before_eval_epoch", "before_eval_step", "after_eval_step", "after_eval_epoch",
        "on_log", "before_save", "after_save", "after_run", "close",
    ]  # fmt: skip


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the policy")
def test_batch_scheduling_lasts_as_long_as_the_run(runs):
    above = """
import os
class Watch(Hook):
    def after_train_step(self, trainer):
        trainer.log({'policy': os.sched_getscheduler(0)})"""
    before = os.sched_getscheduler(0)
    trainer = runs.train("hooks=dict(watch=Watch()), train=dict(train_steps=1)", above)
    assert runs.column(trainer, "policy") == [os.SCHED_BATCH if before == os.SCHED_OTHER else before]
    assert os.sched_getscheduler(0) == before


def test_a_misnamed_method_is_refused(runs):
    above = "class Old(Hook):\n    def after_train_iter(self, runner): pass"
    runs.work.refusal(lambda: runs.train("hooks=dict(old=Old())", above), "never be called", "'after_train_step'")
    (problem,) = check(runs.config("hooks=dict(old=Old())", above))
    assert (problem.path, problem.fix) == (("hooks", "old"), "did you mean 'after_train_step'?")


@pytest.mark.parametrize(
    "event, asked, last", [("after_train_step", 3, 3), ("on_log", 3, 4), ("on_log", 6, 6), ("before_train_step", 3, 4)]
)
def test_a_stopped_run_ends_with_the_score_of_its_last_weights(runs, event, asked, last):
    above = f"class Stop(Hook):\n    def {event}(self, trainer, *_):\n        if trainer.step >= {asked}: trainer.stop('done')"
    trainer = runs.train("hooks=dict(stop=Stop())", above)
    record = runs.records(trainer)[-1]
    assert trainer.step == record["step"] == Checkpoints(trainer.folder.path).steps()[-1] == last
    assert trainer.folder.record["result"]["eval/acc"] == record["eval/acc"]
    assert runs.column(trainer, "step") == list(range(1, last + 1))


def test_early_stopping_keeps_the_best_and_the_last(runs):
    above = "class Scripted(Accuracy):\n    scores = iter([1, 5, 2, 3, 4, 9])\n    def eval(self):\n        return next(self.scores)"
    body = "evaluator=dict(metrics=dict(acc=Scripted()), step_interval=1), hooks=dict(stop=EarlyStopping(3)), train=dict(save_step=1)"
    trainer = runs.train(body, above)
    checkpoints = Checkpoints(trainer.folder.path)
    assert (trainer.step, checkpoints.steps(), checkpoints.find("best").path.name) == (5, [2, 4, 5], "step-2")


def test_looking_inside_changes_nothing(runs, capsys):
    watched = runs.train("hooks=dict(look=ActivationHook('body.2', interval=6), board=TensorBoardLogger())")
    assert "body.2 (ReLU): (8, 8)" in capsys.readouterr().out
    assert [0 < share < 1 for share in runs.column(watched, "activations/body.2/zeros")] == [True] * 3
    assert b"activations/body.2/std" in next((watched.folder.path / "tensorboard").iterdir()).read_bytes()
    assert runs.column(watched) == runs.column(runs.train())


def test_a_hook_can_set_the_rate_and_the_weights_of_the_compiled_step(runs):
    above = """
import mindspore
class Meddle(Hook):
    def before_train_step(self, trainer):
        if trainer.step == 2:
            trainer.optimizer.learning_rate.set_data(0.0)
            trainer.network.head.bias.set_data(mindspore.Tensor([1.0, 2.0, 3.0]))"""
    assert runs.weights(runs.train("hooks=dict(meddle=Meddle())", above))["head.bias"].tolist() == [1, 2, 3]
