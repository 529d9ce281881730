"""Which line of config code is running."""

from __future__ import annotations

import ast
import functools
import sys
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType
from typing import Any

from ..tree import Origin


def is_config_frame(frame: FrameType) -> bool:
    if "__neko_call__" in frame.f_globals or frame.f_globals.get("__package__") == __package__:
        return "__neko_call__" in frame.f_globals
    names = (*frame.f_code.co_names, *frame.f_code.co_freevars)
    return any(name.startswith("__neko_") for name in names)


def config_frames() -> Iterator[FrameType]:
    """The frames of config code, innermost first."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if is_config_frame(frame):
            yield frame
        frame = frame.f_back


def running_line() -> Origin | None:
    return next((Origin(frame.f_code.co_filename, frame.f_lineno) for frame in config_frames()), None)


def run_at(origin: Origin, function: Any, *arguments: Any) -> Any:
    """Call a function from a frame at that line, so that tracebacks and messages show it."""
    frame: Any = sys._getframe(1)
    while frame.f_globals.get("__package__") == __package__ or not is_config_frame(frame):
        frame = frame.f_back
    return _caller_at(origin, frame.f_code.co_name)(function, arguments)


@functools.lru_cache(maxsize=8)  # a line often has several
def _caller_at(origin: Origin, name: str) -> FunctionType:
    code = _compiled_call().replace(co_filename=origin.file, co_firstlineno=origin.line, co_name=name)
    return FunctionType(code, {"__neko_call__": None})


@functools.cache
def _compiled_call() -> CodeType:
    syntax = ast.parse("lambda function, arguments: function(*arguments)", mode="eval")
    for part in ast.walk(syntax):
        vars(part).update(col_offset=-1, end_col_offset=-1)  # so that a traceback underlines nothing
    return next(part for part in compile(syntax, "", "eval").co_consts if isinstance(part, CodeType))
