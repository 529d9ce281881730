"""What is printed and when, on a clock that moves only with the steps."""

import io
import re
import sys
import threading
from types import SimpleNamespace

import pytest

from neko_cfg.train import Hook
from neko_cfg.train.hooks import terminal


@pytest.fixture
def clock(monkeypatch):
    class Clock(Hook):
        now = 1000.0

        def __init__(self, seconds_a_step):
            self.seconds_a_step = seconds_a_step

        def before_train_step(self, trainer):
            Clock.now += self.seconds_a_step

    monkeypatch.setattr(terminal, "time", SimpleNamespace(monotonic=lambda: Clock.now))
    return Clock


def progress_lines(capsys):
    """Without their losses and scores."""
    lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("epoch")]
    return [re.sub(r"  \S*(loss|acc) \S+", "", line) for line in lines]


def test_a_slow_run_says_its_pace_every_ten_seconds(run, clock, capsys):
    run(clock(2.5), body="evaluator=None")
    assert progress_lines(capsys) == [
        "epoch 1/2  step 4/12  3 samples/s  0:00:20 left",  # 24 samples in 7.5 s, since the first step does not count
        "epoch 1/2  step 6/12  3 samples/s  0:00:15 left",
        "epoch 2/2  step 10/12  3 samples/s  0:00:05 left",
        "epoch 2/2  step 12/12  3 samples/s  0:00:00 left",
    ]


def test_a_quick_run_shows_its_first_epoch_its_last_and_one_in_three_seconds(run, clock, capsys):
    run(clock(0.75), body="evaluator=None, data_train=dict(one=dict(batch_size=22)), train=dict(train_epochs=6)")
    assert [line.split("  ")[:3] for line in progress_lines(capsys)] == [
        [f"epoch {epoch}/6", f"step {2 * epoch}/12", "29 samples/s"] for epoch in (1, 3, 5, 6)
    ]


def test_every_score_is_shown_and_the_first_step_has_no_pace(run, clock, capsys):
    run(clock(0.5), body="evaluator=dict(step_interval=1), train=dict(train_steps=3)")
    assert progress_lines(capsys) == [
        "epoch 1/1  step 1/3",
        "epoch 1/1  step 2/3  16 samples/s  0:00:00 left",
        "epoch 1/1  step 3/3  16 samples/s  0:00:00 left",
    ]


class Pipe(io.StringIO):
    sent = ""

    def flush(self):
        self.sent = self.getvalue()


def test_a_line_goes_down_a_pipe_at_once(run, clock, monkeypatch):
    class Reader(Hook):
        priority = "LOWEST"

        def after_train_step(self, trainer):
            assert "step 1/1" in pipe.sent
            trainer.say("a message")
            assert pipe.sent.endswith("a message\n")

    monkeypatch.setattr(sys, "stdout", pipe := Pipe())
    assert run(clock(10), Reader(), body="evaluator=None, train=dict(train_steps=1)").status == "finished"


class Screen(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def screen(monkeypatch):
    for name in ("NO_COLOR", "FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "60")
    monkeypatch.setattr("rich._console", None)  # rich keeps its console, which looks at the screen only once
    return Screen()


def test_a_bar_is_redrawn_from_the_loop_fits_the_screen_and_is_erased(run, clock, screen, monkeypatch):
    class Threads(Hook):
        def after_train_step(self, trainer):
            self.kinds = {type(thread).__module__ for thread in threading.enumerate()}

    monkeypatch.setattr(sys, "stdout", screen)
    run(clock(0.0625), threads := Threads(), body="evaluator=None, train=dict(train_steps=5)")
    drawn, _, after = screen.getvalue().rpartition("\x1b[?25h")  # which shows the cursor again
    lines = re.split("[\r\n]", re.sub(r"\x1b\[[\d;?]*\w", "", drawn))
    bars = {match[1]: line for line in lines if (match := re.search(r"step (\d)/5  loss", line))}
    assert list(bars) == ["2", "4"]  # at most one in 0.1 s
    assert max(map(len, bars.values())) <= 60 - len("^C")
    assert "\x1b[2K" in after
    assert not any(kind.startswith("rich") for kind in threads.kinds)


def test_a_message_above_a_bar_is_shown_as_it_is(run, screen, monkeypatch):
    text = "[bold]layer[/bold] :smile: 12 " + "and so on " * 9 + "to the end"

    class Talker(Hook):
        def after_train_step(self, trainer):
            trainer.say(text)

    monkeypatch.setattr(sys, "stdout", screen)
    run(Talker(), body="evaluator=None, train=dict(train_steps=1)")
    assert f"{text}\n" in screen.getvalue()
