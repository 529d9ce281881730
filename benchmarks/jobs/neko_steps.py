"""A config that takes steps on one batch, with a user's own network."""

import time
from functools import partial

import networks
import step_data
from mindspore import nn

from neko_cfg.data import ArraySource, BaseDataset
from neko_cfg.train import Hook
from neko_cfg.train.loss import CrossEntropyLoss


class Stopwatch(Hook):
    def before_run(self, trainer):
        self.marks, self.losses = [], []

    def after_train_step(self, trainer):
        self.marks.append(time.perf_counter())
        self.losses.append(trainer.loss)

    def after_run(self, trainer):
        step_data.report(self.marks, self.losses)


def dataset(name):
    inputs, labels = step_data.batch(name)
    return BaseDataset(ArraySource(input=inputs, label=labels), batch_size=len(labels))


def make_cfg():
    return dict(
        network="gpt",
        model=dict(wrapper=networks.with_first_weights(dict(_target_="networks.${network}"))),
        data_train=dict(one=dataset("${network}")),
        train=dict(
            train_steps=step_data.STEPS, optimizer=partial(nn.Adam, learning_rate=1e-3), loss=CrossEntropyLoss()
        ),
        hooks=dict(stopwatch=Stopwatch(), checkpoint=None),  # each step ends an epoch, which would be saved
    )
