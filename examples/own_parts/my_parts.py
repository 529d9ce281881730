"""A user's own network and dataset, registered by name. config.yaml beside this file trains them."""

import numpy as np
from mindspore import nn

from neko_cfg import ModuleType, Register, Registry
from neko_cfg.data import ArraySource

MODELS = Registry("models")


@MODELS.register_module()  # mmcv's spelling
class TinyNet(nn.Cell):
    def __init__(self, width=16):
        super().__init__()
        self.layers = nn.SequentialCell(nn.Dense(2, width), nn.Tanh(), nn.Dense(width, 2))

    def construct(self, x):
        return self.layers(x)


@Register.register(ModuleType.DATASET)  # MindFormers' spelling
class Rings(ArraySource):
    """Points inside and outside a circle."""

    def __init__(self, count, seed=0):
        points = np.random.default_rng(seed).normal(size=(count, 2))
        super().__init__(["inside", "outside"], input=points, label=(np.hypot(*points.T) > 1.2).astype(int))
