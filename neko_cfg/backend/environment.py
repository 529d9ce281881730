"""The settings of the process that MindSpore runs best under. Whatever the user has set already stays."""

from __future__ import annotations

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator

_CAP = "ONEDNN_MAX_CPU_ISA"
_OUR_CAP = "Avx2"  # oneDNN ignores case. This spelling tells ours from the user's own, in child processes too.
_cap_is_open = False


def prepare() -> None:
    """Best called before MindSpore is imported; later, only its logging and its pipeline stay as they were."""
    settings = {
        "GLOG_v": "4",  # its errors also arrive as exceptions, which we report
        "MS_DEV_JIT_PIPELINE": "0",  # the other pipeline runs convolutions at half the speed
        "MS_OM_PATH": tempfile.gettempdir(),  # else a failed compilation leaves rank_0/ in the working directory
        # With AVX-512, the oneDNN inside MindSpore falls back on its reference convolution, some 40 times slower.
        _CAP: os.environ.get("DNNL_MAX_CPU_ISA", _OUR_CAP),
    }
    for name, value in settings.items():
        os.environ.setdefault(name, value)


class _BeforeMindSpore:
    """An import finder that finds nothing."""

    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name == "mindspore":
            prepare()


def prepare_on_import() -> None:
    """For a command that may never need MindSpore, and should then leave the environment alone."""
    global _cap_is_open
    _cap_is_open = True
    sys.meta_path.insert(0, _BeforeMindSpore)


def claim_cap() -> bool:
    """Whether the caller may lift the cap: true once, and only in a command.

    oneDNN reads the cap at its first kernel, and never again. A script may go on to run anything, while a command
    serves one run, which is the first to ask.
    """
    global _cap_is_open
    was_open, _cap_is_open = _cap_is_open, False
    return was_open


def lift_cap() -> None:
    if os.environ.get(_CAP) == _OUR_CAP:
        del os.environ[_CAP]


@contextlib.contextmanager
def batch_scheduling() -> Iterator[None]:
    """Ask Linux not to let this thread take the core from the one that wakes it.

    After a step with a branch, MindSpore wakes the caller, which then spins until that worker is done. Where the two
    share a core, the spinning would last a whole time slice.
    """
    with contextlib.ExitStack() as undo:
        with contextlib.suppress(OSError):  # some sandboxes refuse, which costs only speed
            if sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_OTHER:
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
                undo.callback(os.sched_setscheduler, 0, os.SCHED_OTHER, os.sched_param(0))
        yield
