"""Each folder under stored/ was written in one format version, and must open in every later release."""

import json
import shutil
from pathlib import Path

import pytest

from neko_cfg.runs.storage import FORMAT_VERSION
from neko_cfg.train import Hook, evaluate, resume


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_run_opens_whole(runs, version):
    shutil.copytree(Path(__file__).parent / f"stored/format-{version}", "run")
    assert evaluate("run")["acc"] == pytest.approx(runs.column("run", "eval/acc")[-1], abs=0.01)
    resume("run", ["train.train_epochs=2"])
    losses = runs.column("run")
    assert runs.column("run", "epoch") == [1, 2]
    assert losses[1] < losses[0]


class Tally(Hook):
    def before_run(self, trainer):
        self.steps, trainer.lr_scale = 0, 0.5

    def after_train_step(self, trainer):
        self.steps += 1

    def state_dict(self):
        return {"steps": self.steps}


def test_before_run_cannot_wipe_a_hooks_state_of_format_1_but_sets_what_that_did_not_store(runs):
    shutil.copytree(Path(__file__).parent / "stored/format-1", "run")
    (file,) = Path("run/ckpts").glob("*/state.json")
    content = json.loads(file.read_text())
    content["state"]["hooks"]["tally"] = {"steps": 45}
    file.write_text(json.dumps(content))
    trainer = resume("run", ["train.train_epochs=2", "+train.train_steps=47"], hooks={"tally": Tally()})
    assert (trainer.hooks["tally"].steps, trainer.lr_scale) == (47, 0.5)
    assert "goes on without" not in Path("run/train.log").read_text()
