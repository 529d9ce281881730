"""The trainer under a sweep. What any program gets is tested in tests/runs."""

import os

import pytest


@pytest.mark.slow
def test_a_sweep_goes_on_after_a_failure_and_skips_what_is_done(runs):
    command = [
        "train",
        runs.config("seed=0"),
        "--sweep",
        "seed=1,2",
        "--sweep",
        "model.wrapper.in_features=5,4",
        "--zip",
    ]
    first, second = (runs.work.neko(*command, status=1).splitlines()[-3:] for _ in range(2))
    assert (
        " ".join(first[0].split())
        == "wrapper.in_features seed status train/loss eval/acc eval/loss best eval/acc folder"
    )
    assert [line.split()[:3] for line in first[1:] + second[1:]] == [
        ["5", "1", "failed"], ["4", "2", "finished"], ["5", "1", "failed"], ["4", "2", "skipped"],
    ]  # fmt: skip
    assert len(list(runs.work.root.glob("runs/main-sweep/*/run.json"))) == 2


@pytest.mark.parametrize(
    "axes, options, words",
    [
        (["train.train_epochs=1,0", "train.log_step=1,x"], {}, ["2 problems", "train_epochs=0", "log_step=x"]),
        (["train.train_epochs=1,2", "train.log_step=1"], {"zip": True}, ["cannot pair"]),
        (["seed"], {}, ["not a sweep"]),
    ],
)
def test_every_variant_is_checked_before_any_starts(runs, axes, options, words):
    from neko_cfg.train import sweep

    runs.work.refusal(lambda: sweep(runs.config(), axes, **options), *words)
    assert not os.path.exists("runs")


def test_a_variant_trains_as_a_single_run_of_its_config_would(runs):
    from neko_cfg.train import sweep

    drawn = "import random\nRATE = random.uniform(0.1, 0.5)"
    config = runs.config("seed=0, train=dict(compile=False, optimizer=dict(learning_rate=RATE))", drawn)
    (trial,) = sweep(config, search=["seed=choice(7)"], trials=1)
    single = runs.train("seed=7, train=dict(compile=False, optimizer=dict(learning_rate=RATE))", drawn)
    assert trial.status == "finished" and runs.column(trial) == runs.column(single)
    assert [variant.status for variant in sweep(config, ["seed=7"])] == ["skipped"]
