import json
from pathlib import Path

import pytest
from safetensors.numpy import load_file

from neko_cfg import train as training
from neko_cfg.runs.checkpoints import Checkpoints

SMALL = '''
import os, signal
from functools import partial
import numpy as np
from mindspore import nn, ops
from neko_cfg.data import *
from neko_cfg.data.handler import *
from neko_cfg.evaluate import *
from neko_cfg.models import *
from neko_cfg.models.wrapper import *
from neko_cfg.train import Hook
from neko_cfg.train.hooks import *
from neko_cfg.train.loss import *
from neko_cfg.train.schedules import *

def points(count, seed=0):
    values = np.random.default_rng(seed).normal(size=(count, 4))
    return ArraySource("abc", input=values, label=values[:, :3].argmax(1))

class Signal(Hook):
    """Sends this process a signal after the step that the environment names."""
    def after_train_step(self, trainer):
        if str(trainer.step) == os.environ.get("STOP_AT") and trainer.cluster.rank == trainer.cluster.ranks - 1:
            os.kill(os.getpid(), getattr(signal, os.environ.get("STOP_WITH", "SIGTERM")))
'''


class Runs:
    """Trains children of a small config: 44 points in 6 batches."""

    def __init__(self, work):
        self.work = work
        work.write("small.py", SMALL)
        work.python(
            """
            model=dict(wrapper=MLP(4, 3, [8])),
            data_train=dict(one=BaseDataset(points(44), batch_size=8)),
            train=dict(train_epochs=2, optimizer=partial(nn.SGD, learning_rate=0.3), loss=CrossEntropyLoss(), log_step=1),
            evaluator=Evaluator(BaseDataset(points(11, 1), batch_size=4)),
            hooks=dict(signal=Signal()),
            """,
            "from small import *",
            name="base",
        )

    def config(self, body="", above="", name="main"):
        return self.work.python(f"_base_='base.py', {body.strip()}", f"from small import *\n{above}", name)

    def train(self, body="", above="", overrides=()):
        return training.train(self.config(body, above), overrides)

    def records(self, run):
        lines = (self.folder(run) / "metrics.jsonl").read_text().splitlines()
        return [json.loads(line) for line in lines]

    def column(self, run, key="train/loss"):
        return [record[key] for record in self.records(run) if key in record]

    def weights(self, run, name="model", checkpoint="last"):
        return load_file(Checkpoints(self.folder(run)).find(checkpoint).path / f"{name}.safetensors")

    def folder(self, run):
        return run.folder.path if hasattr(run, "folder") else Path(run)

    def distance(self, one, other):
        assert one.keys() == other.keys()
        return max(abs(one[key] - other[key]).max() for key in one)


@pytest.fixture
def runs(work):
    return Runs(work)
