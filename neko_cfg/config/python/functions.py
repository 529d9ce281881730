"""Config functions, and the block that switches the rewrite off inside one."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

from ..calls import is_within_call
from ..construction import built
from ..errors import collector_paused
from ..tree import Origin
from .failures import user_code
from .namespaces import SET_VARIABLE, Rewritten
from .session import Session, running_session
from .settings import HAS_RUN


class ConfigFunction(Rewritten):
    """A rewritten function. Config code expands it in place. Outside any load or build, a call gives its tree."""

    def __init__(self, body: Callable[..., Any]) -> None:
        functools.update_wrapper(self, body)
        self.body = body

    def __get__(self, instance: Any, owner: type | None = None) -> ConfigFunction:
        return ConfigFunction(self.body.__get__(instance, owner))

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        if session := running_session(None):  # from plain Python within a config, which must get real objects
            return session.use(session.expand(self.body, arguments, keywords), strict=False)
        tree = self.tree(Session(), *arguments, **keywords)
        return built(tree) if is_within_call() or _is_from_finished_config() else tree

    def tree(self, session: Session, /, *arguments: Any, **keywords: Any) -> Any:
        code = self.body.__code__
        origin = Origin(code.co_filename, code.co_firstlineno)
        with session, collector_paused(), user_code(origin):
            tree = session.finish(self.body(*arguments, **keywords), origin)
        if code.co_name == "make_cfg" and SET_VARIABLE in self.body.__globals__:
            self.body.__globals__[HAS_RUN] = origin
        return tree


def _is_from_finished_config() -> bool:
    """Whether the caller is a lambda or a helper that a config gave out, running after the load."""
    frame: Any = sys._getframe(2)
    is_config_code = SET_VARIABLE in frame.f_globals
    while frame is not None and not str(frame.f_globals.get("__name__")).startswith("neko_cfg.config."):
        frame = frame.f_back
    return is_config_code and frame is None


class _PlainBlock:
    """`with disable_neko_cfg:` makes a block of a config function plain Python."""

    def __call__(self) -> _PlainBlock:
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        pass


disable_neko_cfg = _PlainBlock()
