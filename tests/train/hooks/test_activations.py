"""The statistics of layers' outputs."""

import numpy as np
import pytest

from neko_cfg.train.hooks import ActivationHook

NETWORK = """
class Split(nn.Cell):
    def construct(self, x):
        return ops.relu(x), -x
class Network(nn.Cell):
    def __init__(self):
        super().__init__()
        self.split, self.head = Split(), nn.Dense(4, 3)
    def construct(self, x):
        return self.head(self.split(x)[0])
"""


def test_a_layers_first_output_is_measured_at_the_first_step_and_at_the_interval(run, runs):
    body = """model=dict(wrapper=Network(_replace_=True)), data_train=dict(one=dict(batch_size=44)),
        evaluator=None, train=dict(train_epochs=4)"""
    trainer = run(ActivationHook("split", interval=3), body=body, above=NETWORK)
    outputs = np.maximum(np.random.default_rng(0).normal(size=(44, 4)), 0)
    wanted = pytest.approx([outputs.mean(), outputs.std(), (outputs == 0).mean()])
    measured = {
        record["step"]: [value for name, value in record.items() if name.startswith("activations/")]
        for record in runs.records(trainer)
    }
    assert measured == {1: wanted, 2: [], 3: wanted, 4: []}
    assert not trainer.network.split._forward_hook
