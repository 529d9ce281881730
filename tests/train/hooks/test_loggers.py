"""What TensorBoard is sent, and when the curves are drawn."""

import struct

import pytest
from tensorboardX.proto.event_pb2 import Event

from neko_cfg.train import Hook
from neko_cfg.train.hooks import TensorBoardLogger


def events(path):
    """Each is stored as its length, a checksum, itself and another checksum."""
    data, at = path.read_bytes(), 0
    while at < len(data):
        (length,) = struct.unpack_from("<Q", data, at)
        yield Event.FromString(data[at + 12 : at + 12 + length])
        at += length + 16


def test_tensorboard_gets_each_number_at_its_step_and_forgets_only_steps_that_are_to_come(run, runs):
    class Others(Hook):
        def after_train_step(self, trainer):
            trainer.log({"list": [1, 2], "text": "no number"})

    trainer = run(Others(), TensorBoardLogger(), body="train=dict(train_steps=2)")
    stored = [event for path in (trainer.folder.path / "tensorboard").iterdir() for event in events(path)]
    numbers = {(event.step, value.tag): value.simple_value for event in stored for value in event.summary.value}
    wanted = {(record["step"], name): record[name] for record in runs.records(trainer) for name in record}
    assert numbers == pytest.approx({key: wanted[key] for key in wanted if key[1] not in ("step", "list", "text")})
    assert [event.step for event in stored if event.HasField("session_log")] == [1]


@pytest.mark.parametrize("stop_at, is_drawn", [("", True), ("1", False)])
def test_the_curves_are_drawn_only_for_a_finished_run(run, monkeypatch, stop_at, is_drawn):
    monkeypatch.setenv("STOP_AT", stop_at)
    trainer = run(body="evaluator=None, train=dict(train_steps=3)")
    assert (trainer.folder.path / "curves.png").exists() == is_drawn
