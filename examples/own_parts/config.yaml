# neko-train examples/own_parts/config.yaml
custom_imports: [my_parts]

model:
  wrapper: {type: TinyNet, width: 32}
data_train:
  rings: {type: Rings, count: 1000}
train:
  train_epochs: 10
  optimizer: {type: Adam, learning_rate: 0.02}
  loss: {type: CrossEntropyLoss}
evaluator:
  type: Evaluator
  dataset: {type: Rings, count: 200, seed: 1}
