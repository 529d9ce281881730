"""What the user sees while training."""

from __future__ import annotations

import datetime
import shutil
import sys
import time
from typing import TYPE_CHECKING, Any

from ...runs.wording import format_values, is_headline
from .base import Hook
from .records import position

if TYPE_CHECKING:
    from ..trainer import Trainer

_REDRAW_SECONDS, _EPOCH_LINE_SECONDS, _PLAIN_LINE_SECONDS = 0.1, 3.0, 10.0


class TerminalLogger(Hook):
    """A progress bar in a terminal, and plain lines elsewhere."""

    main_rank_only = True
    _bar: Any = None
    _start: tuple[float, int] | None = None

    def before_run(self, trainer: Trainer) -> None:
        self._samples, self._shown, self._printed = 0, time.monotonic(), 0.0
        if sys.stdout.isatty():
            from rich.progress import BarColumn, Progress, TextColumn

            # Redrawn from the loop: a refreshing thread would compete with training.
            text = TextColumn("{task.description}", markup=False)
            self._bar = Progress(BarColumn(bar_width=20), text, auto_refresh=False, transient=True)
            self._task = self._bar.add_task("compiling", total=trainer.total_steps, completed=trainer.step)
            self._bar.start()

    def after_train_step(self, trainer: Trainer) -> None:
        now = time.monotonic()
        # The clock starts after the first step, which is mostly compilation.
        self._samples += sum(sum(part.totals) for part in trainer.parts) if self._start else 0
        self._start = self._start or (now, trainer.step)
        if now - self._shown >= (_REDRAW_SECONDS if self._bar else _PLAIN_LINE_SECONDS):
            line, self._shown = f"{position(trainer)}  loss {trainer.loss:.4f}  {self._pace(trainer)}", now
            if self._bar:
                # A terminal's "^C" must fit on the line, or the bar loses its place.
                self._bar.console.width = shutil.get_terminal_size().columns - 3
                self._bar.update(self._task, completed=trainer.step, description=line, refresh=True)
            else:
                print(line, flush=True)

    def on_log(self, trainer: Trainer, record: dict[str, Any]) -> None:
        notable = {name: value for name, value in record.items() if is_headline(name)}
        is_time = trainer.ends_epoch and (trainer.epoch == 1 or time.monotonic() - self._printed >= _EPOCH_LINE_SECONDS)
        if is_time or trainer.is_finished or any(name.startswith("eval/") for name in notable):
            self._printed = time.monotonic()
            self._print(f"{position(trainer)}  {format_values(notable)}  {'' if self._bar else self._pace(trainer)}")

    def on_message(self, trainer: Trainer, text: str) -> None:
        self._print(text)

    def close(self, trainer: Trainer) -> None:
        if self._bar:
            self._bar.stop()

    def _pace(self, trainer: Trainer) -> str:
        if not self._start or trainer.step == self._start[1]:
            return ""
        elapsed = time.monotonic() - self._start[0]
        rate, total = f"{self._samples / elapsed:,.0f} samples/s", trainer.total_steps
        if total is None:
            return rate
        left = elapsed / (trainer.step - self._start[1]) * (total - trainer.step)
        return f"{rate}  {datetime.timedelta(seconds=round(left))} left"

    def _print(self, text: str) -> None:
        if self._bar:
            self._bar.console.print(text.rstrip(), markup=False, emoji=False, highlight=False, soft_wrap=True)
        else:
            self._shown = time.monotonic()
            print(text.rstrip(), flush=True)
