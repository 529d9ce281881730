"""A diffusion model on the packaged digits. It learns to take noise out of an image; its samples go to images/."""

import math

from mindspore import nn, ops

from cfgs.py.train import train_base
from neko_cfg.data import BaseDataset, Digits, Normalize
from neko_cfg.evaluate import Evaluator
from neko_cfg.models import MLP, BaseWrapper, Noise
from neko_cfg.train.hooks import Preview
from neko_cfg.train.schedules import CosineSchedule


class Diffusion(BaseWrapper):
    """An angle from 0 to a quarter turn says how much of an image is noise: cos * image + sin * noise."""

    def __init__(self, width=384):
        super().__init__()
        self.denoiser = MLP(64 + 2, 64, hidden=[width] * 3)
        self.noise = Noise()

    def denoised(self, noisy, cos, sin):
        return self.denoiser(ops.concat((noisy, cos * 4, sin * 4), axis=1))

    def construct(self, batch):
        clean = batch["image"].reshape(-1, 64)
        angle = self.noise.uniform((clean.shape[0], 1)) * (math.pi / 2)
        cos, sin = ops.cos(angle), ops.sin(angle)
        noisy = clean * cos + self.noise.normal(clean.shape) * sin
        return {"pred": self.denoised(noisy, cos, sin), "clean": clean}


def sample(model, count=64, steps=40):
    """From pure noise to images, a little at a time."""
    images, ones = model.noise.normal((count, 64)), ops.ones((count, 1))
    for step in range(steps, 0, -1):
        now, then = step / steps * math.pi / 2, (step - 1) / steps * math.pi / 2
        clean = model.denoised(images, ones * math.cos(now), ones * math.sin(now)).clip(-1, 1)
        noise = (images - clean * math.cos(now)) / math.sin(now)
        images = clean * math.cos(then) + noise * math.sin(then)
    return images.reshape(count, 1, 8, 8)


def make_cfg():
    scale = Normalize(mean=0.5, std=0.5)
    return dict(
        _base_=[train_base],
        model=dict(wrapper=Diffusion()),
        data_train=dict(digits=BaseDataset(Digits(), handler=scale, batch_size=128, drop_last=True)),
        train=dict(
            train_epochs=400,
            optimizer=dict(learning_rate=2e-3),
            lr_scheduler=CosineSchedule(warmup_steps=50),
            loss=dict(loss=nn.MSELoss(), key_map=["pred.pred -> 0", "pred.clean -> 1"]),
            log_step=110,
            save_step=1100,
        ),
        evaluator=Evaluator(BaseDataset(Digits(train=False), handler=scale, batch_size=400), best="loss", interval=100),
        hooks=dict(samples=Preview(sample, interval=100, name="samples", value_range=(-1, 1))),
    )
