"""What a record holds, and at which steps one is written."""

from types import SimpleNamespace

import numpy as np
import pytest

from neko_cfg.train import Hook
from neko_cfg.train.hooks.records import Records, position


@pytest.mark.parametrize(
    "total, epochs, wanted",
    [(30, 5, "epoch 2/5  step 8/30"), (13, 5, "epoch 2/3  step 8/13"), (None, None, "epoch 2  step 8")],
)
def test_the_position_counts_the_epochs_that_the_run_will_begin(total, epochs, wanted):
    feed = SimpleNamespace(steps_per_epoch=6, steps_until=lambda epoch: 6 * epoch - 8)
    trainer = SimpleNamespace(step=8, epoch=2, total_steps=total, settings=SimpleNamespace(epochs=epochs), feed=feed)
    assert position(trainer) == wanted


def test_a_record_has_the_mean_of_each_loss_and_their_sums():
    records = Records.__new__(Records)
    records.load_state_dict({"losses": {"d": {"real": [1, 3], "fake": [4, 6]}, "g": {"0": [1]}}, "predictions": []})
    assert records._means(SimpleNamespace(phases={})) == dict(loss=8, loss_d=7, loss_d_real=2, loss_d_fake=5, loss_g=1)


class Steps(Hook):
    def __init__(self):
        self.losses, self.batches = [], []

    def after_train_step(self, trainer):
        self.losses.append(trainer.loss)
        self.batches.append([{key: array.copy() for key, array in part.batches[0].items()} for part in trainer.parts])


def test_a_record_comes_at_the_interval_after_an_epoch_and_at_the_end_with_the_mean_since_the_last(run, runs):
    trainer = run(steps := Steps(), body="evaluator=None, train=dict(log_step=4, train_steps=9)")
    assert runs.column(trainer, "step") == [4, 6, 8, 9]
    assert runs.column(trainer) == pytest.approx([part.mean() for part in np.split(np.array(steps.losses), [4, 6, 8])])
    assert list(runs.records(trainer)[0]) == ["step", "epoch", "train/loss", "train/lr", "train/grad_norm"]


FIXED = """
import mindspore
def fixed():
    return nn.Dense(4, 3, mindspore.Tensor(np.eye(3, 4, dtype=np.float32)), has_bias=False)
def noisy():
    return ArraySource(input=points(44).arrays['input'], label=np.arange(44) % 4)
"""


def test_training_metrics_score_each_batch_of_the_first_dataset_once_less_what_its_loss_ignores(run, runs):
    body = """model=dict(wrapper=fixed(_replace_=True)), evaluator=None,
        data_train=dict(one=BaseDataset(noisy(_replace_=True)), two=BaseDataset(points(8), batch_size=8)),
        train=dict(train_steps=2, gradient_accumulation_steps=2, optimizer=dict(learning_rate=0.0),
            metrics=dict(acc=Accuracy(), count=lambda labels, predictions: len(labels)), phases=dict(
                other=dict(loss=LossContainer(CrossEntropyLoss(), datasets='two')),
                first=dict(loss=LossContainer(CrossEntropyLoss(ignore_index=3), datasets='one')),
                again=dict(loss=LossContainer(CrossEntropyLoss(ignore_index=3), datasets='one'))))"""
    trainer = run(steps := Steps(), body=body, above=FIXED)
    for record, batches in zip(runs.records(trainer), steps.batches, strict=True):
        inputs, labels = (np.concatenate([batch[key] for batch in batches]) for key in ("input", "label"))
        hits = (inputs[:, :3].argmax(1) == labels)[labels != 3]
        assert (record["train/acc"], record["train/count"]) == (hits.mean(), len(hits))


def test_losses_that_were_stored_by_position_get_their_names(run):
    trainer = run(
        body="train=dict(train_steps=1, loss=LossGroup(_replace_=True, a=CrossEntropyLoss(), b=CrossEntropyLoss()))"
    )
    records = trainer.hooks["records"]
    records.load_state_dict({"losses_by_position": [[1, 2], [3, 4], [5, 6]], "predictions": []})
    assert records.state_dict()["losses"] == {"": dict(a=[1, 3, 5], b=[2, 4, 6])}
