"""What each phase does in a step: whether it runs, what it draws, and what a skipped update leaves behind."""

import re

import numpy as np
import pytest

from neko_cfg import ConfigError
from neko_cfg.backend.graphs import Graphs
from neko_cfg.train import Hook, resume, train

NORMED = "model=dict(wrapper=nn.SequentialCell(nn.BatchNorm1d(4), nn.Dense(4, 3), _replace_=True)),"


@pytest.fixture(autouse=True)
def compiling_is_free(monkeypatch):
    """The trainer decides as it always does, but what it compiles runs eagerly."""
    monkeypatch.setattr(Graphs, "run", lambda self, form, tensors: self._function(*tensors))


def run(runs, settings, *hooks, body="", above=""):
    return train(runs.config(f"{body} evaluator=None, train=dict({settings})", above), hooks=hooks)


def before_steps(steps, action):
    """A hook that acts before each of these steps, which count from 1."""

    class Acting(Hook):
        def before_train_step(self, trainer):
            if trainer.step + 1 in steps:
                action(trainer)

    return Acting()


def switch_body(trainer):
    (trainer.freeze if trainer.network.body[1].weight.requires_grad else trainer.unfreeze)("body.1")


def poison(trainer):
    trainer.parts[0].batches[0]["input"][0] = np.nan


def steps_with(runs, trainer, name):
    return [record["step"] for record in runs.records(trainer) if name in record]


def test_a_phase_runs_at_the_multiples_of_its_interval_and_rests_while_it_is_frozen(runs):
    settings = "train_steps=6, phases=dict(a=dict(params='body'), b=dict(params='head', every=3))"
    trainer = run(runs, settings, before_steps([2, 4], switch_body))
    assert [steps_with(runs, trainer, f"train/loss_{name}") for name in "ab"] == [[1, 4, 5, 6], [3, 6]]


def test_the_average_moves_once_in_each_step_in_which_the_most_frequent_phase_is_due(runs):
    settings = (
        "ema_decay=0.5, save_step=11, phases=dict(a=dict(params='head', every=4), b=dict(params='body', every=3))"
    )
    trainer = run(runs, settings, before_steps([4], switch_body))
    counts = [runs.weights(trainer, "optimizer", f"step-{step}")["ema_count"] for step in (11, 12)]
    assert counts == [1, 2]  # at step 3 by `b`, and at step 12 in its place


@pytest.mark.parametrize(
    "steps, is_compiled", [([2, 3, 4, 5], True), ([9, 17, 25, 33, 41], True), ([9, 17, 25, 33, 40], False)]
)
def test_five_switches_in_under_forty_steps_end_compiling(runs, steps, is_compiled):
    settings = f"train_epochs=None, train_steps={steps[-1]}, save_step=99"
    assert run(runs, settings, before_steps(steps, switch_body)).phases.is_compiled is is_compiled


def test_the_end_of_compiling_is_said_once_for_all_phases(runs, capsys):
    trainer = run(runs, "train_steps=7, phases=dict(a=dict(), b=dict())", before_steps(range(2, 8), switch_body))
    assert [phase.is_compiled for phase in trainer.phases.values()] == [False, False]
    assert capsys.readouterr().out.count("Training eagerly, which is slower, because layers keep being frozen") == 1


def test_each_batch_of_each_phase_of_each_step_draws_numbers_of_its_own(runs):
    above = "class Drawing(MLP):\n    draws = []\n    def construct(self, x):\n        self.draws.append(np.random.rand())\n        return super().construct(x)"
    settings = "train_steps=2, compile=False, gradient_accumulation_steps=2, phases=dict(a={}, b={}, c={})"
    one, other = (run(runs, settings, body="model=dict(wrapper=Drawing()),", above=above).network.draws for _ in "12")
    assert one == other and len(set(one)) == len(one) == 12


@pytest.mark.parametrize("step", [1, 3])
def test_a_skipped_update_leaves_the_statistics_as_they_were_and_is_said(runs, capsys, step):
    settings = "train_steps=4, save_step=1, keep_last=9"
    trainer = run(runs, settings, before_steps([step], poison), body=NORMED)
    means = [[0] * 4] + [runs.weights(trainer, checkpoint=f"step-{at}")["0.moving_mean"].tolist() for at in range(1, 5)]
    assert [at for at in range(1, 5) if means[at] == means[at - 1]] == [step]
    assert f"Step {step} is skipped" in capsys.readouterr().out
    assert trainer.phases[""].skipped_steps == 0


@pytest.mark.parametrize("names", ["aX", "aXbY"])
def test_a_skipped_phase_keeps_what_the_others_did_and_alone_is_left_out_of_the_record(runs, capsys, names):
    def two_steps(names):
        phases = ", ".join(f"{name}=dict({'loss=broken' * name.isupper()})" for name in names)
        above = "def broken(logits, label):\n    return (logits * np.nan).mean()"
        stop = before_steps([2], lambda trainer: trainer.stop("enough"))
        return run(runs, f"compile=False, phases=dict({phases})", stop, body=NORMED, above=above)

    with_skips, without = two_steps(names), two_steps(names[::2])
    assert runs.distance(runs.weights(with_skips), runs.weights(without)) == 0
    assert runs.records(with_skips) == runs.records(without)
    assert re.findall(r"of (\w) is skipped", capsys.readouterr().out) == list(names[1::2])


def test_two_batches_accumulate_to_one_of_twice_the_size(runs):
    halves = run(runs, "train_steps=1, gradient_accumulation_steps=2")
    whole = run(runs, "train_steps=1", body="data_train=dict(one=dict(batch_size=16)),")
    assert runs.distance(runs.weights(halves), runs.weights(whole)) < 1e-6


def test_an_update_counts_if_its_gradient_is_finite_whatever_its_loss(runs):
    above = "def shifted(logits, label):\n    return logits.mean() + np.inf"
    trainer = run(
        runs, "train_steps=1, compile=False, loss=replace(shifted)", above=f"from neko_cfg import replace\n{above}"
    )
    assert trainer.latest["train/loss"] == np.inf


def test_a_resume_names_what_a_step_changes_and_no_checkpoint_holds(runs, capsys):
    above = "class Keeping(MLP):\n    def construct(self, x):\n        self.seen = [x.shape]\n        return super().construct(x)"
    settings = "train_steps=1, compile=False, gradient_accumulation_steps=2"
    folder = run(runs, settings, body="model=dict(wrapper=Keeping()),", above=above).folder.path
    resume(folder, ["train.train_steps=2"])
    assert re.search("no checkpoint can hold the state of .*seen", capsys.readouterr().out)


def test_a_mindspore_dataset_counts_in_full(runs):
    data = "data_train=dict(one=%s),"
    own = run(runs, "train_steps=1", body=data % "BaseDataset(points(8), batch_size=8)")
    stock = "NumpySlicesDataset(points(8).arrays).batch(8, _replace_=True)"
    theirs = run(runs, "train_steps=1", body=data % stock, above="from mindspore.dataset import NumpySlicesDataset")
    assert runs.column(theirs) == pytest.approx(runs.column(own))


def test_several_labels_a_sample_are_refused_under_cross_entropy(runs):
    above = "def flags():\n    return ArraySource('abc', input=np.ones((3, 4)), label=1 - np.eye(3, dtype=int))"
    with pytest.raises(ConfigError, match="several labels a sample"):
        run(runs, "", body="data_train=dict(one=BaseDataset(flags(_replace_=True))),", above=above)


def test_a_resume_has_the_loss_scale_and_each_phases_state_back(runs):
    first = run(runs, "train_steps=2, precision='fp16', gradient_accumulation_steps=3", before_steps([2], poison))
    (phase,) = resume(first.folder.path).phases.values()
    assert (phase.loss_scale.value, phase.skipped_steps) == (2048, 1)
    assert phase.state_dict() == first.phases[""].state_dict()


@pytest.mark.parametrize("before, after", [("fp32", "fp16"), ("fp16", "fp32")])
def test_a_resume_may_change_the_precision(runs, before, after):
    folder = run(runs, f"train_steps=1, precision={before!r}").folder.path
    trainer = resume(folder, [f"train.precision={after}", "train.train_steps=2"])
    assert runs.column(trainer, "step") == [1, 2]


def test_a_loss_is_named_by_what_tells_it_from_the_others(runs):
    body = "data_train=dict(two=BaseDataset(points(8, 2), batch_size=8)),"
    alone = run(runs, "train_steps=1", body=body)
    losses = "a=LossContainer(CrossEntropyLoss(), datasets='two'), b=CrossEntropyLoss()"
    grouped = run(runs, f"train_steps=1, loss=LossGroup(_replace_=True, {losses})", body=body)
    names = [[name for name in trainer.latest if name.startswith("train/loss_")] for trainer in (alone, grouped)]
    assert names == [["train/loss_one", "train/loss_two"], ["train/loss_b_one", "train/loss_a", "train/loss_b_two"]]


@pytest.mark.parametrize(
    "settings, words",
    [
        ("loss=LossGroup(_replace_=True)", "there is no loss"),
        ("loss=LossContainer(CrossEntropyLoss(), datasets='tow', _replace_=True)", "no dataset 'tow'"),
        ("loss=LossContainer(CrossEntropyLoss(), datasets='one', _replace_=True)", "applies to the dataset 'two'"),
        ("freeze='*'", "train.optimizer.*no parameter is left"),
        ("layers={'haed': dict(lr_scale=2)}", "train.layers.*'head'"),
    ],
)
def test_a_phase_that_cannot_train_is_refused(runs, settings, words):
    with pytest.raises(ConfigError, match=f"(?s){words}"):
        run(runs, settings, body="data_train=dict(two=BaseDataset(points(8, 2), batch_size=8)),")


def test_a_run_that_never_compiled_does_not_say_that_it_stops(runs, capsys):
    run(runs, "train_steps=6, compile=False", before_steps(range(2, 7), switch_body))
    assert "which is slower" not in capsys.readouterr().out


def test_switches_before_a_resume_count_towards_the_end_of_compiling_and_that_end_stays(runs, monkeypatch):
    monkeypatch.setenv("STOP_AT", "3")
    switch = before_steps(range(2, 7), switch_body)
    folder = run(runs, "train_steps=7", switch).folder.path
    monkeypatch.setenv("STOP_AT", "5")
    assert [resume(folder, hooks=[switch]).phases.is_compiled for _ in range(2)] == [False, False]
