from functools import partial

from torch import nn, optim


def make_cfg():
    return dict(
        seed=0,
        epochs=20,
        batch_size=64,
        width=32,
        network=nn.Sequential(nn.Linear(2, "${width}"), nn.Tanh(), nn.Linear("${width}", 2)),
        optimizer=partial(optim.Adam, lr=1e-2),
    )
