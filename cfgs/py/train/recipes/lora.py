"""Adapt a pretrained ResNet by LoRA, with small checkpoints: neko-train lora.py data_root=photos"""

from cfgs.py.train.recipes import pretrained
from neko_cfg.models import LoRA


def make_cfg():
    return dict(
        _base_=[pretrained],
        model=dict(plugins=dict(
            lora=LoRA(layers=["body.[89]", "body.[1-9][0-9]"], rank=4, also_train="head"),  # from the fifth block on
        )),
        train=dict(freeze=None, layers={"body": dict(lr_scale=0.2)}),
    )
