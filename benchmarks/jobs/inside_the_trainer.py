"""What the loop adds to a bare compiled step, and whether memory grows: inside_the_trainer.py FOLDER"""

import json
import statistics
import sys
import time
from pathlib import Path

import psutil

from neko_cfg import load_config
from neko_cfg.train import Hook, train


class Overhead(Hook):
    """Times the compiled call within each step, so that both times see the same machine."""

    def before_run(self, trainer):
        self.inside, self.marks = 0.0, []

    def after_train_step(self, trainer):
        if trainer.step == 1:
            compiled = trainer.phases[""].passes.update._versions[-1]._by_keys
            ((keys, function),) = compiled.items()
            compiled[keys] = lambda *tensors: self.timed(function, tensors)
        self.marks.append((time.perf_counter(), self.inside))

    def timed(self, function, tensors):
        start = time.perf_counter()
        result = function(*tensors)
        result[0].asnumpy()
        self.inside += time.perf_counter() - start
        return result


class Memory(Hook):
    megabytes = []

    def after_train_step(self, trainer):
        if trainer.every(100):
            self.megabytes.append(psutil.Process().memory_info().rss / 1e6)


def watched(hook, *overrides):
    config = load_config(Path(__file__).with_name("neko_config.py"), [f"data_root={sys.argv[1]}", *overrides])
    train(config, hooks=[hook])
    return hook


marks = watched(Overhead(), "train.train_epochs=2").marks
(start, _), (end, inside) = marks[0], marks[-1]
sizes = watched(Memory(), "network=mlp", "train.train_epochs=None", "train.train_steps=20000").megabytes
early, late = statistics.median(sizes[15:25]), statistics.median(sizes[-10:])
print(json.dumps({"overhead": (end - start) / inside - 1, "early": early, "late": late}))
