"""A stored run is used with the paths, files, code and secrets that its user thinks it is."""

import os
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from neko_cfg import load_config, to_dict
from neko_cfg.runs.arrays import as_safetensors
from neko_cfg.runs.folder import RunFolder, open_config
from neko_cfg.runs.storage import write_durably
from neko_cfg.train import evaluate, resume


@pytest.fixture
def away(work, monkeypatch):
    """A run that began in home/, seen from away/. Both have a folder called test."""
    for folder in ("home/train", "home/test", "away/test"):
        (work.root / folder).mkdir(parents=True)
    work.write("away/more.yaml", "name: from-away")
    folder = RunFolder.create("home/run")
    config = load_config(dict(data="train", files=["train"], name="first", extra=None))
    folder.save_config(config, working_directory=str(work.root / "home"))
    monkeypatch.chdir("away")
    return lambda *overrides: to_dict(open_config("../home/run", overrides))


def test_a_typed_path_starts_where_it_is_typed(away, work):
    here = str(work.root / "away/test")
    assert away("data=test", "files=[test]", "extra=./test", "@more") == dict(
        data=here, files=[here], extra=here, name="from-away"
    )
    assert away("data=./train")["data"] == str(work.root / "away/train")
    assert away("data='test'", "extra={'root': './test'}") == dict(
        data="test", files=["train"], name="first", extra={"root": here}
    )
    work.refusal(lambda: away("data=valid"), "a path or plain text")
    assert away("name=second", "extra='test'") == dict(data="train", files=["train"], name="second", extra="test")
    work.refusal(lambda: away("name=test"), "a path or plain text", "./test")


def test_weights_that_no_checkpoint_holds_are_kept_with_the_run(runs):
    save_file(dict(weight=np.eye(4, dtype="float32") * 3, bias=np.zeros(4, "float32")), "table.safetensors")
    above = """
import mindspore
class Probe(MLP):
    def __init__(self, *sizes):
        super().__init__(*sizes)
        self.table = mindspore.Tensor(load_weights(nn.Dense(4, 4), 'table.safetensors').weight.asnumpy())
    def construct(self, x):
        return self.head(self.body(x @ self.table))"""
    trainer = runs.train("model=dict(wrapper=Probe(4, 3, _replace_=True))", above)
    os.remove("table.safetensors")
    assert evaluate(trainer.folder.path)["loss"] == trainer.latest["eval/loss"]


def test_first_weights_that_checkpoints_make_up_for_are_not_copied(runs):
    first = runs.train("exp_dir='first'")
    trainer = runs.train("model=dict(wrapper=load_weights(MLP(4, 3, [8]), 'first', _replace_=True))")
    shutil.rmtree(first.folder.path)
    assert evaluate(trainer.folder.path)["loss"] == trainer.latest["eval/loss"]
    assert not (trainer.folder.path / "inputs").exists()


def test_changed_code_is_said(runs, capsys):
    folder = runs.train().folder.path
    evaluate(folder)
    assert "changed" not in capsys.readouterr().err
    runs.work.write("small.py", (runs.work.root / "small.py").read_text() + "# edited\n")
    evaluate(folder), resume(folder)
    output = capsys.readouterr()
    assert all("has changed since this run was trained: small.py" in text for text in (output.out, output.err))


def test_no_secret_reaches_a_log_a_record_or_a_folders_name(runs, monkeypatch):
    monkeypatch.setenv("HUB_TOKEN", "hunter2-secret")
    above = """
class Leaky(Hook):
    def __init__(self, password):
        self.password = password
    def after_train_step(self, trainer):
        trainer.say(os.environ['HUB_TOKEN'] + self.password)
        trainer.log({'url': self.password})"""
    body = "password='none', exp_dir='run-${password}', hooks=dict(leaky=Leaky('${password}'))"
    folder = runs.train(body, above, ["password=hunter2-again"]).folder.path
    paths = [folder, *folder.rglob("*")]
    assert [path for path in paths if b"hunter2" in (path.read_bytes() if path.is_file() else bytes(path))] == []
    assert "acc" in evaluate(folder)


def test_the_library_reads_the_safetensors_that_we_write(tmp_path):
    arrays = {
        str(kind): np.arange(6).reshape(2, 3).astype(kind).T for kind in ("f2", "f4", "f8", "i1", "u2", "i8", "?")
    }
    arrays |= {"scalar": np.array(1.5, "f4"), "空": np.zeros((0, 2), "i4")}
    write_durably(tmp_path / "file", as_safetensors(arrays))
    read = load_file(tmp_path / "file")
    assert {key: (one.dtype, one.shape, one.tolist()) for key, one in read.items()} == {
        key: (one.dtype, one.shape, one.tolist()) for key, one in arrays.items()
    }
