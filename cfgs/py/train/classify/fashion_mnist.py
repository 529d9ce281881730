"""LeNet on Fashion-MNIST. `data_root` holds the gzipped files; they are downloaded if it does not."""

from cfgs.py.train import train_base
from neko_cfg import neko_cfg
from neko_cfg.data import BaseDataset, FashionMNIST, FixedBucket, IntToFloatTensor, ToTensor
from neko_cfg.data.handler import HandlerChain, ImageHandler, LoadImageHandler
from neko_cfg.evaluate import Accuracy, Evaluator
from neko_cfg.models import LeNet
from neko_cfg.models.wrapper import SingleWrapper


@neko_cfg
def fashion(train, batch_size):
    return BaseDataset(batch_size=batch_size, drop_last=True,
        source=dict(data_source1=FashionMNIST(root="${data_root}", train=train, download=True)),
        handler=HandlerChain(
            load=LoadImageHandler(mode="L"),
            bucket=FixedBucket.handler,
            image=ImageHandler(transform=[ToTensor(), IntToFloatTensor()]),
        ),
        bucket=FixedBucket(target_size=28),
    )


def make_cfg():
    return dict(
        _base_=[train_base],
        data_root="data/fashion-mnist",
        model=dict(wrapper=SingleWrapper(model=LeNet(num_classes=10))),
        data_train=dict(dataset1=fashion(train=True, batch_size=64)),
        train=dict(train_epochs=3),
        evaluator=Evaluator(dataset=fashion(train=False, batch_size=250), metrics=dict(acc=Accuracy()), interval=None),
    )
