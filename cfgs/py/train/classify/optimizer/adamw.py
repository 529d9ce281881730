from functools import partial

from mindspore import nn


def make_cfg():
    return partial(nn.AdamWeightDecay, learning_rate=1e-2, weight_decay=1e-2)
