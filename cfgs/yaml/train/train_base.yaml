# Every key that the trainer reads. A child supplies the model and the data.
exp_dir: null  # runs/<the config's name>
seed: 42
device: null  # MindSpore's choice

model:
  name: null
  wrapper: ???
  plugins: null
data_train: ???

train:
  train_epochs: null  # 10, unless train_steps is set
  train_steps: null
  optimizer:
    _target_: mindspore.nn.Adam
    _partial_: true
    learning_rate: 1e-3
  loss:
    _target_: neko_cfg.train.loss.LossContainer
    loss:
      _target_: neko_cfg.train.loss.CrossEntropyLoss
  phases: null
  metrics: null
  lr_scheduler: null
  wd_scheduler: null
  gradient_accumulation_steps: 1
  max_grad_norm: null
  freeze: null
  layers: null
  ema_decay: null
  precision: fp32
  compile: true
  quick_layers: true
  max_skipped_steps: 20
  log_step: 20
  save_step: null  # after each epoch
  keep_last: 2
  workers: null  # at most one for each CPU, where they pay

evaluator: null
hooks: {}
