import os

import pytest

from neko_cfg.backend import environment
from neko_cfg.backend.cluster import Cluster
from neko_cfg.train.assembly import Assembly

CAP = "ONEDNN_MAX_CPU_ISA"
CODE = """
import helpers
from mindspore.ops import conv2d as slide

class Functional(nn.Cell):
    def construct(self, x):
        return ops.conv1d(x, x)

class Loud(Hook):
    def after_train_step(self, trainer):
        print(np.mean(trainer.loss), helpers.half(1))

class Late(Hook):
    def after_run(self, trainer):
        helpers.blur(trainer)

class Importing(Hook):
    def after_run(self, trainer):
        import helpers

def renamed(logits, label):
    return slide(logits, label)

def by_name(logits, label):
    return getattr(ops, os.environ["LOSS"])(logits, label)
"""
HELPERS = """
from mindspore import ops

def half(x):
    return x / 2

def blur(x):
    return [ops.conv2d(one, one) for one in x]
"""


@pytest.fixture
def command(monkeypatch, work, runs):
    """The process as a command finds it."""
    work.write("helpers.py", HELPERS)
    work.write("base.py", (work.root / "base.py").read_text().replace("signal=Signal()", ""))  # it calls getattr
    for name in (CAP, "DNNL_MAX_CPU_ISA"):
        monkeypatch.setenv(name, "")
        monkeypatch.delenv(name)
    monkeypatch.setattr(environment, "_cap_is_open", True)


def cap_after(config):
    environment.prepare()
    Assembly.of_config(config, ()).model(Cluster())
    return os.environ.get(CAP, "none").upper()


@pytest.mark.parametrize(
    "body",
    [
        "",
        "model=dict(wrapper=GPT(9, 4, 4, 1, _replace_=True), plugins=dict(lora=LoRA()))",
        "model=dict(wrapper=nn.LSTM(4, 4, _replace_=True)), hooks=dict(loud=Loud())",
        "train=dict(loss=lambda logits, label: ops.cross_entropy(logits, label))",
    ],
)
@pytest.mark.slow
def test_a_command_lifts_the_cap_for_a_run_without_convolutions(command, runs, body):
    assert cap_after(runs.config(body, CODE)) == "NONE"


@pytest.mark.parametrize(
    "body",
    [
        "model=dict(wrapper=LeNet(_replace_=True))",
        "model=dict(wrapper=dict(_target_='mindspore.nn.Conv1dTranspose', _args_=[1, 1, 1], _replace_=True))",
        "model=dict(wrapper=Functional(_replace_=True))",
        "train=dict(loss=renamed)",
        "train=dict(loss=by_name)",
        "train=dict(loss=nn.SSIM(_replace_=True))",
        "train=dict(loss=LossContainer(resnet20()))",
        "hooks=dict(late=Late())",
        "hooks=dict(late=Importing())",
    ],
)
def test_the_cap_stays_where_a_convolution_could_run(command, runs, body):
    assert cap_after(runs.config(body, CODE)) == "AVX2"


@pytest.mark.parametrize("name", [CAP, "DNNL_MAX_CPU_ISA"])
def test_the_users_own_cap_stays(command, runs, monkeypatch, name):
    monkeypatch.setenv(name, "AVX2")
    assert cap_after(runs.config()) == "AVX2"


def test_a_script_keeps_the_cap(command, runs, monkeypatch):
    monkeypatch.setattr(environment, "_cap_is_open", False)
    assert cap_after(runs.config()) == "AVX2"


def test_a_run_opened_by_another_does_not_decide_for_it(command, runs):
    Assembly.of_config(runs.config("model=dict(wrapper=LeNet(_replace_=True))", name="outer"), ())
    assert cap_after(runs.config()) == "AVX2"


@pytest.mark.slow
def test_training_resuming_and_evaluating_all_lift_the_cap(command, runs, work):
    above = f"def samples():\n    print('cap:', os.environ.get('{CAP}'))\n    return points(4)"
    evaluator = "Evaluator(BaseDataset(samples(), batch_size=4), _replace_=True)"
    config = runs.config(f"exp_dir='run', train=dict(train_steps=1), evaluator={evaluator}", above)
    for arguments in (("train", config), ("train", "--resume", "run", "train.train_steps=2"), ("eval", "run")):
        assert "cap: None" in work.neko(*arguments)
