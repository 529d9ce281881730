"""A tenth of the labels. An EMA teacher labels the other images, which the student sees distorted."""

from cfgs.py.train.classify import multi_class
from neko_cfg import replace
from neko_cfg.data import BaseDataset, Digits, Normalize, RandomAffine, Split
from neko_cfg.data.handler import HandlerChain, ImageHandler
from neko_cfg.models import SmallConvNet
from neko_cfg.models.wrapper import DistillationWrapper
from neko_cfg.train.loss import CrossEntropyLoss, LossContainer, LossGroup, PseudoLabelLoss


def make_cfg():
    return dict(
        _base_=[multi_class],

        model=dict(
            wrapper=replace(DistillationWrapper(
                model_teacher=SmallConvNet(num_classes=10),
                model_student="${.model_teacher}",
                ema_decay=0.99,
                key_map_teacher="image_weak -> 0",
            )),
        ),

        data_train=dict(
            dataset1=dict(source=dict(data_source1=dict(
                data=replace(Split(data=Digits(), train=True, valid_fraction=0.9)),
            ))),
            unlabelled=BaseDataset(batch_size=32, loss_weight=0.5,
                source=Split(data=Digits(), train=False, valid_fraction=0.9),
                handler=HandlerChain(
                    weak=ImageHandler(Normalize(mean=0.3, std=0.38), key_map_out="image -> image_weak"),
                    strong=ImageHandler([RandomAffine(degrees=15, max_zoom=1.1), Normalize(mean=0.3, std=0.38)]),
                ),
            ),
        ),

        train=dict(
            loss=LossGroup(_replace_=True,
                labels=LossContainer(CrossEntropyLoss(), datasets="dataset1"),
                teacher=LossContainer(PseudoLabelLoss(threshold=0.9), datasets="unlabelled",
                    key_map=["pred.pred -> 0", "pred.pred_teacher -> 1"],
                ),
            ),
        ),
    )
