"""Keeping what a script prints and logs."""

from __future__ import annotations

import contextlib
import logging
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

Keep = Callable[[str], None]

_TERMINAL_CODE = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")


class _Copying:
    """A stream that also hands over each whole line. Of a progress bar that is the last state."""

    def __init__(self, stream: Any, keep: Keep) -> None:
        self._stream, self._keep, self._line = stream, keep, ""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._stream.write(text)
        *lines, rest = (self._line + text).split("\n")
        self._line = rest[max(rest.rfind("\r", 0, -1), 0) :]
        for line in lines:
            with contextlib.suppress(OSError, UnicodeError):  # printing must work without the log
                self._keep(_TERMINAL_CODE.sub("", line.rstrip("\r").rpartition("\r")[2]))
        return len(text)

    def end_line(self) -> None:
        if self._line:
            self.write("\n")

    def finish(self) -> None:
        """A handler that was made meanwhile may go on writing to this."""
        self.end_line()
        self._keep = lambda line: None


class _Passing(logging.Handler):
    def __init__(self, keep: Keep) -> None:
        super().__init__()
        self._keep = keep
        self.setFormatter(logging.Formatter("%(levelname)s %(name)s: %(message)s"))

    def emit(self, record: logging.LogRecord) -> None:
        try:
            self._keep(self.format(record))
        except Exception:
            self.handleError(record)


@contextlib.contextmanager
def transcribed(keep: Keep) -> Iterator[Keep]:
    """Within this, `keep` gets each line. It gives a way to say one, which leaves standard output to the script.

    Unless the script sets up logging, messages from INFO up are shown.
    """
    output, errors, root = _Copying(sys.stdout, keep), _Copying(sys.stderr, keep), logging.getLogger()

    def announce(line: str) -> None:
        output.flush()
        errors.end_line()
        print(line, file=errors, flush=True)

    with contextlib.ExitStack() as undo:
        undo.enter_context(contextlib.redirect_stdout(output))
        undo.enter_context(contextlib.redirect_stderr(errors))
        undo.callback(output.finish)
        undo.callback(errors.finish)
        if root.handlers:  # they hold the streams as those were before
            root.addHandler(handler := _Passing(keep))
            undo.callback(root.removeHandler, handler)
        else:  # a handler on the root would make the script's own basicConfig do nothing
            undo.callback(setattr, logging, "lastResort", logging.lastResort)
            undo.callback(root.setLevel, root.level)
            logging.lastResort = _Passing(announce)
            root.setLevel(min(root.level, logging.INFO))
        yield announce
