"""The hooks that follow a score, driven by a list of scores in place of a training."""

import math
from types import SimpleNamespace

import pytest

from neko_cfg import ConfigError
from neko_cfg.train.hooks import EarlyStopping, ReduceOnPlateau


def watched_run(higher_is_better=True, records=(), has_other_data=False):
    stops = []
    return SimpleNamespace(
        evaluations=SimpleNamespace(
            best="acc", direction=lambda name: higher_is_better, has_other_data=lambda name: has_other_data
        ),
        folder=SimpleNamespace(metrics=lambda: records),
        step=len(records),
        lr_scale=1.0,
        say=lambda text: None,
        stop=stops.append,
        stops=stops,
    )


def show(hook, trainer, score, name="acc"):
    trainer.step += 1
    hook.after_eval_epoch(trainer, {name: score})


def step_of_stop(hook, scores, trainer):
    hook.before_run(trainer)
    for score in scores:
        show(hook, trainer, score)
        if trainer.stops:
            return trainer.step
    return None


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    "options, scores, step",
    [
        ({}, [1] * 9, 6),
        (dict(patience=2), [1, 1.25, 1.5, 1.75], None),
        (dict(patience=2), [1, 0, 2, 0, 0, 9], 5),
        (dict(patience=2, min_delta=0.5), [1, 1.25, 1.5, 9], 3),
        (dict(patience=2, min_delta=0.5), [1, 1.5, 1.75, 2, 2.25], 5),  # small gains add up
        (dict(patience=2), [math.nan, 1, math.nan, math.nan, 9], 4),
    ],
)
def test_a_run_stops_once_its_patience_is_used_up_in_either_direction(sign, options, scores, step):
    assert step_of_stop(EarlyStopping(**options), [sign * score for score in scores], watched_run(sign > 0)) == step


def test_only_the_watched_score_counts_and_only_once_a_step():
    hook, trainer = EarlyStopping(2, "eval/loss"), watched_run()
    trainer.step = 1000
    hook.before_run(trainer)
    for name in ("loss", "acc", "acc", "loss"):
        show(hook, trainer, 1, name)
    hook.after_eval_epoch(trainer, {"loss": 1})
    assert trainer.stops == []
    show(hook, trainer, 1, "loss")
    assert trainer.stops == ["loss has not improved in 2 evaluations"]


def test_a_hook_that_joins_a_resumed_run_reads_its_records():
    records = [{"step": 1, "eval/acc": 5}, {"step": 2, "train/loss": 9}, {"step": 3, "eval/acc": None}]
    assert step_of_stop(EarlyStopping(3), [4, 4, 4], watched_run(records=records)) == 5
    assert step_of_stop(EarlyStopping(3), [4, 4, 4], watched_run(records=records, has_other_data=True)) is None


@pytest.mark.parametrize(
    "options, scales",
    [({}, [1, 1, 0.1, 0.1, 0.01]), (dict(patience=1, factor=0.5, min_scale=0.2), [1, 0.5, 0.25, 0.2, 0.2])],
)
def test_each_plateau_scales_the_rate_down_to_its_floor(options, scales):
    hook, trainer, seen = ReduceOnPlateau(**options), watched_run(), []
    hook.before_run(trainer)
    for _ in scales:
        show(hook, trainer, 1)
        seen.append(trainer.lr_scale)
    assert (seen, trainer.stops) == (pytest.approx(scales), [])


def test_a_plateau_never_raises_a_rate_that_is_under_the_floor():
    trainer = watched_run()
    trainer.lr_scale = 0.1
    step_of_stop(ReduceOnPlateau(1, min_scale=0.5), [1, 1], trainer)
    assert trainer.lr_scale == 0.1


@pytest.mark.parametrize("factor", [-0.5, 0, 1, 1.5])
def test_a_factor_that_does_not_reduce_is_refused(factor):
    with pytest.raises(ConfigError, match="between 0 and 1"):
        ReduceOnPlateau(factor=factor)


def test_what_cannot_be_watched_is_refused():
    trainer = watched_run()
    with pytest.raises(ConfigError, match="no single number"):
        step_of_stop(EarlyStopping(), [[1, 2]], trainer)
    trainer.evaluations.best = None
    with pytest.raises(ConfigError, match="higher_is_better"):
        EarlyStopping().before_run(trainer)
    trainer.evaluations = {}
    with pytest.raises(ConfigError, match="set an evaluator"):
        EarlyStopping().before_run(trainer)


def test_another_evaluators_scores_do_not_end_a_run_that_was_resumed_past_its_patience():
    records = [{"step": step, "eval/acc": 1} for step in (1, 2)]
    hook, trainer = EarlyStopping(1), watched_run(records=records)
    hook.before_run(trainer)
    show(hook, trainer, 0, "other/acc")
    assert trainer.stops == []


def test_by_default_any_gain_puts_a_plateau_off():
    trainer = watched_run()
    step_of_stop(ReduceOnPlateau(1), [1, 1.001, 1.002], trainer)
    assert trainer.lr_scale == 1


def test_a_plateau_is_announced_only_if_it_changes_the_rate():
    trainer, lines = watched_run(), []
    trainer.say = lines.append
    step_of_stop(ReduceOnPlateau(1, min_scale=0.5), [1, 1, 1], trainer)
    assert lines == ["Scaling the learning rate by 0.5 from now on: acc has not improved in 1 evaluations."]
