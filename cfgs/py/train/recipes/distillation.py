"""A student learns from the labels and from a trained teacher. Train multi_class.py first."""

from functools import partial

from cfgs.py.train.classify import multi_class
from neko_cfg import replace
from neko_cfg.models import SmallConvNet
from neko_cfg.models.wrapper import DistillationWrapper
from neko_cfg.train.loss import CrossEntropyLoss, DistillationLoss, LossContainer, LossGroup


def make_cfg():
    return dict(
        _base_=[multi_class],
        teacher_run="runs/multi_class",

        model=dict(
            wrapper=replace(partial(DistillationWrapper,
                model_teacher=SmallConvNet(num_classes=10),
                model_student="${.model_teacher}",  # the same recipe, with weights of its own
                teacher_weights="${teacher_run}",
            )),
        ),

        train=dict(
            loss=replace(LossGroup(
                labels=LossContainer(CrossEntropyLoss(), weight=0.3),
                teacher=LossContainer(DistillationLoss(temperature=4.0), weight=0.7,
                    key_map=["pred.pred -> 0", "pred.pred_teacher -> 1"],
                ),
            )),
        ),
    )
