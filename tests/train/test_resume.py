"""Nothing is lost."""

import errno
import linecache
import os
import signal

import mindspore
import pytest
from safetensors.numpy import save_file

from neko_cfg import load_config
from neko_cfg.backend.tensors import arrays_of, tensors_of
from neko_cfg.models import MLP, load_weights
from neko_cfg.runs import checkpoints
from neko_cfg.runs.folder import RunFolder
from neko_cfg.runs.storage import RunError
from neko_cfg.train import evaluate, resume, train

EVERYTHING = """
    model=dict(wrapper=SmallConvNet(_replace_=True, width=4, dropout=0.3)),
    data_train=dict(one=BaseDataset(_replace_=True, batch_size=16, source=Split(Digits(), False, 0.1), drop_last=True,
        handler=ImageHandler([RandomCrop(8, 1), FlipItem()]), batch_handler=MixUPHandler(10))),
    train=dict(train_epochs=3, gradient_accumulation_steps=2, optimizer=partial(nn.Adam, learning_rate=0.01, weight_decay=0.1),
        lr_scheduler=CosineSchedule(warmup_steps=2), wd_scheduler=LinearSchedule(), ema_decay=0.9, log_step=3, metrics=Accuracy()),
    evaluator=dict(dataset=BaseDataset(_replace_=True, source=Split(Digits(), False, 0.02), allow_overlap=True)),
    hooks=dict(stop=EarlyStopping(9)),
"""


def stored(folder):
    files = sorted(path for path in checkpoints.Checkpoints(folder).find().path.iterdir())
    return [(path.name, path.read_bytes()) for path in [*files, folder / "metrics.jsonl"]]


@pytest.mark.slow
def test_a_broken_run_ends_bit_for_bit_as_an_unbroken_one(runs):
    work, config = runs.work, runs.config(EVERYTHING)
    work.neko("train", config, "+exp_dir=whole")
    output = work.neko(
        "train", config, "+exp_dir=broken", env=os.environ | dict(STOP_AT="1", STOP_WITH="SIGINT"), status=130
    )
    assert "neko-train --resume broken" in output
    config.unlink()
    work.neko(
        "train", "--resume", "broken", env=os.environ | dict(STOP_AT="7", STOP_WITH="SIGKILL"), status=-signal.SIGKILL
    )
    assert "not exact" not in work.neko("train", "--resume", work.root / "broken", cwd="/")
    assert stored(work.root / "broken") == stored(work.root / "whole")


def test_a_hooks_state_comes_back_with_its_types(runs, monkeypatch):
    above = """
class Counter(Hook):
    state = {'epochs': 0, 'odd': {1: (np.arange(2), None)}}
    def before_train_epoch(self, trainer):
        self.state = self.state | {'epochs': self.state['epochs'] + 1}
    def state_dict(self):
        return {'state': self.state}"""
    monkeypatch.setenv("STOP_AT", "2")
    first = runs.train("hooks=dict(counter=Counter())", above)
    state = resume(first.folder.path, ["train.train_epochs=3"]).hooks["counter"].state
    assert (first.step, state["epochs"], state["odd"][1][0].tolist(), type(state["odd"][1])) == (3, 3, [0, 1], tuple)
    assert runs.column(first, "step") == list(range(1, 19))


def test_an_inexact_resume_says_so(runs, capsys):
    above = """
import mindspore.dataset
class Noisy(MLP):
    def construct(self, x):
        return self.head(self.body(ops.dropout(x, 0.1)))"""
    data = "mindspore.dataset.NumpySlicesDataset(points(16).arrays).batch(8, _replace_=True)"
    first = runs.train(f"model=dict(wrapper=Noisy()), data_train=dict(one={data})", above)
    resume(first.folder.path, ["train.train_epochs=3"])
    output = capsys.readouterr().out
    assert "the mindspore.dataset object one" in output
    assert "a random operator" in output


def test_a_full_disk_leaves_the_last_checkpoint(runs, monkeypatch):
    write = checkpoints.write_durably

    def filling(path, content):
        if "step-12" in str(path) and path.name == "state.json":
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    with monkeypatch.context() as patch, pytest.raises(RunError, match="No space left"):
        patch.setattr(checkpoints, "write_durably", filling)
        runs.train()
    assert os.listdir("runs/main/ckpts") == ["step-6"]
    assert runs.records(resume("runs/main")) == runs.records(runs.train())


def test_what_a_resume_refuses(runs):
    folder = runs.train().folder
    runs.work.refusal(lambda: resume("."), "not a run folder")
    with folder.held(), pytest.raises(RunError, match="another process"):
        resume(folder.path)
    state = folder.path / "ckpts/step-12/state.json"
    state.write_text(state.read_text().replace('"format_version": 2', '"format_version": 3'))
    with pytest.raises(RunError, match="later neko-cfg"):
        resume(folder.path)


def test_a_new_run_never_takes_anothers_folder(work):
    work.write("out/notes.txt", "mine")
    assert [RunFolder.create("out").path.name for _ in range(2)] == ["out-2", "out-3"]


def test_the_saved_config_trains_the_same_and_holds_no_secret(runs, monkeypatch):
    monkeypatch.setenv("NEKO_SECRET", "hunter2")
    body = "token='${oc.env:NEKO_SECRET}', train=dict(lr_scheduler=lambda step, total: decay ** step)"
    first = runs.train(body, "decay = 0.9", ["+seed=7", "train.train_epochs=1"])
    for name in ("main.py", "base.py"):
        (runs.work.root / name).unlink()
    assert runs.records(train(first.folder.path / "config.py")) == runs.records(first)
    assert not any(b"hunter2" in path.read_bytes() for path in first.folder.path.rglob("*.*") if path.is_file())


def test_a_config_that_cannot_be_written_keeps_its_sources(runs):
    body = "net = MLP(4, 3)\nnet.note = 'built while loading'\nreturn dict(_base_='base.py', seed=7, model=dict(wrapper=net))"
    config = runs.work.python(body, "from small import *")
    first, second = (train(config, ["train.train_epochs=1"]) for _ in range(2))
    other_seed = train(config, ["seed=8"])
    assert runs.column(first) == runs.column(second) != runs.column(other_seed)[:6]
    for name in ("main.py", "base.py"):
        (runs.work.root / name).unlink()
    assert sorted(os.listdir(first.folder.path / "sources")) == ["base.py", "main.py"]
    assert evaluate(first.folder.path) == {name: first.latest[f"eval/{name}"] for name in ("acc", "loss")}
    assert resume(first.folder.path).total_steps == 6


def test_loading_weights_is_strict(work):
    source = MLP(4, 3, [8])
    arrays = arrays_of(tensors_of(source))
    mindspore.save_checkpoint(source, "net.ckpt")
    save_file({f"module.{key}": array for key, array in arrays.items()}, "net.safetensors")
    for network in (
        load_weights(MLP(4, 3, [8]), "net.ckpt"),
        load_weights(MLP(4, 5, [8]), "net.safetensors", "head", "module."),
    ):
        assert (tensors_of(network)["body.1.weight"].asnumpy() == arrays["body.1.weight"]).all()
    work.refusal(
        lambda: load_weights(MLP(4, 5, [8, 8]), "net.ckpt"),
        "2 missing",
        "body.3.bias",
        "head.bias (file (3,), network (5,))",
    )
    work.refusal(lambda: load_weights(MLP(4, 3, []), "net.ckpt"), "2 only in the file")
    work.refusal(lambda: load_weights(source, "net.ckpt", skip="haed"), "matches nothing")
    work.refusal(lambda: load_weights(source, "absent.ckpt"), "no weights")


def test_a_failing_evaluation_loses_no_training(runs):
    with pytest.raises(ZeroDivisionError):
        runs.train("evaluator=dict(metrics=Bad())", "class Bad(Accuracy):\n    def eval(self):\n        1 / 0")
    assert os.listdir("runs/main/ckpts") == ["step-6"]


def test_the_users_own_randomness_and_listed_optimizer_state_resume_exactly(runs, monkeypatch):
    above = """
from mindspore.experimental import optim
class Jittered:
    def __len__(self):
        return 44
    def __getitem__(self, index):
        return {'input': np.random.rand(4), 'label': index % 3}"""
    body = "data_train=dict(one=BaseDataset(Jittered(_replace_=True))), train=dict(optimizer=partial(optim.NAdam, _replace_=True))"
    whole = runs.train(body, above)
    monkeypatch.setenv("STOP_AT", "2")
    assert runs.records(resume(runs.train(body, above).folder.path)) == runs.records(whole)


def test_a_class_from_a_notebook_cell_is_saved_with_the_run(runs, monkeypatch):
    cell = """from small import *
class FromACell(MLP):
    def construct(self, x):
        return self.head(self.body(x)) * scale
scale = 2
def make_cfg():
    return dict(_base_='base.py', model=dict(wrapper=FromACell()))
"""
    monkeypatch.setitem(linecache.cache, "<cell-2>", (len(cell), None, cell.splitlines(True), "<cell-2>"))
    exec(compile(cell, "<cell-2>", "exec"), scope := {"__name__": "__main__"})
    trainer = train(scope["make_cfg"])
    assert f"eval/loss {trainer.latest['eval/loss']:.4g}  (step 12, 11 samples)" in runs.work.neko(
        "eval", trainer.folder.path
    )


def test_a_run_of_objects_in_memory_reopens_with_its_config(runs, capsys):
    config = load_config(runs.config())
    config.model.wrapper = MLP(4, 3)
    run = train(config).folder.path
    assert "pass config=" in capsys.readouterr().out
    runs.work.refusal(lambda: resume(run), "config=")
    assert resume(run, ["train.train_epochs=3"], config=config).step == 18
