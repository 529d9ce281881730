_target_: neko_cfg.models.SmallConvNet
num_classes: 10
