# A small convolutional network on the UCI handwritten digits, which ship in the package.
# Switch by name: neko-train multi_class.yaml model.wrapper.model=mlp train.optimizer=sgd
_base_:
  - cfgs/yaml/train/train_base.yaml

num_classes: 10

model:
  name: digits
  wrapper:
    _target_: neko_cfg.models.wrapper.SingleWrapper
    model:
      _base_: network/small_conv.yaml
      num_classes: ${num_classes}

data_train:
  dataset1: &digits
    _target_: neko_cfg.data.BaseDataset
    _partial_: true
    batch_size: 32
    loss_weight: 1.0
    source:
      data_source1:
        _target_: neko_cfg.data.IndexSource
        data: {_target_: neko_cfg.data.Digits, train: true}
    handler:
      _target_: neko_cfg.data.handler.HandlerChain
      load: {_target_: neko_cfg.data.handler.LoadImageHandler, mode: L}
      bucket: ${import:neko_cfg.data.FixedBucket.handler}
      image:
        _target_: neko_cfg.data.handler.ImageHandler
        transform:
          - {_target_: neko_cfg.data.ToTensor}
          - {_target_: neko_cfg.data.Normalize, mean: [0.3], std: [0.38]}
    bucket: {_target_: neko_cfg.data.FixedBucket, target_size: 8}

train:
  train_epochs: 12
  optimizer:
    _base_: optimizer/adam.yaml
  lr_scheduler: {_target_: neko_cfg.train.schedules.CosineSchedule, warmup_steps: 20}
  metrics:
    acc: {_target_: neko_cfg.evaluate.Accuracy}

evaluator:
  _target_: neko_cfg.evaluate.Evaluator
  dataset:
    <<: *digits
    batch_size: 512
    source:
      data_source1:
        _target_: neko_cfg.data.IndexSource
        data: {_target_: neko_cfg.data.Digits, train: false}
  metrics:
    acc: {_target_: neko_cfg.evaluate.Accuracy}
