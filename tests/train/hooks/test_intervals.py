"""At which steps a run saves and evaluates. It has 12 steps, 6 to an epoch."""

import pytest

from neko_cfg.train import Hook, resume

SCORES = """
class Scripted(Metric):
    higher_is_better, scores = True, iter([0.5, 0.7, 0.6, 0.1])
    def totals(self, prediction, label):
        return 1, 1
    def eval(self):
        return next(self.scores)
"""
TWO = """evaluator=dict(_replace_=True,
    often=Evaluator(points(4, 1), step_interval=1), seldom=Evaluator(points(4, 2), interval=None))"""


class Saves(Hook):
    def __init__(self):
        self.steps = []

    def after_save(self, trainer, path):
        self.steps.append(trainer.step)


def scored_steps(runs, trainer, name="eval/acc"):
    return [record["step"] for record in runs.records(trainer) if name in record]


@pytest.mark.parametrize(
    "body, steps",
    [
        ("evaluator=None", [6, 12]),
        ("evaluator=None, train=dict(save_step=5)", [5, 10, 12]),
        ("evaluator=dict(metrics=Scripted(), step_interval=1), train=dict(train_steps=4)", [1, 2, 4]),
    ],
    ids=["by epoch", "by step", "each new best"],
)
def test_a_run_saves_when_it_is_due_and_at_its_end(run, body, steps):
    run(saves := Saves(), body=body, above=SCORES)
    assert saves.steps == steps


@pytest.mark.parametrize("stop_at, last", [("", 4), ("2", 3)])
def test_a_checkpoint_hook_of_any_name_saves_before_any_end(run, monkeypatch, stop_at, last):
    monkeypatch.setenv("STOP_AT", stop_at)
    body = "evaluator=None, hooks=dict(checkpoint=None, own=CheckpointHook()), train=dict(train_steps=4)"
    trainer = run(saves := Saves(), body=body)
    assert saves.steps == [trainer.step] == [last]


@pytest.mark.parametrize(
    "options, steps",
    [("", [2, 4, 6, 8, 10]), ("interval=2", [4, 8, 10]), ("interval=None, step_interval=3", [3, 6, 9, 10])],
)
def test_a_run_evaluates_when_it_is_due_and_at_its_end(run, runs, options, steps):
    body = f"""data_train=dict(one=dict(batch_size=22)), train=dict(train_epochs=5),
        evaluator=Evaluator(points(4, 1), _replace_=True, {options})"""
    assert scored_steps(runs, run(body=body)) == steps


@pytest.mark.parametrize("event, last", [("after_eval_epoch", 2), ("on_log", 3)])
def test_a_stopped_run_ends_with_the_scores_of_every_evaluator(run, runs, event, last):
    def stop(self, trainer, _):
        if trainer.step == 2:
            trainer.stop("enough")

    trainer = run(type("Stop", (Hook,), {event: stop})(), body=TWO)
    assert (trainer.step, scored_steps(runs, trainer, "eval/seldom/acc")) == (last, [last])


def test_a_finished_run_is_not_scored_again_by_a_resume(run):
    class Scores(Hook):
        count = 0

        def before_eval_epoch(self, trainer):
            self.count += 1

    resume(run(body=f"{TWO}, train=dict(train_steps=2)").folder.path, hooks=[scores := Scores()])
    assert scores.count == 0


def test_a_score_without_a_direction_picks_no_best(run):
    trainer = run(body="evaluator=dict(metrics=lambda labels, predictions: 1), train=dict(train_steps=1)")
    assert (trainer.latest["eval/lambda"], trainer.best_step) == (1, None)
