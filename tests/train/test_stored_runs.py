"""Each folder under stored/ was written in one format version, and must open in every later release."""

import shutil
from pathlib import Path

import pytest

from neko_cfg.runs.storage import FORMAT_VERSION
from neko_cfg.train import evaluate, resume


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_run_opens_whole(runs, version):
    shutil.copytree(Path(__file__).parent / f"stored/format-{version}", "run")
    assert evaluate("run")["acc"] == pytest.approx(runs.column("run", "eval/acc")[-1], abs=0.01)
    resume("run", ["train.train_epochs=2"])
    losses = runs.column("run")
    assert runs.column("run", "epoch") == [1, 2]
    assert losses[1] < losses[0]
