"""Fine-tune a pretrained ResNet on a folder for each class: neko-train pretrained.py data_root=photos"""

from cfgs.py.train.classify import image_folder
from neko_cfg import neko_cfg, ref, replace
from neko_cfg.data import RandomHorizontalFlip, ToTensor
from neko_cfg.models import pretrained_normalize, pretrained_resnet


@neko_cfg
def part():
    steps = [RandomHorizontalFlip(), ToTensor(), pretrained_normalize("${pretrained}")]
    return dict(batch_size=16, handler=dict(image=dict(transform=steps)))


def make_cfg():
    return dict(
        _base_=[image_folder],
        pretrained="hf:timm/resnet18.a1_in1k",  # or hf:timm/resnet50.a1_in1k, or a folder with such weights
        image_size=160,
        model=dict(wrapper=dict(model=replace(pretrained_resnet("${pretrained}", num_classes=ref("num_classes"))))),
        data_train=dict(dataset1=part()),
        train=dict(
            train_epochs=4,
            optimizer=dict(learning_rate=5e-3),
            layers={"body": dict(lr_scale=0.02)},  # the new head has far more to learn
            freeze=["body.[0-7]", "*.moving_*"],  # the early layers, and batch statistics that few images would spoil
        ),
        evaluator=dict(dataset=part()),
    )
