"""Whether the trainer is there. neko-cfg-lite has the same source, without what the trainer depends on."""

import functools
import importlib.machinery
import sys

INSTALL_TRAINER = (
    "under Python 3.11 or 3.12, pip uninstall neko-cfg-lite, then install the whole of neko-cfg: `pip install .` "
    "in its repository."
)


@functools.cache
def has_mindspore() -> bool:
    """It looks on the path alone: asking all finders would have ours set MindSpore's variables."""
    return "mindspore" in sys.modules or importlib.machinery.PathFinder.find_spec("mindspore") is not None
