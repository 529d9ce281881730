import importlib
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from neko_cfg import ConfigError, load_config
from neko_cfg.backend.environment import prepare
from neko_cfg.registry.table import REGISTERED

prepare()
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

REPOSITORY = Path(__file__).parents[1]

TOYS = """
import dataclasses, enum
made = []

class Box:
    def __init__(self, *items, **options):
        self.items, self.options = items, options
        made.append(self)
    def with_label(self, label):
        return Box(self, label=label)
    def grow(self):
        self.items += (0,)
    @property
    def size(self):
        return len(self.items)

class Crate(Box):
    pass

@dataclasses.dataclass
class Layer:
    inputs: int
    outputs: int
    bias: bool = True

@dataclasses.dataclass
class Flipped:
    outputs: int
    inputs: int

class Wide(Layer):
    def __init__(self, factor=2, **options):
        super().__init__(**options)

class Colour(enum.Enum):
    RED = 1

def five():
    return 5

def pair():
    return "key", 2

def explode():
    raise OSError("the disk is on fire")
"""
IMPORTS = "import functools, os\nfrom functools import partial\nfrom neko_cfg import disable_neko_cfg, neko_cfg\nfrom toys import *\n"


class Workspace:
    """A user's project, which is also the working directory."""

    repository = REPOSITORY

    def __init__(self, root):
        self.root = root
        self.write("toys.py", TOYS)

    @property
    def toys(self):
        return importlib.import_module("toys")

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
        importlib.invalidate_caches()
        return path

    def python(self, body, above="", name="main"):
        """A config whose make_cfg has these statements or, with no `return`, returns a dict of these keywords."""
        body = textwrap.dedent(body).strip()
        body = body if "return" in body else f"return dict({body})"
        return self.write(
            f"{name}.py", f"{IMPORTS}{textwrap.dedent(above)}\ndef make_cfg():\n{textwrap.indent(body, '    ')}\n"
        )

    def load(self, body, above="", overrides=()):
        return load_config(self.python(body, above), overrides)

    def inherit(self, parent, child, overrides=()):
        self.python(parent, name="base")
        return self.load(
            child.replace("return dict(", "return dict(_base_=[base], ")
            if "return" in child
            else f"_base_=[base], {child}",
            "import base",
            overrides,
        )

    def refusal(self, action, *words):
        with pytest.raises(ConfigError) as caught:
            action()
        assert [word for word in words if word not in str(caught.value)] == [], str(caught.value)
        return caught.value

    def start(self, *arguments, **options):
        command = [sys.executable, "-m", "neko_cfg", *map(str, arguments)]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)

    def neko(self, *arguments, status=0, **options):
        with self.start(*arguments, **options) as process:
            output = process.communicate(timeout=200)[0]
        assert process.returncode == status, output
        return output

    def script(self, *arguments):
        run = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, timeout=200)
        assert run.returncode == 0, run.stderr
        return run.stdout


@pytest.fixture
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    registered = {kind: dict(entries) for kind, entries in REGISTERED.items()}
    yield Workspace(tmp_path)
    REGISTERED.clear()
    REGISTERED.update(registered)
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(f"{tmp_path}{os.sep}"):
            del sys.modules[name]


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
        from neko_cfg.train import train

        return train(self.config(body, above), overrides)

    def records(self, run):
        lines = (self.folder(run) / "metrics.jsonl").read_text().splitlines()
        return [json.loads(line) for line in lines]

    def column(self, run, key="train/loss"):
        return [record[key] for record in self.records(run) if key in record]

    def weights(self, run, name="model", checkpoint="last"):
        from safetensors.numpy import load_file

        from neko_cfg.runs.checkpoints import Checkpoints

        return load_file(Checkpoints(self.folder(run)).find(checkpoint).path / f"{name}.safetensors")

    def folder(self, run):
        return run.folder.path if hasattr(run, "folder") else Path(run)

    def distance(self, one, other):
        assert one.keys() == other.keys()
        return max(abs(one[key] - other[key]).max() for key in one)


@pytest.fixture
def runs(work):
    return Runs(work)
