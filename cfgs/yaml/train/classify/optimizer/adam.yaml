_target_: mindspore.nn.Adam
_partial_: true
learning_rate: 1e-2
