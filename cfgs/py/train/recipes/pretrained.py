"""Fine-tune a pretrained ResNet on a folder for each class: neko-train pretrained.py data_root=photos"""

from cfgs.py.train import train_base
from neko_cfg import neko_cfg, ref
from neko_cfg.data import BaseDataset, FixedBucket, ImageFolderSource, RandomHorizontalFlip, Split, ToTensor
from neko_cfg.data.handler import HandlerChain, ImageHandler, LoadImageHandler
from neko_cfg.evaluate import Accuracy, Evaluator
from neko_cfg.models import pretrained_normalize, pretrained_resnet
from neko_cfg.models.wrapper import SingleWrapper
from neko_cfg.train.schedules import CosineSchedule


@neko_cfg
def part(images, train):
    return BaseDataset(batch_size=16,
        source=dict(data_source1=Split(data=images, train=train, valid_fraction=ref("valid_fraction"))),
        handler=HandlerChain(
            load=LoadImageHandler(),
            bucket=FixedBucket.handler,
            image=ImageHandler(transform=[RandomHorizontalFlip(), ToTensor(), pretrained_normalize("${pretrained}")]),
        ),
        bucket=FixedBucket(target_size=ref("image_size")),
    )


def make_cfg():
    images = ImageFolderSource(root="${data_root}")
    return dict(
        _base_=[train_base],
        data_root="???",
        pretrained="hf:timm/resnet18.a1_in1k",  # or hf:timm/resnet50.a1_in1k, or a folder with such weights
        image_size=160,
        valid_fraction=0.2,
        num_classes=images.num_classes,
        model=dict(wrapper=SingleWrapper(model=pretrained_resnet("${pretrained}", num_classes=ref("num_classes")))),
        data_train=dict(dataset1=part(images, train=True)),
        train=dict(
            train_epochs=4,
            optimizer=dict(learning_rate=5e-3),
            lr_scheduler=CosineSchedule(),
            layers={"body": dict(lr_scale=0.02)},  # the new head has far more to learn
            freeze=["body.[0-7]", "*.moving_*"],  # the early layers, and batch statistics that few images would spoil
        ),
        evaluator=Evaluator(dataset=part(images, train=False), metrics=dict(acc=Accuracy())),
    )
