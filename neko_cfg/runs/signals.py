"""Being asked to stop: by Ctrl-C, by a scheduler, or by a terminal that closes."""

from __future__ import annotations

import contextlib
import signal
import time
from collections.abc import Callable, Iterator
from typing import Any

INTERRUPTED = 130


@contextlib.contextmanager
def on_signals(handler: Callable[[], None]) -> Iterator[None]:
    """Call `handler` on Ctrl-C, on SIGTERM, as which Ctrl-C arrives during a compiled step, and on a hang-up."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        numbers.append(signal.SIGHUP)
    previous: dict[Any, Any] = {}
    with contextlib.suppress(ValueError):  # only the main thread gets signals
        for number in numbers:
            previous[number] = signal.signal(number, lambda *_: handler())
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier or signal.SIG_DFL)


class Interruption:
    """A first signal only sets `is_wanted`. Another stops at once, unless it is the same one arriving twice."""

    def __init__(self) -> None:
        self._first: float | None = None

    @property
    def is_wanted(self) -> bool:
        return self._first is not None

    def __call__(self) -> None:
        self._first = self._first or time.monotonic()
        if time.monotonic() - self._first > 1:
            raise KeyboardInterrupt
