"""Data-parallel runs, in real processes on this machine."""

import os

import numpy as np
import pytest

RANKS = """
class Count(Metric):
    def totals(self, prediction, label):
        return len(label), 0
    def score(self, totals):
        return totals[0]
class Report(Hook):
    def after_run(self, trainer):
        np.save(f'rank-{trainer.cluster.rank}', trainer.network.head.weight.asnumpy())"""


@pytest.mark.slow
def test_two_processes_match_one_at_the_doubled_batch(runs):
    body = "data_train=dict(one=BaseDataset(points(41), batch_size=%d)), hooks=dict(report=Report()),"
    body += "evaluator=dict(metrics=dict(acc=Accuracy(), count=Count()))"
    alone = runs.train(body % 8, RANKS)  # its last batch has one sample, so one rank will have none
    config = runs.config(body % 4, RANKS)
    assert "--resume" in runs.work.neko(
        "train", config, "+exp_dir=pair", "--procs", 2, env=os.environ | dict(STOP_AT="3"), status=130
    )
    output = runs.work.neko("train", "--resume", "pair")
    assert (output.count("Finished"), "in 2 processes" in output, "[INFO]" in output) == (1, True, False)
    np.testing.assert_array_equal(np.load("rank-0.npy"), np.load("rank-1.npy"))
    assert runs.distance(runs.weights("pair"), runs.weights(alone)) < 1e-6
    np.testing.assert_allclose(runs.column("pair"), runs.column(alone), rtol=1e-5)
    assert (runs.column("pair", "eval/count"), runs.column("pair", "eval/acc")) == (
        [11, 11],
        runs.column(alone, "eval/acc"),
    )
    assert sorted(path.name for path in runs.work.root.iterdir() if path.is_dir() and path.name != "__pycache__") == [
        "pair",
        "runs",
    ]


@pytest.mark.slow
def test_one_ranks_failure_ends_them_all(runs):
    above = "class Fail(Hook):\n    def after_train_step(self, trainer):\n        assert trainer.cluster.rank == 0, 'rank one is unwell'"
    output = runs.work.neko("train", runs.config("hooks=dict(fail=Fail())", above), "--procs", 2, status=1)
    assert "rank one is unwell" in output
    assert "Rank 1 failed" in output
