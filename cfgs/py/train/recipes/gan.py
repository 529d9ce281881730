"""A GAN on the packaged digits: two networks, each with a phase of its own. Its samples go to images/."""

import itertools
from functools import partial

from mindspore import nn, ops

from cfgs.py.train import train_base
from neko_cfg.data import BaseDataset, Digits, Normalize
from neko_cfg.models import BaseWrapper, Noise
from neko_cfg.train.hooks import Preview
from neko_cfg.train.loss import LossContainer


def dense_layers(*widths):
    layers = [nn.Flatten(), nn.Dense(widths[0], widths[1])]
    for inputs, outputs in itertools.pairwise(widths[1:]):
        layers += [nn.LeakyReLU(0.2), nn.Dense(inputs, outputs)]
    return nn.SequentialCell(layers)


class GAN(BaseWrapper):
    def __init__(self, code_size=32, width=256):
        super().__init__()
        self.generator = dense_layers(code_size, width, width, 64)
        self.discriminator = dense_layers(64, width, width, 1)
        self.noise, self.code_size = Noise(), code_size

    def construct(self, batch):
        real = batch["image"]
        code = self.noise.normal((real.shape[0], self.code_size))
        fake = ops.tanh(self.generator(code)).reshape(real.shape)
        return {"fake": fake, "on_real": self.discriminator(real), "on_fake": self.discriminator(fake)}


def discriminator_loss(on_real, on_fake):
    return ops.softplus(-on_real).mean() + ops.softplus(on_fake).mean()


def generator_loss(on_fake):
    return ops.softplus(-on_fake).mean()


def make_cfg():
    return dict(
        _base_=[train_base],
        model=dict(wrapper=GAN()),
        data_train=dict(
            digits=BaseDataset(Digits(), handler=Normalize(mean=0.5, std=0.5), batch_size=64, drop_last=True),
        ),
        train=dict(
            train_epochs=150,
            optimizer=partial(nn.Adam, learning_rate=1e-3, beta1=0.5),  # each phase gets one of its own
            phases=dict(
                d=dict(params="discriminator",
                    loss=LossContainer(discriminator_loss, key_map=["pred.on_real -> 0", "pred.on_fake -> 1"]),
                ),
                g=dict(params="generator", loss=LossContainer(generator_loss, key_map="pred.on_fake -> 0")),
            ),
            ema_decay=0.995,
            log_step=220,
            save_step=1100,
        ),
        hooks=dict(samples=Preview("fake", interval=50, name="samples", value_range=(-1, 1))),
    )
