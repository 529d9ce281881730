"""A user's function that is asked to stop. It may save first, and may then end as if all were well."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import time
from collections.abc import Iterator

from .signals import on_signals

_STOPPING = {getattr(signal, name, None) for name in ("SIGINT", "SIGTERM", "SIGHUP")}


class Stopping:
    """Within `watching`, being told to end raises KeyboardInterrupt. `was_asked` then says whether it came to that."""

    was_asked = False

    def __init__(self) -> None:
        self._owner, self._last, self._is_noting = os.getpid(), -1.0, False

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        has_its_own = callable(signal.getsignal(signal.SIGTERM))
        with self._noting(), contextlib.nullcontext() if has_its_own else on_signals(self._interrupt):
            yield

    def _interrupt(self) -> None:
        if os.getpid() != self._owner:  # a forked worker, which inherits this
            os._exit(128 + signal.SIGTERM)
        self.was_asked = True
        if time.monotonic() - self._last > 1:  # a sweep may pass on the same Ctrl-C
            self._last = time.monotonic()
            raise KeyboardInterrupt

    @contextlib.contextmanager
    def _noting(self) -> Iterator[None]:
        """Python writes each signal's number to the wake-up socket, also where the function has set its own handler."""
        reader, writer = socket.socketpair()
        with reader, writer:
            reader.setblocking(False)
            writer.setblocking(False)
            with contextlib.suppress(ValueError):  # only the main thread gets signals
                earlier = signal.set_wakeup_fd(writer.fileno(), warn_on_full_buffer=False)
                self._is_noting = True
            if hasattr(os, "register_at_fork"):  # ending a worker is no request to us
                os.register_at_fork(after_in_child=lambda: self._is_noting and signal.set_wakeup_fd(-1))
            try:
                yield
            finally:
                if self._is_noting:
                    signal.set_wakeup_fd(earlier)
                self._is_noting = False
                with contextlib.suppress(BlockingIOError):
                    self.was_asked |= not _STOPPING.isdisjoint(reader.recv(1 << 20))
