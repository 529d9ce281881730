from functools import partial
from mindspore.nn import Adam
from neko_cfg.data import BaseDataset, Digits
from neko_cfg.evaluate import Accuracy, Evaluator
from neko_cfg.models import MLP
from neko_cfg.train.hooks import EarlyStopping
from neko_cfg.train.loss import CrossEntropyLoss


def make_cfg():
    return dict(
        model=dict(wrapper=MLP(64, 10, hidden=[])),
        data_train=dict(digits=BaseDataset(Digits())),
        train=dict(
            train_epochs=1,
            optimizer=partial(Adam, learning_rate=0.01),
            loss=CrossEntropyLoss(),
            ema_decay=0.9,
            log_step=1000,
            phases=dict(weight=dict(params='head.weight'), bias=dict(params='head.bias', every=3)),
        ),
        evaluator=Evaluator(Digits(train=False), Accuracy()),
        hooks=dict(stop=EarlyStopping(), plot=None),
        exp_dir='format-2',
    )
