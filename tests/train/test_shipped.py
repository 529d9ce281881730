"""The configs, examples and commands that ship, as a user meets them."""

import gzip
import json
import os
import pty
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from neko_cfg import load_config
from neko_cfg.data import Datasets, Digits, PILImage
from neko_cfg.train import evaluate, export, predict, train


def shipped(work, name):
    (path,) = (work.repository / "cfgs").rglob(name)
    return path


@pytest.fixture(scope="module")
def digits_run(tmp_path_factory):
    """The README's run, from a fresh `neko init`. Gives the project's folder and what was printed."""
    folder = tmp_path_factory.mktemp("project")
    for command in (["init"], ["train", "cfgs/py/train/classify/multi_class.py"]):
        run = subprocess.run([sys.executable, "-m", "neko_cfg", *command], cwd=folder, capture_output=True, text=True)
        assert (run.returncode, run.stderr) == (0, "")
    return folder, run.stdout


def write_digits(root, count):
    digits = Digits(train=False)[:count]
    for number, (pixels, label) in enumerate(zip(digits["image"], digits["label"], strict=True)):
        (root / f"数字 {label}").mkdir(parents=True, exist_ok=True)
        PILImage.create(pixels).save(root / f"数字 {label}" / f"{number}.png")


def test_the_main_job_and_its_yaml_twin(digits_run, runs):
    folder, output = digits_run
    run = folder / "runs/multi_class"
    assert runs.column(run, "eval/acc")[-1] >= 0.97
    assert all(
        words in output for words in ("samples/s", "left", "compiled step", "eval/acc", "Saved in runs/multi_class")
    )
    assert sorted(os.listdir(folder)) == ["cfgs", "runs"]
    assert {"config.py", "train.log", "curves.png"} < set(os.listdir(run))
    assert runs.records(train(shipped(runs.work, "multi_class.yaml"))) == runs.records(run)


@pytest.mark.slow
def test_mixup_and_its_yaml_twin(runs):
    one, other = (
        train(shipped(runs.work, f"multi_class_mixup.{kind}"), ["train.train_epochs=4"]) for kind in ("py", "yaml")
    )
    assert runs.records(one) == runs.records(other)
    assert one.latest["eval/acc"] > 0.6


@pytest.mark.parametrize(
    "name", ["distillation.py", "fine_tune.py", "semi_supervised.py", "regression.py", "registered_names.yaml"]
)
@pytest.mark.slow
def test_recipes_learn(digits_run, runs, name):
    shutil.copytree(digits_run[0] / "runs", "runs")
    trainer = train(shipped(runs.work, name), ["train.train_epochs=4"])
    assert trainer.phases.is_compiled
    assert trainer.latest["eval/mae"] < 1.8 if name == "regression.py" else trainer.latest["eval/acc"] > 0.85
    teacher = runs.weights("runs/multi_class")
    if name == "distillation.py":
        assert (
            runs.distance(runs.weights(trainer, "wrapper"), {f"teacher.{key}": value for key, value in teacher.items()})
            == 0
        )
    if name == "fine_tune.py":
        assert [key for key, value in runs.weights(trainer).items() if np.array_equal(value, teacher[key])] == sorted(
            (key for key in teacher if key.startswith(("body.0.", "body.1."))), key=list(runs.weights(trainer)).index
        )
    shutil.rmtree("runs/multi_class")  # a run needs none of the weights that it began from
    assert all(score == trainer.latest[f"eval/{key}"] for key, score in evaluate(trainer.folder.path).items())


def test_an_image_folder_from_training_to_prediction(work):
    write_digits(work.root / "photos", 359)
    config = shipped(work, "image_folder.py")
    overrides = ["data_root=photos", "image_size=8", "train.train_epochs=15", "train.optimizer.learning_rate=0.02"]
    assert "LoadImageHandler       {image: PILImage RGB 8x8" in work.neko("preview", config, *overrides)
    assert Image.open("preview.png").width > 400
    assert train(config, overrides).latest["eval/acc"] > 0.6
    os.rename("photos", "moved")  # predicting needs no training data, not even to count the classes
    lines = [json.loads(line) for line in work.neko("predict", "runs/image_folder", "moved", "--json").splitlines()]
    assert np.mean([next(iter(line["probabilities"])) in line["file"] for line in lines]) > 0.7
    assert sum(lines[0]["probabilities"].values()) == pytest.approx(1)


def test_a_fastai_dataset_trains_and_predicts(runs):
    write_digits(runs.work.root / "photos", 200)
    body = """
        items = get_image_files('photos')
        data = Datasets(items, [[PILImage.create, ToTensor()], [parent_label, Categorize()]], RandomSplitter()(items))
        return dict(_base_='base.py', model=dict(wrapper=MLP(192, 10, [32])), train=dict(train_epochs=15),
            data_train=dict(one='---', two=data), evaluator=Evaluator(data, _replace_=True))"""
    trainer = train(runs.work.python(body, "from small import *"))
    assert isinstance(trainer.evaluations[""].evaluator.dataset, Datasets)
    assert trainer.latest["eval/acc"] > 0.6
    assert next(iter(predict(trainer.folder.path, "photos/数字 0")[0].probabilities)) == "数字 0"


@pytest.mark.parametrize("name", ["fashion_mnist.py", "cifar10.py"])
@pytest.mark.slow
def test_configs_for_published_datasets(work, name):
    noise = np.random.default_rng(0).integers(0, 10, 4 * 3073, np.uint8).tobytes()
    for part in ("train", "t10k"):
        work.write(
            f"data/{part}-images-idx3-ubyte.gz",
            gzip.compress(np.array([0x803, 4, 28, 28], ">u4").tobytes() + noise[: 4 * 784]),
        )
        work.write(
            f"data/{part}-labels-idx1-ubyte.gz", gzip.compress(np.array([0x801, 4], ">u4").tobytes() + noise[:4])
        )
    for part in ("test_batch", *(f"data_batch_{number}" for number in range(1, 6))):
        work.write(f"data/{part}.bin", noise[:3073])
    trainer = train(shipped(work, name), ["data_root=data", "train.train_steps=1"])
    assert (trainer.phases.is_compiled, len(trainer.classes), "eval/acc" in trainer.latest) == (True, 10, True)


@pytest.mark.parametrize("format", ["mindir", "onnx"])
@pytest.mark.slow
def test_export(digits_run, work, format):
    assert export(digits_run[0] / "runs/multi_class", format, f"out/net.{format}").stat().st_size > 90_000


@pytest.mark.slow
def test_eval_and_diff_commands(digits_run, work):
    run = digits_run[0] / "runs/multi_class"
    assert work.neko("eval", run, "--checkpoint", "best").startswith("eval/acc 0.9")
    assert work.neko("diff", run, shipped(work, "multi_class.py")) == "No differences.\n"


@pytest.mark.slow
def test_examples(work):
    examples = work.repository / "examples"
    assert "Server(host='example.org', port=443, timeout=datetime.timedelta(seconds=30))" in work.script(
        examples / "engine_only.py"
    )
    losses = [float(line.split()[1]) for line in work.script(examples / "minimal_loop.py").splitlines()]
    assert losses[-1] < losses[0] / 5
    work.neko("train", examples / "own_parts/config.yaml")
    assert float(work.neko("eval", "runs/own_parts").split()[1]) > 0.9


def test_a_terminal_gets_a_progress_bar(runs):
    reader, writer = pty.openpty()
    slow = "import time\nclass Slow(Hook):\n    def after_train_step(self, trainer):\n        time.sleep(0.05)"
    command = [sys.executable, "-m", "neko_cfg", "train", runs.config("hooks=dict(slow=Slow())", slow)]
    subprocess.run(command, stdout=writer, env=os.environ | dict(TERM="xterm", COLUMNS="120"), check=True)
    os.close(writer)
    shown = b"".join(iter(lambda: _read(reader), b"")).decode()
    assert all(words in shown for words in ("━", "samples/s", "left", "Saved in"))


def _read(descriptor):
    try:
        return os.read(descriptor, 65536)
    except OSError:  # how Linux ends a terminal's output
        return b""


def test_mistakes_and_failures_on_the_command_line(runs):
    work = runs.work
    output = work.neko(
        "train", runs.config("train=dict(train_epoch=1, log_step='x')"), "--cfg-options", "+seed=1", status=2
    )
    assert ("2 problems" in output, "Traceback" in output, os.path.exists("runs")) == (True, False, False)
    above = "class Broken(Hook):\n    def before_run(self, trainer):\n        1 / 0"
    output = work.neko("train", runs.config("hooks=dict(broken=Broken())", above), status=1)
    assert ("1 / 0" in output, "ZeroDivisionError" in output, "neko_cfg/" in output) == (True, True, False)
    assert "main.py: 1 problem" in work.neko("check", "base.py", runs.config("seed='x'"), status=2)


def test_commands_that_need_no_mindspore(work):
    work.write("a.yaml", "x: {_target_: mindspore.nn.Dense}")
    work.write("mindspore.py", "raise SystemExit('imported')")
    for command in (
        ["--help"],
        ["train", "--help"],
        ["show", "a.yaml"],
        ["explain", "a.yaml", "x"],
        ["diff", "a.yaml", "a.yaml"],
    ):
        assert work.neko(*command)
    assert "complete" in work.neko(env=os.environ | dict(_NEKO_COMPLETE="source_bash"))


def test_list_and_init(work):
    assert "  Adam(params, learning_rate=0.001," in work.neko("list", "optimizer")
    work.write("cfgs/py/train/train_base.py", "mine = 1")
    assert "kept  cfgs/py/train/train_base.py" in work.neko("init")
    assert load_config("cfgs/py/train/train_base.py") == {"mine": 1}


def test_export_keeps_every_input(runs):
    import onnx

    above = "class Gated(MLP):\n    def construct(self, x, gate=None):\n        return self.head(self.body(x * gate))"
    trainer = runs.train(
        "model=dict(wrapper=SingleWrapper(Gated(4, 3), ['input -> 0', 'gate -> gate'], _replace_=True)), evaluator=None, data_train=dict(one=BaseDataset(ArraySource(gate=np.ones((44, 4)), **points(44).arrays, _replace_=True)))",
        above,
    )
    assert len(onnx.load(export(trainer.folder.path, "onnx")).graph.input) == 2
