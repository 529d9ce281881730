from functools import partial
from mindspore.nn import SGD
from neko_cfg.data import BaseDataset, Digits
from neko_cfg.evaluate import Accuracy, Evaluator
from neko_cfg.models import ResNet
from neko_cfg.train.loss import CrossEntropyLoss


def make_cfg():
    return dict(
        exp_dir='run',
        model=dict(wrapper=ResNet([8], 1, 10, 1, False)),
        data_train=dict(digits=BaseDataset(Digits())),
        train=dict(
            train_epochs=2,
            optimizer=partial(SGD, learning_rate=0.3),
            loss=CrossEntropyLoss(),
            log_step=1000,
            keep_last=1,
            save_step=90,
        ),
        evaluator=Evaluator(Digits(train=False), Accuracy(), interval=2),
        hooks=dict(plot=None),
    )
