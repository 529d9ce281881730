"""Settings that MindSpore reads from the environment. Whatever the user has set already stays."""

from __future__ import annotations

import os
import tempfile


def prepare() -> None:
    """Best called before MindSpore is imported; later, only its logging and its pipeline stay as they were."""
    settings = {
        "GLOG_v": "4",  # its errors also arrive as exceptions, which we report
        "MS_DEV_JIT_PIPELINE": "0",  # the other pipeline runs convolutions at half the speed
        "MS_OM_PATH": tempfile.gettempdir(),  # else a failed compilation leaves rank_0/ in the working directory
        # With AVX-512, the oneDNN inside MindSpore falls back on its reference convolution, some 40 times slower.
        "ONEDNN_MAX_CPU_ISA": os.environ.get("DNNL_MAX_CPU_ISA", "AVX2"),
    }
    for name, value in settings.items():
        os.environ.setdefault(name, value)
