"""What the launcher of several processes does on Ctrl-C."""

import signal
import subprocess
import sys

import pytest

from neko_cfg.backend import launch


def test_an_interruption_goes_to_the_first_rank_alone_or_ends_a_start_at_once(tmp_path, monkeypatch):
    monkeypatch.setenv(launch.REPORTS, str(tmp_path))
    monkeypatch.setenv("MS_ROLE", "MS_WORKER")
    waiting = [sys.executable, "-c", "import sys; sys.stdin.read()"]
    with (
        subprocess.Popen(waiting, stdin=subprocess.PIPE) as first,
        subprocess.Popen(waiting, stdin=subprocess.PIPE) as second,
    ):
        monkeypatch.setenv("MS_NODE_ID", "1")
        launch.report("pid", second.pid)
        with pytest.raises(KeyboardInterrupt):
            launch._interrupt(tmp_path)
        monkeypatch.setenv("MS_NODE_ID", "0")
        launch.report("pid", first.pid)
        launch._interrupt(tmp_path)
    assert (first.returncode, second.returncode) == (-signal.SIGTERM, 0)
