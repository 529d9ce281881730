"""Config functions, and the block that switches the rewrite off inside one."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ..builder import instantiate
from ..calls import is_within_call
from ..errors import collector_paused
from ..tree import Origin
from .failures import user_code
from .session import SESSION, Session


class ConfigFunction:
    """A rewritten function. Config code expands it in place. Outside any load or build, a call gives its tree."""

    def __init__(self, body: Callable[..., Any]) -> None:
        functools.update_wrapper(self, body)
        self.body = body

    def __get__(self, instance: Any, owner: type | None = None) -> ConfigFunction:
        return ConfigFunction(self.body.__get__(instance, owner))

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        if session := SESSION.get(None):  # from plain Python within a config, which must get real objects
            return session.use(self.body(*arguments, **keywords), strict=False)
        tree = self.tree(*arguments, **keywords)
        return instantiate(tree) if is_within_call() else tree

    def tree(self, /, *arguments: Any, **keywords: Any) -> Any:
        code, session = self.body.__code__, Session()
        origin, token = Origin(code.co_filename, code.co_firstlineno), SESSION.set(session)
        try:
            with collector_paused(), user_code(origin):
                return session.finish(self.body(*arguments, **keywords), origin)
        finally:
            SESSION.reset(token)


class _PlainBlock:
    """`with disable_neko_cfg:` makes a block of a config function plain Python."""

    def __call__(self) -> _PlainBlock:
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        pass


disable_neko_cfg = _PlainBlock()
