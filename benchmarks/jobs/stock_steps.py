"""Steps in the best stock set-up, which is graph mode with the fused cross-entropy: stock_steps.py NETWORK"""

import sys
import time

import mindspore
import networks
import step_data
from mindspore import nn

mindspore.set_context(mode=mindspore.GRAPH_MODE)


class Loss(nn.Cell):
    def __init__(self):
        super().__init__()
        self.fused = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")

    def construct(self, logits, labels):
        logits = logits.transpose(0, 2, 3, 1) if logits.ndim == 4 else logits
        return self.fused(logits.reshape(-1, logits.shape[-1]), labels.reshape(-1))


network = networks.with_first_weights(getattr(networks, sys.argv[1])())
step = nn.TrainOneStepCell(nn.WithLossCell(network, Loss()), nn.Adam(network.trainable_params(), 1e-3)).set_train()
batch, marks, losses = [mindspore.Tensor(array) for array in step_data.batch(sys.argv[1])], [], []
for _ in range(step_data.STEPS):
    losses.append(step(*batch).item())
    marks.append(time.perf_counter())
step_data.report(marks, losses)
