"""ResNet-18 on CIFAR-10. `data_root` holds the binary version; it is downloaded if it does not."""

from functools import partial

from mindspore import nn

from cfgs.py.train import train_base
from neko_cfg import neko_cfg
from neko_cfg.data import CIFAR10, BaseDataset, FixedBucket, Normalize, RandomCrop, RandomHorizontalFlip, ToTensor
from neko_cfg.data.handler import HandlerChain, ImageHandler, LoadImageHandler
from neko_cfg.evaluate import Accuracy, Evaluator
from neko_cfg.models import resnet18
from neko_cfg.models.wrapper import SingleWrapper
from neko_cfg.train.schedules import CosineSchedule


@neko_cfg
def cifar(train):
    return BaseDataset(batch_size=128,
        source=dict(data_source1=CIFAR10(root="${data_root}", train=train, download=True)),
        handler=HandlerChain(
            load=LoadImageHandler(),
            bucket=FixedBucket.handler,
            image=ImageHandler(transform=[  # the random steps act in training only
                RandomCrop(size=32, padding=4),
                RandomHorizontalFlip(),
                ToTensor(),
                Normalize(mean=[0.4914, 0.4822, 0.4465], std=[0.247, 0.243, 0.262]),
            ]),
        ),
        bucket=FixedBucket(target_size=32),
    )


def make_cfg():
    return dict(
        _base_=[train_base],
        data_root="data/cifar10",
        model=dict(name="ResNet-18", wrapper=SingleWrapper(model=resnet18(num_classes=10, small_images=True))),
        data_train=dict(dataset1=cifar(train=True)),
        train=dict(
            train_epochs=100,
            optimizer=partial(nn.SGD, learning_rate=0.1, momentum=0.9, weight_decay=5e-4),
            lr_scheduler=CosineSchedule(warmup_steps=400),
        ),
        evaluator=Evaluator(dataset=cifar(train=False), metrics=dict(acc=Accuracy())),
    )
