"""The recipes that make pictures run compiled, and resume bit for bit."""

import pytest

from neko_cfg.train import Hook, resume, train


class Outage(Hook):
    def before_train_step(self, trainer):
        if trainer.step == 5:
            raise OSError("outage")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gan", "diffusion", "contrastive"])
def test_a_recipe_resumes_bit_for_bit_and_ends_with_a_picture(runs, capsys, name):
    config, short = runs.work.repository / f"cfgs/py/train/recipes/{name}.py", ["train.train_steps=14"]
    whole = train(config, short)
    with pytest.raises(OSError, match="outage"):
        train(config, [*short, "exp_dir=broken"], [Outage()])
    broken = resume("broken")
    assert (whole.phases.is_compiled, "not exact" in capsys.readouterr().out) == (True, False)
    assert runs.records(broken) == runs.records(whole)
    assert runs.distance(runs.weights(broken), runs.weights(whole)) == 0
    pictures = [next((run.folder.path / "images").glob("*-000014.png")).read_bytes() for run in (whole, broken)]
    assert pictures[0] == pictures[1]
