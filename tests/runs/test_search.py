"""`--search`, on the real Optuna."""

import os
import shlex
import signal
from pathlib import Path

import pytest

import neko_cfg
from neko_cfg.runs.sweeps import search
from neko_cfg.runs.sweeps.axes import ranges

optuna = pytest.importorskip("optuna")


def test_the_last_line_repeats_the_best_trial(script):
    script.write("return dict(gap=abs(config.rate - 0.01) + (config.name != 'a b'))", "'config.yaml', minimize='gap'")
    output = script("seed=3", "--search", "rate=log(1e-4,1)", "--search", "name=choice(a b,c)", "--trials", "3")
    gaps = [row.scores["gap"].mean for row in neko_cfg.compare("runs").rows]
    script(*shlex.split(output.splitlines()[-1])[2:])
    assert len(gaps) == 3 and script.record()["result"]["gap"] == min(gaps) and script.record()["settings"]["seed"] == 3


def test_an_interrupted_search_goes_on_with_its_open_trial(script):
    script.write("""
        if len(Path('calls').read_text().split()) == 2:
            Path('second').touch(); time.sleep(60)
        return config.rate
    """)
    arguments = ["--search", "rate=uniform(0,1)", "--maximize", "result", "--trials"]
    first = script.start(*arguments, "2")
    script.wait_for("second")
    first.send_signal(signal.SIGTERM)
    first.communicate(timeout=50)
    output = script(*arguments, "3")
    one, two, two_again, three = script.calls
    assert first.returncode == 130 and two == two_again and len({one, two, three}) == 3
    assert output.split()[-1] == max(script.calls)


def test_a_trial_that_falls_behind_is_pruned(script, monkeypatch):
    monkeypatch.setattr(search, "RANDOM_TRIALS", 1)
    script.write("""
        is_first = len(Path('calls').read_text().split()) == 1
        for step in range(3):
            run.log(dict(score=step + 10 * is_first))
        time.sleep(0 if is_first else 60)
    """)
    for _ in range(2):
        output = script("--search", "rate=uniform(0,1)", "--maximize", "score", "--trials", "2")
        assert "best trial has score 12" in output and " pruned " in output and len(script.calls) == 2


def test_an_edit_of_a_choices_file_reaches_no_trial(script, work):
    work.write("config.yaml", "seed: 0\nmodel:\n  _base_: model/a.yaml\n")
    for name in "ab":
        work.write(f"model/{name}.yaml", "width: 1\n")
    script.write("[path.write_text('width: 9') for path in Path('model').iterdir()]; return config.model.width")
    script("--search", "model=choice(a,b)", "--search", "seed=int(1,999)", "--maximize", "result", "--trials", "2")
    assert [row.scores["result"].mean for row in neko_cfg.compare("runs").rows] == [1]


def test_a_score_that_no_trial_gives_ends_the_search_at_once(script):
    script.write("return dict(accuracy=1)")
    assert "did you mean 'accuracy'" in script("--search", "rate=int(1,99)", "--maximize", "acuracy", status=2)
    assert len(Path("calls").read_text().split()) == 1


def test_draws_stay_in_their_ranges_and_fill_them():
    wanted = ranges(["a=log(1e-4,1e-1)", "b=uniform(0.9990,0.9991)", "c=int(16,64,16)", "d=choice([1,2],None)"])
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    trials = [study.ask() for _ in range(100)]
    a, b, c, d = ([each.drawn(trial)[2:] for trial in trials] for each in wanted)
    assert all(1e-4 <= float(value) <= 0.1 for value in a) and 20 < sum(float(value) < 1e-3 for value in a) < 50
    assert all(0.999 <= float(value) <= 0.9991 for value in b) and len(set(b)) > 90
    assert (set(c), set(d)) == ({"16", "32", "48", "64"}, {"[1,2]", "None"})


@pytest.mark.parametrize(
    "text, words",
    [
        ("rate=1,2", "not a search"),
        ("rate=log(0,1)", "above 0"),
        ("rate=int(0.5,2)", "whole numbers"),
        ("rate=uniform(2,1)", "lower end first"),
        ("rate=int(1,8,3)", "miss its upper end"),
        ("rat=int(1,8)", "did you mean 'rate'"),
        ("rate=int(1,8)", "--maximize"),
    ],
)
def test_a_mistake_starts_nothing(script, text, words):
    script.write("pass")
    assert words in script("--search", text, status=2) and not os.path.exists("runs")
