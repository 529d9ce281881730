"""A setting: one config giving a variable of another module a new value."""

from __future__ import annotations

from typing import Any

from ..errors import ConfigError
from ..module_settings import Variable
from ..tree import Origin
from .frames import config_frames, running_line

IMPORTED = "__neko_imported__"  # in a config module, its file and those of all that it imports
HAS_RUN = "__neko_has_run__"  # in a config module, where its make_cfg is, once that has given its tree
LATE_FIX = "import the file that sets it, where now a path names it, so that it runs first."


class Setting:
    """`mistake` is what is wrong with it, should the module turn out to be a parent."""

    def __init__(self, value: Any, setter: str | None, origin: Origin | None, mistake: ConfigError | None) -> None:
        self.value, self.setter, self.origin, self.mistake = value, setter, origin, mistake


def running_setter() -> dict[str, Any]:
    """The variables of the config module whose code is running."""
    return next((frame.f_globals for frame in config_frames() if IMPORTED in frame.f_globals), {})


def stale_error(variable: Variable, computed: Origin, fix: str, origin: Origin | None = None) -> ConfigError:
    problem = f"{variable[1]} is set here, but a line has already used its old value in a way that cannot be redone."
    return ConfigError(problem, origin=origin or running_line(), fix=fix, related=[("that line is", computed)])
