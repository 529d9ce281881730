_target_: neko_cfg.models.MLP
in_features: 64
num_classes: 10
hidden: [128]
