_target_: mindspore.nn.AdamWeightDecay
_partial_: true
learning_rate: 1e-2
weight_decay: 1e-2
