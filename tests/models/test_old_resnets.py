"""stored/format-1-resnet was trained when every ResNet had the pool that is now stem_pool="same"."""

import shutil
from pathlib import Path

import pytest

from neko_cfg.models import ResNet, load_weights
from neko_cfg.models.stem_pool import stem_pool_of
from neko_cfg.runs.folder import open_config
from neko_cfg.train import evaluate, export, resume, train

SCORE = 0.9331476323119777  # as that release logged it
CALL = "ResNet([8], 1, 10, 1, False)"
EAGER = ["+train.compile=False"]
ONE_STILL_STEP = [*EAGER, "train.optimizer.learning_rate=1e-9", "+train.freeze=body", "train.train_epochs=9"]


@pytest.fixture
def run(work):
    return shutil.copytree(Path(__file__).parent / "stored/format-1-resnet", work.root / "run")


def test_the_run_scores_as_it_did_and_its_config_names_the_pool(run):
    assert evaluate(run, EAGER)["acc"] == pytest.approx(SCORE)
    assert evaluate(run, [*EAGER, "model.wrapper.stem_pool=pad"])["acc"] < SCORE - 0.1
    assert open_config(run).model.wrapper.stem_pool == "same"
    resume(run)
    assert "stem_pool='same'" in (run / "config.py").read_text()
    assert evaluate(run, EAGER)["acc"] == pytest.approx(SCORE)


@pytest.mark.slow
def test_a_resnet_made_in_a_users_module_keeps_the_pool_through_a_resume(run, work):
    work.write("own.py", f"from neko_cfg.models import ResNet\ndef mine():\n    return {CALL}")
    text = (run / "config.py").read_text()
    (run / "config.py").write_text(
        text.replace(CALL, "mine()").replace("neko_cfg.models import ResNet", "own import mine")
    )
    assert evaluate(run, EAGER)["acc"] == pytest.approx(SCORE)
    resume(run, [*ONE_STILL_STEP, "+train.train_steps=91"])
    assert evaluate(run)["acc"] == pytest.approx(SCORE)


@pytest.mark.slow
def test_the_pool_travels_with_the_weights(run, work):
    text = (run / "config.py").read_text().replace("import ResNet", "import ResNet, load_weights")
    config = work.write("tune.py", text.replace(CALL, f"load_weights({CALL}, 'run')"))
    tuned = train(config, [*ONE_STILL_STEP, "+train.train_steps=1", "exp_dir=tuned"])
    assert tuned.latest["eval/acc"] == pytest.approx(SCORE)
    assert stem_pool_of(load_weights(ResNet([8], 1, 10, 1, False, stem_pool="pad"), run)) == "pad"
    shutil.rmtree(run)
    assert evaluate("tuned")["acc"] == pytest.approx(SCORE)
    assert stem_pool_of(ResNet([8], 1, 10, 1, False)) == "pad"
    for source in ("tuned", export("tuned", "safetensors")):
        assert stem_pool_of(load_weights(ResNet([8], 1, 10, 1, False), source)) == "same"
