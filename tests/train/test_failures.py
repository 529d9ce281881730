"""A failure loses no training: after the repair, a resume gives the result of an unbroken run."""

import json
import os
import pty
import signal
import subprocess
import sys

import pytest

from neko_cfg.runs.checkpoints import Checkpoints
from neko_cfg.runs.storage import DamagedError
from neko_cfg.train import evaluate, resume

FRAGILE = """
def fail(event, trainer):
    if os.environ.get('FAIL') == f'{event} {trainer.step}':
        raise OSError('stale file handle')
class Counting(Hook):
    "Runs before and after the one that fails, and halves the rate in each epoch."
    def __init__(self, priority):
        self.priority, self.calls = priority, {}
    def count(self, event):
        self.calls[event] = self.calls.get(event, 0) + 1
    def before_train_epoch(self, trainer):
        self.count('epochs')
        trainer.lr_scale /= 2
    def before_train_step(self, trainer):
        self.count('before')
    def after_train_step(self, trainer):
        self.count('after')
        trainer.log({f'calls/{self.priority}': sum(self.calls.values()) + trainer.loss})
    def state_dict(self):
        return {'calls': self.calls}
class Fragile(Hook):
    def before_train_step(self, trainer): fail('before_train_step', trainer)
    def after_train_step(self, trainer): fail('after_train_step', trainer)
    def before_eval_step(self, trainer): fail('before_eval_step', trainer)
    def on_log(self, trainer, record): fail('on_log', trainer)
    def before_save(self, trainer): fail('before_save', trainer)
"""


def test_wherever_a_hook_fails_the_resumed_run_equals_the_unbroken_one(runs, monkeypatch):
    body = "hooks=dict(first=Counting(1), fragile=Fragile(), last=Counting(99)), train=dict(ema_decay=0.5, log_step=4)"
    whole = runs.train(body, FRAGILE)
    failures = ["after_train_step 2", "on_log 4", "before_eval_step 6", "before_train_step 6", "before_save 12"]
    for number, failure in enumerate(failures):
        monkeypatch.setenv("FAIL", failure)
        with pytest.raises(OSError, match="stale"):
            resume("broken") if number else runs.train(f"exp_dir='broken', {body}", FRAGILE)
        assert Checkpoints(runs.work.root / "broken").steps()[-1] == int(failure.split()[1])
    monkeypatch.delenv("FAIL")
    assert resume("broken").folder.record["result"] == whole.folder.record["result"]
    assert runs.records("broken") == runs.records(whole)


def test_an_unreadable_sample_saves_first(runs, monkeypatch):
    above = """
class Flaky:
    def __len__(self):
        return 44
    def __getitem__(self, index):
        if str(index) == os.environ.get('BROKEN'):
            raise OSError('cannot read')
        return points(44)[index]"""
    body = "data_train=dict(one=BaseDataset(Flaky(_replace_=True))), train=dict(workers=0)"
    whole = runs.train(body, above)
    monkeypatch.setenv("BROKEN", str(whole.feed.loaders["one"].order(0)[-1]))
    with pytest.raises(Exception, match="cannot read"):
        runs.train(f"exp_dir='broken', {body}", above)
    assert os.listdir("broken/ckpts") == ["step-5"]
    monkeypatch.delenv("BROKEN")
    assert runs.records(resume("broken")) == runs.records(whole)


@pytest.mark.parametrize("name", ["model.safetensors", "optimizer.safetensors", "state.json"])
def test_a_damaged_checkpoint_is_named_and_the_one_before_is_used(runs, capsys, name):
    folder = runs.train().folder.path
    records, file = runs.records(folder), folder / "ckpts/step-12" / name
    content = file.read_bytes()
    file.write_bytes(content.replace(b'"epoch": 2', b'"epoch": 3') if "json" in name else content[:-1] + b"!")
    if "optimizer" not in name:
        with pytest.raises(DamagedError, match=f"step-12/{name}"):
            evaluate(folder)
    assert runs.records(resume(folder)) == records
    assert f"step-12/{name} is damaged" in capsys.readouterr().out
    assert sorted(os.listdir(folder / "ckpts")) == ["damaged-12", "step-12", "step-6"]


def test_a_hook_may_save_a_step_that_is_saved_again(runs):
    above = "class Save(Hook):\n    def after_train_epoch(self, trainer):\n        trainer.save()"
    assert sorted(os.listdir(runs.train("hooks=dict(save=Save())", above).folder.path / "ckpts")) == [
        "step-12",
        "step-6",
    ]


def test_every_stored_text_is_json_even_for_nan(runs):
    folder = runs.train(
        "evaluator=dict(metrics=Odd())", "class Odd(Accuracy):\n    def eval(self):\n        return float('nan')"
    ).folder.path
    texts = [
        *(path.read_text() for path in folder.rglob("*.json")),
        *(folder / "metrics.jsonl").read_text().splitlines(),
    ]
    assert all(json.loads(text, parse_constant=pytest.fail) for text in texts)
    assert resume(folder).latest["eval/odd"] != 0


def test_a_closed_pipe_does_not_stop_the_run(runs):
    above = "class Chatty(Hook):\n    def after_train_step(self, trainer):\n        print('x' * 9999, flush=True)"
    with runs.work.start("train", runs.config("hooks=dict(chatty=Chatty())", above)) as process:
        process.stdout.readline()
        process.stdout.close()
    assert (process.returncode, runs.column("runs/main", "step")[-1]) == (0, 12)


@pytest.mark.slow
def test_a_closed_terminal_saves_first(runs):
    reader, writer = pty.openpty()
    command = [
        sys.executable,
        "-m",
        "neko_cfg",
        "train",
        runs.config("train=dict(train_epochs=99999, save_step=10**9)"),
    ]
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # under nohup the run would ignore the signal
    with subprocess.Popen(command, stdout=writer, stderr=writer) as process:
        signal.signal(signal.SIGHUP, before)
        os.close(writer)
        while b"eval/acc" not in os.read(reader, 9999):
            pass
        os.close(reader)
        process.send_signal(signal.SIGHUP)
    assert process.returncode == 130
    assert Checkpoints(runs.work.root / "runs/main").steps()[-1] == runs.column("runs/main", "step")[-1]


def test_a_run_needs_no_signal_or_scheduler_that_only_linux_has(runs, monkeypatch):
    from neko_cfg.backend.launch import launch

    config = runs.config()
    runs.train()  # so that nothing is first imported under the false name
    monkeypatch.delattr(signal, "SIGHUP")
    for name in ("sched_getaffinity", "sched_getscheduler", "sched_setscheduler", "killpg"):
        monkeypatch.delattr(os, name)
    monkeypatch.setattr(sys, "platform", "darwin")
    assert runs.train().status == "finished"
    runs.work.refusal(lambda: launch([str(config)], 2), "only on Linux", "--procs")


def test_a_label_that_is_no_class_saves_first_and_is_refused_until_repaired(runs):
    above = """
class Mislabel(Hook):
    def before_train_step(self, trainer):
        if trainer.step == 2:
            trainer.parts[0].batches[0]['label'][0] = 7"""
    runs.work.refusal(lambda: runs.train("hooks=dict(wrong=Mislabel()), evaluator=None", above), "to 7", "3 outputs")
    assert os.listdir("runs/main/ckpts") == ["step-2"]
    runs.work.refusal(lambda: resume("runs/main"), "to 7", "3 outputs")
