from functools import partial

from mindspore import nn


def make_cfg():
    return partial(nn.SGD, learning_rate=0.1, momentum=0.9)
