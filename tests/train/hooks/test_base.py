"""Which hooks a run has, under which names, and which calls a resume makes again."""

from types import SimpleNamespace

import pytest

from neko_cfg import ConfigError
from neko_cfg.train import Hook, resume
from neko_cfg.train import hooks as built_in
from neko_cfg.train.hooks.base import PRIORITIES, Hooks


def test_a_named_priority_ties_with_its_number_and_ties_keep_their_order():
    numbers = dict(zip(PRIORITIES, [0, 10, 30, 40, 50, 60, 70, 90, 100], strict=True))
    priorities = [priority for name, number in numbers.items() for priority in (number, name, number)]
    given = {str(index): type("Ranked", (Hook,), dict(priority=one))() for index, one in enumerate(priorities)}
    hooks = Hooks(SimpleNamespace(cluster=SimpleNamespace(rank=0)), {"records": Hook()}, given, ())
    assert [name for name in hooks if name != "records"] == list(given)


def hooks_of(passed, rank=0):
    return Hooks(SimpleNamespace(cluster=SimpleNamespace(rank=rank)), {"records": Hook()}, {}, passed)


def test_a_hook_that_is_passed_in_goes_by_its_key_or_else_by_its_class():
    assert list(hooks_of({"mine": Hook()})) == ["records", "mine"]
    assert list(hooks_of([Hook(), Hook(), Hook()])) == ["records", "Hook", "Hook1", "Hook2"]


def test_only_the_first_rank_prints_draws_and_saves():
    names = (
        "ActivationHook CheckpointHook PlotHook Preview TensorBoardLogger TerminalLogger EarlyStopping EvaluationHook"
    )
    given = {name: getattr(built_in, name)() for name in names.split()}
    given |= dict(tracker=built_in.WandbLogger(python="python"), own=Hook())
    assert set(hooks_of(given)) == {"records", *given}
    assert set(hooks_of(given, rank=1)) == {"records", "own", "EarlyStopping", "EvaluationHook"}


@pytest.mark.parametrize(
    "hook, message",
    [
        (print, "not a hook"),
        (type("Own", (Hook,), dict(priority="HIHG"))(), "unknown priority 'HIHG'"),
        (type("Own", (Hook,), dict(before_val_epoch=print))(), "'before_eval_epoch'"),
    ],
)
def test_what_is_no_sound_hook_is_refused(hook, message):
    with pytest.raises(ConfigError, match=message):
        hooks_of([hook])


def test_a_hook_may_have_other_methods_and_values_with_the_names_of_moments():
    own = type("Own", (Hook,), dict(between_bounds=print, on_plateau=print, after_steps=3))()
    assert hooks_of([own])["Own"] is own


class Killed(BaseException):
    """Ends a run with no chance to save."""


class Noting(Hook):
    def __init__(self):
        self.calls = []

    def after_train_step(self, trainer):
        self.calls.append(trainer.step)


class Saving(Noting):
    def after_train_step(self, trainer):
        super().after_train_step(trainer)
        if trainer.step == 2:
            trainer.save()
            raise Killed


def test_a_resume_from_a_hooks_own_checkpoint_calls_the_hooks_after_it_and_not_itself(run):
    with pytest.raises(Killed):
        run(Saving(), Noting(), body="exp_dir='killed', evaluator=None, train=dict(train_steps=3)")
    resume("killed", hooks=[saving := Saving(), later := Noting()])
    assert (saving.calls, later.calls) == ([3], [2, 3])


def test_a_hook_may_save_when_no_call_is_owed(run):
    class AtTheEnd(Hook):
        def after_run(self, trainer):
            self.path = trainer.save()

    run(hook := AtTheEnd(), body="evaluator=None, train=dict(train_steps=1)")
    assert hook.path.name == "step-1"


def test_a_resume_in_mid_epoch_repeats_its_start_only_for_hooks_without_state(run):
    calls = []

    class Plain(Hook):
        def before_train_epoch(self, trainer):
            calls.append(type(self).__name__)

    class Stateful(Plain):
        def state_dict(self):
            return {"seen": 1}

    folder = run(Plain(), Stateful(), body="evaluator=None, train=dict(train_steps=1)").folder.path
    resume(folder, ["train.train_steps=2"], hooks=[Plain(), Stateful()])
    assert calls == ["Plain", "Stateful", "Plain"]


def test_before_run_changes_a_resumed_run_only_if_its_hook_is_new_or_overridden(run):
    above = """
class Scale(Hook):
    def __init__(self, factor):
        self.factor = factor
    def before_run(self, trainer):
        trainer.lr_scale *= self.factor"""

    class Third(Hook):
        def before_run(self, trainer):
            trainer.lr_scale /= 3

    body = "evaluator=None, hooks=dict(scale=Scale(factor=0.5)), train=dict(train_steps=1)"
    folder = run(body=body, above=above).folder.path
    assert resume(folder).lr_scale == 0.5
    assert resume(folder, hooks=[Third()]).lr_scale == 0.5 / 3
    assert resume(folder, ["hooks.scale.factor=0.25"]).lr_scale == 0.125


def test_a_method_that_is_set_on_one_hook_is_called():
    hook, calls = Hook(), []
    hook.on_message = lambda trainer, text: calls.append(text)
    hooks_of([hook, Hook()]).emit("on_message", "hello")
    assert calls == ["hello"]


def test_a_hook_called_records_joins_the_one_that_every_run_has():
    hooks = hooks_of({"records": (own := Hook())})
    assert (list(hooks), hooks["own_records"]) == (["records", "own_records"], own)


def test_the_calls_before_a_step_that_never_happened_are_not_in_its_checkpoint(run):
    class Counting(Hook):
        calls = 0

        def before_train_step(self, trainer):
            self.calls += 1
            trainer.lr_scale /= 2

        def state_dict(self):
            return {"calls": self.calls}

    class Failing(Hook):
        def before_train_step(self, trainer):
            if trainer.step == 2:
                raise OSError("stale file handle")

    with pytest.raises(OSError, match="stale"):
        run(Counting(), Failing(), body="exp_dir='failed', evaluator=None, train=dict(train_steps=3)")
    trainer = resume("failed", hooks=[counting := Counting()])
    assert (counting.calls, trainer.lr_scale) == (3, 1 / 8)
