"""A small convolutional network on the UCI handwritten digits, which ship in the package.

Switch by name: neko-train multi_class.py model.wrapper.model=mlp train.optimizer=sgd
"""

from functools import partial

from cfgs.py.train import train_base
from neko_cfg import neko_cfg
from neko_cfg.data import BaseDataset, Digits, FixedBucket, IndexSource, Normalize, ToTensor
from neko_cfg.data.handler import HandlerChain, ImageHandler, LoadImageHandler
from neko_cfg.evaluate import Accuracy, Evaluator
from neko_cfg.models.wrapper import SingleWrapper
from neko_cfg.train.schedules import CosineSchedule

num_classes = 10


@neko_cfg
def digits(train, batch_size):
    return partial(BaseDataset, batch_size=batch_size, loss_weight=1.0,
        source=dict(
            data_source1=IndexSource(data=Digits(train=train)),
        ),
        handler=HandlerChain(
            load=LoadImageHandler(mode="L"),
            bucket=FixedBucket.handler,
            image=ImageHandler(transform=[ToTensor(), Normalize(mean=[0.3], std=[0.38])]),
        ),
        bucket=FixedBucket(target_size=8),
    )


def make_cfg():
    return dict(
        _base_=[train_base],

        model=dict(
            name="digits",
            wrapper=SingleWrapper(model=dict(_base_="network/small_conv.py", num_classes=num_classes)),
        ),

        data_train=dict(dataset1=digits(train=True, batch_size=32)),

        train=dict(
            train_epochs=12,
            optimizer=dict(_base_="optimizer/adam.py"),
            lr_scheduler=CosineSchedule(warmup_steps=20),
            metrics=dict(acc=Accuracy()),
        ),

        evaluator=Evaluator(dataset=digits(train=False, batch_size=512), metrics=dict(acc=Accuracy())),
    )
