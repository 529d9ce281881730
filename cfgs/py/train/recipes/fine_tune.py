"""A trained body under a new head, which tells odd digits from even. Train multi_class.py first."""

from cfgs.py.train.classify import multi_class
from neko_cfg import replace
from neko_cfg.data import ArraySource, Digits
from neko_cfg.models import SmallConvNet, load_weights


def odd_or_even(train):
    digits = Digits(train)[:]
    return ArraySource(classes=["even", "odd"], image=digits["image"], label=digits["label"] % 2)


def make_cfg():
    return dict(
        _base_=[multi_class],
        pretrained="runs/multi_class",

        model=dict(wrapper=dict(
            model=replace(load_weights(SmallConvNet(num_classes=2), "${pretrained}", skip="head")),
        )),
        data_train=dict(dataset1=dict(source=dict(data_source1=dict(data=odd_or_even(train=True))))),
        evaluator=dict(dataset=dict(source=dict(data_source1=dict(data=odd_or_even(train=False))))),

        train=dict(
            train_epochs=3,
            freeze=["body.0", "body.1"],  # the first convolution and its batch norm
            layers={"body": dict(lr_scale=0.1)},
        ),
    )
