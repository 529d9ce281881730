"""What a hook sets on a layer or a loss outlasts a resume, and holds when the run is used."""

import pytest

from neko_cfg.train import evaluate, resume

PRUNED = """
import mindspore
class Net(nn.Cell):
    def __init__(self, gain):
        super().__init__()
        self.layer, self.mask, self.gains, self._shift = nn.Dense(4, 3), None, [gain, 1.0], 0.0
    def construct(self, x):
        x = x if self.mask is None else x * self.mask
        return self.layer(x + self._shift) * self.gains[0] / getattr(self, 'temperature', 1.0)
class Prune(Hook):
    def before_run(self, trainer):
        self.gains = trainer.network.gains
    def after_train_step(self, trainer):
        if trainer.step == 1:
            trainer.network.mask = mindspore.Tensor([1, 0, 1, 1], mindspore.float32)
            trainer.network.temperature, trainer.network._shift = np.float32(3), 0.5
            trainer.phases[''].terms[0].loss.loss.weight = mindspore.Tensor([1, 5, 2], mindspore.float32)
        if trainer.step % 2:
            self.gains[0] += 1
"""
BODY = """gain=1.0, model=dict(wrapper=Net('${gain}', _replace_=True)), hooks=dict(prune=Prune()),
    train=dict(train_steps=4, compile=False, loss=nn.CrossEntropyLoss(_replace_=True))"""


def test_tensors_lists_and_new_attributes_hold_on_a_resume_and_in_a_later_scoring(runs, monkeypatch):
    whole = runs.train(BODY, PRUNED)
    monkeypatch.setenv("STOP_AT", "2")
    resumed = resume(runs.train(BODY, PRUNED).folder.path)
    assert runs.records(resumed) == [pytest.approx(record) for record in runs.records(whole)]
    assert evaluate(whole.folder.path)["loss"] == pytest.approx(whole.latest["eval/loss"])


def test_an_override_of_an_attribute_wins_over_what_a_hook_had_made_of_it(runs):
    assert resume(runs.train(BODY, PRUNED).folder.path, ["gain=7.0"]).network.gains == [7, 1]
