"""Regression: the network gives one number, the value of the digit."""

from mindspore import nn

from cfgs.py.train.classify import multi_class
from neko_cfg.evaluate import MAE, MSE

multi_class.num_classes = 1


def as_number(batch):
    return batch | {"label": batch["label"].astype("float32")[:, None]}


def make_cfg():
    return dict(
        _base_=[multi_class],
        data_train=dict(dataset1=dict(batch_handler=as_number)),
        train=dict(loss=dict(loss=nn.MSELoss()), metrics=None),
        evaluator=dict(metrics=dict(_replace_=True, mae=MAE(), mse=MSE())),
    )
