"""A U-Net that learns from pairs to remove noise or blur: neko-train restoration.py images=noisy targets=clean"""

from mindspore import nn

from cfgs.py.train import train_base
from neko_cfg import neko_cfg, ref
from neko_cfg.data import BaseDataset, ImagePairSource, RandomCrop, RandomHorizontalFlip, Split, ToTensor
from neko_cfg.data.handler import HandlerChain, ImageHandler, LoadImageHandler
from neko_cfg.evaluate import MAE, RMSE, Evaluator
from neko_cfg.models import UNet
from neko_cfg.train.schedules import CosineSchedule


@neko_cfg
def part(pairs, train, steps, batch_size):
    return BaseDataset(batch_size=batch_size,
        source=Split(data=pairs, train=train, valid_fraction=ref("valid_fraction")),
        handler=HandlerChain(
            load=LoadImageHandler(mode=ref("mode")),
            image=ImageHandler(transform=[*steps, ToTensor()]),
        ),
    )


def make_cfg():
    pairs = ImagePairSource(images=ref("images"), targets=ref("targets"), mode=ref("mode"), suffix=ref("target_suffix"))
    patches = [RandomCrop(size=ref("patch_size")), RandomHorizontalFlip()]
    whole = part(pairs, train=False, steps=[], batch_size=1)  # one at a time, since their sizes may differ
    return dict(
        _base_=[train_base],
        images="???",
        targets="???",
        target_suffix="",
        mode="RGB",  # "L" for grey, "I;16" for grey of 16 bits
        channels=3,  # 1 for those
        patch_size=48,
        valid_fraction=0.2,
        model=dict(wrapper=UNet(ref("channels"), in_channels=ref("channels"), width=16, depth=2, restores=True)),
        data_train=dict(dataset1=part(pairs, train=True, steps=patches, batch_size=4)),
        train=dict(
            train_epochs=20,
            optimizer=dict(learning_rate=2e-3),
            lr_scheduler=CosineSchedule(warmup_steps=10),
            loss=dict(loss=nn.L1Loss()),
        ),
        evaluator=Evaluator(dataset=whole, metrics=dict(rmse=RMSE(), mae=MAE())),
    )
