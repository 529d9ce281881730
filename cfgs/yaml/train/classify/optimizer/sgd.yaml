_target_: mindspore.nn.SGD
_partial_: true
learning_rate: 0.1
momentum: 0.9
