_base_:
  - cfgs/yaml/train/classify/multi_class.yaml

num_classes: 10

train:
  loss:
    _target_: neko_cfg.train.loss.LossContainer
    loss:
      _target_: neko_cfg.train.loss.SoftCELoss
  metrics: null

data_train:
  dataset1:
    _target_: neko_cfg.data.BaseDataset
    batch_handler:
      _target_: neko_cfg.data.handler.HandlerChain
      mixup:
        _target_: neko_cfg.data.handler.MixUPHandler
        num_classes: ${num_classes}
