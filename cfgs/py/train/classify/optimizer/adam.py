from functools import partial

from mindspore import nn


def make_cfg():
    return partial(nn.Adam, learning_rate=1e-2)
