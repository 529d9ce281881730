import pytest

from neko_cfg.train import train


@pytest.fixture
def run(runs):
    """Trains the small config with these hooks; eagerly, since compiling takes longer than its 12 steps."""

    def run(*hooks, body="", above=""):
        return train(runs.config(body, above), ["+train.compile=False"], hooks=hooks)

    return run
