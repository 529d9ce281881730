"""A U-Net on your own masks: neko-train segmentation.py images=photos masks=masks num_classes=4"""

from cfgs.py.train import train_base
from neko_cfg import neko_cfg, ref
from neko_cfg.data import BaseDataset, ImageMaskSource, Normalize, RandomHorizontalFlip, Resize, Split
from neko_cfg.data.handler import HandlerChain, ImageHandler, LoadImageHandler
from neko_cfg.evaluate import Accuracy, Evaluator, MeanIoU
from neko_cfg.models import UNet
from neko_cfg.train.loss import CrossEntropyLoss
from neko_cfg.train.schedules import CosineSchedule


@neko_cfg
def part(pairs, train):
    return BaseDataset(batch_size=4,
        source=Split(data=pairs, train=train, valid_fraction=ref("valid_fraction")),
        handler=HandlerChain(
            load=LoadImageHandler(),
            image=ImageHandler(transform=[
                Resize(size=ref("image_size"), method="squish"),  # a crop would leave the edges without a prediction
                RandomHorizontalFlip(),
                Normalize(mean=0.5, std=0.25),
            ]),
        ),
    )


def make_cfg():
    pairs = ImageMaskSource(
        images=ref("images"), masks=ref("masks"), suffix=ref("mask_suffix"),
        ignore=ref("void"), colours=ref("colours"), void_colour=ref("void_colour"),
    )
    return dict(
        _base_=[train_base],
        images="???",
        masks="???",
        num_classes="???",  # the background too
        void=255,  # the value of pixels that have no class
        colours=None,  # for masks in colour: the colour of each class
        void_colour=None,
        mask_suffix="",
        image_size=64,
        valid_fraction=0.2,
        model=dict(wrapper=UNet(num_classes=ref("num_classes"), width=8, depth=3)),
        data_train=dict(dataset1=part(pairs, train=True)),
        train=dict(
            train_epochs=20,
            optimizer=dict(learning_rate=3e-3),
            lr_scheduler=CosineSchedule(warmup_steps=10),
            loss=dict(loss=CrossEntropyLoss(ignore_index=ref("void"), class_axis=1)),
        ),
        evaluator=Evaluator(dataset=part(pairs, train=False), metrics=dict(miou=MeanIoU(), acc=Accuracy())),
    )
