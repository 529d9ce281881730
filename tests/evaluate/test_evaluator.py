"""Which score picks the best checkpoint, and in which direction."""

import pytest

from neko_cfg import ConfigError
from neko_cfg.evaluate import MAE, Accuracy, Evaluator


def undeclared(labels, predictions):
    return 0


@pytest.mark.parametrize(
    "options, names, best, is_higher_better",
    [
        ({}, ["acc"], "acc", True),
        (dict(higher_is_better=False), ["acc"], "acc", False),
        (dict(best="loss"), [], "loss", False),
        (dict(best="loss", higher_is_better=True), [], "loss", True),
        (dict(metrics=[undeclared, MAE]), ["undeclared", "mae"], "mae", False),
        (dict(metrics=[undeclared, MAE], higher_is_better=True), ["undeclared", "mae"], "undeclared", True),
        (dict(metrics=[None, Accuracy, MAE], best="mae"), ["acc", "mae"], "mae", False),
    ],
)
def test_the_best_goes_by_the_named_metric_or_the_first_with_a_direction(options, names, best, is_higher_better):
    evaluator = Evaluator([], **options)
    assert (list(evaluator.metrics), evaluator.best, evaluator.direction(best)) == (names, best, is_higher_better)


def test_higher_is_better_turns_only_the_score_that_picks_the_best():
    evaluator = Evaluator([], dict(a=MAE(), m=MAE(), z=MAE()), best="m", higher_is_better=True)
    assert [evaluator.direction(name) for name in ("a", "m", "z", "loss")] == [False, True, False, False]


def test_a_direction_is_never_guessed():
    assert Evaluator([], undeclared).best is None
    with pytest.raises(ConfigError, match="higher_is_better"):
        Evaluator([], undeclared, best="undeclared")
    with pytest.raises(ConfigError, match="'acc'"):
        Evaluator([], best="ac")


@pytest.mark.parametrize(
    "interval, step_interval, step, epoch, passes",
    [(1, None, 0, 0, 1), (2, None, 60, 7, 3), (None, 10, 65, 7, 6), (None, None, 2, 2, 1), (None, None, 1, 1, 1)],
)
def test_the_passes_so_far_follow_from_the_intervals(interval, step_interval, step, epoch, passes):
    assert Evaluator([], None, interval, step_interval).passes_until(step, epoch) == passes
