from functools import partial
from mindspore.nn import CrossEntropyLoss, SGD
from neko_cfg.data import BaseDataset, TableSource
from neko_cfg.evaluate import Evaluator
from neko_cfg.models import MLP


def make_cfg():
    return dict(
        exp_dir='table',
        model=dict(wrapper=MLP(2, 2, [])),
        data_train=dict(d=BaseDataset(TableSource('table.csv', classify=True), batch_size=2)),
        train=dict(train_epochs=1, optimizer=partial(SGD, learning_rate=0.5), loss=CrossEntropyLoss()),
        evaluator=Evaluator(BaseDataset(TableSource('table.csv', classify=True))),
        hooks=dict(plot=None),
    )
