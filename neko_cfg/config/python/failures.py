"""Turning an exception in config code into an error that points at the user's line."""

from __future__ import annotations

import builtins
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import IMPORT_FIX, ConfigError, describe, nearest, too_deep
from ..tree import Origin
from .frames import is_config_frame


@contextmanager
def user_code(start: Origin | None = None) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, ConfigError) and error.origin:
            raise
        origin, names, step = start, [], error.__traceback__
        while step:
            frame = step.tb_frame
            if is_config_frame(frame):
                origin, names = Origin(frame.f_code.co_filename, step.tb_lineno), [*frame.f_locals, *frame.f_globals]
            step = step.tb_next
        if isinstance(error, ConfigError):
            raise ConfigError(error.problem, path=error.path, origin=origin, fix=error.fix) from error.__cause__
        if isinstance(error, RecursionError):
            raise too_deep(origin) from None
        problem = " ".join([describe(error), *getattr(error, "__notes__", ())])
        raise ConfigError(problem, origin=origin, fix=_fix(error, names)) from error


def _fix(error: Exception, visible: list[str]) -> str:
    if isinstance(error, NameError):
        close = nearest(error.name, [*visible, *dir(builtins)], cutoff=0.65)
        return f"did you mean {close[0]!r}?" if close else f"import or define {error.name!r}."
    if isinstance(error, AttributeError) and error.name and (close := nearest(error.name, dir(error.obj))):
        return f"did you mean {close[0]!r}?"
    if isinstance(error, ModuleNotFoundError):
        return IMPORT_FIX
    return ""
