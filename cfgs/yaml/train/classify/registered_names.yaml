# The digits again, in the `type:` style of MindFormers and mmcv. `neko list` shows the names.
model:
  wrapper: {type: MLP, in_features: 64, num_classes: 10, hidden: [128]}

data_train:
  dataset1: &digits
    type: BaseDataset
    batch_size: 32
    source: {type: Digits, train: true}
    handler:
      - {type: LoadImageHandler, mode: L}
      - {type: Resize, size: 8}
      - {type: Normalize, mean: 0.3, std: 0.38}

train:
  train_epochs: 10
  optimizer: {type: Adam, learning_rate: 3e-3}
  loss: {type: CrossEntropyLoss}

evaluator:
  type: Evaluator
  dataset:
    <<: *digits
    source: {type: Digits, train: false}
  metrics:
    acc: {type: Accuracy}
