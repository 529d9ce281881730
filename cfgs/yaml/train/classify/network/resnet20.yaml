_target_: neko_cfg.models.resnet20
num_classes: 10
in_channels: 1
