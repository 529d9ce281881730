"""What writing a checkpoint adds to the peak memory of a run, on Linux: python benchmarks/saving.py"""

import re
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from mindspore import nn

from neko_cfg.data import ArraySource
from neko_cfg.models import MLP
from neko_cfg.train import Hook, train


def peak_megabytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


class Measure(Hook):
    def before_save(self, trainer):
        Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from the present size
        self.before, self.start = peak_megabytes(), time.perf_counter()

    def after_save(self, trainer, path):
        size = sum(file.stat().st_size for file in path.iterdir()) / 1e6
        seconds, added = time.perf_counter() - self.start, peak_megabytes() - self.before
        print(f"A checkpoint of {size:.0f} MB took {seconds:.1f} s, and added {added:.1f} MB to the peak.")


def make_cfg():
    return dict(
        model=dict(wrapper=MLP(2048, 2, hidden=[2048] * 6)),
        data_train=ArraySource(input=np.ones((4, 2048), "float32"), label=np.zeros(4, "int32")),
        train=dict(train_steps=1, optimizer=partial(nn.Adam), loss=nn.CrossEntropyLoss(), ema_decay=0.9),
        hooks=dict(terminal=None, plot=None),
        exp_dir="???",
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        train(make_cfg, [f"exp_dir={scratch}"], [Measure()])
