"""How a command ends: the message without our traceback, the user's own frames, and the exit status."""

from __future__ import annotations

import contextlib
import os
import sys
import sysconfig
import traceback
from collections.abc import Iterator

from ..config.errors import ConfigError, describe

MISTAKE, FAILURE = 2, 1

_NOT_THE_USERS = (
    os.path.dirname(os.path.dirname(__file__)) + os.sep,
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "scripts")),
    "<frozen",
)


def users_frames(error: BaseException | None) -> list[str]:
    frames: list[traceback.FrameSummary] = []
    while error is not None:
        frames += traceback.extract_tb(error.__traceback__)
        error = error.__cause__
    own = [frame for frame in frames if not frame.filename.startswith(_NOT_THE_USERS)]
    return traceback.format_list(own[-12:])


def without_secrets(text: str) -> str:
    """What a command prints often lands in a log, and an exception may quote anything."""
    from ..config.secrets import redact

    return redact(text, overrides=[word for word in sys.argv[1:] if "=" in word])


@contextlib.contextmanager
def reported() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # as in `neko show ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception as error:
        if os.environ.get("NEKO_TRACEBACK"):
            raise
        frames = users_frames(error)
        if (
            isinstance(error, ConfigError)
            and len(frames) == 1
            and error.origin
            and f"line {error.origin.line}," in frames[0]
        ):
            frames = []  # the message shows that line already
        is_ours = type(error).__module__.startswith("neko_cfg.")
        message = str(error) if is_ours else describe(error)
        heading = ["Traceback of your code (most recent call last):\n"] if frames else []
        hint = "" if is_ours else "\nSet NEKO_TRACEBACK=1 for the whole traceback."
        hint += "".join(f"\n{note}" for note in getattr(error, "__notes__", ()) if is_ours)
        print(without_secrets("".join([*heading, *frames, f"Error: {message}{hint}"])), file=sys.stderr, flush=True)
        sys.exit(MISTAKE if isinstance(error, ConfigError) else FAILURE)
