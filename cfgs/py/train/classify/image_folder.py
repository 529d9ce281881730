"""Your own images, in a folder for each class: neko-train image_folder.py data_root=photos"""

from cfgs.py.train import train_base
from neko_cfg import neko_cfg, ref
from neko_cfg.data import BaseDataset, FixedBucket, ImageFolderSource, Normalize, RandomHorizontalFlip, Split, ToTensor
from neko_cfg.data.handler import HandlerChain, ImageHandler, LoadImageHandler
from neko_cfg.evaluate import Accuracy, Evaluator
from neko_cfg.models import SmallConvNet
from neko_cfg.models.wrapper import SingleWrapper
from neko_cfg.train.schedules import CosineSchedule


@neko_cfg
def part(images, train):
    return BaseDataset(batch_size=32,
        source=dict(data_source1=Split(data=images, train=train, valid_fraction=ref("valid_fraction"))),
        handler=HandlerChain(
            load=LoadImageHandler(),
            bucket=FixedBucket.handler,
            image=ImageHandler(transform=[RandomHorizontalFlip(), ToTensor(), Normalize(mean=0.5, std=0.25)]),
        ),
        bucket=FixedBucket(target_size=ref("image_size")),
    )


def make_cfg():
    images = ImageFolderSource(root="${data_root}")
    return dict(
        _base_=[train_base],
        data_root="???",
        image_size=64,
        valid_fraction=0.2,
        num_classes=images.num_classes,
        model=dict(wrapper=SingleWrapper(model=SmallConvNet(num_classes=ref("num_classes"), in_channels=3))),
        data_train=dict(dataset1=part(images, train=True)),
        train=dict(train_epochs=20, optimizer=dict(learning_rate=3e-3), lr_scheduler=CosineSchedule()),
        evaluator=Evaluator(dataset=part(images, train=False), metrics=dict(acc=Accuracy())),
    )
