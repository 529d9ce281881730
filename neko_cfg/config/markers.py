"""The markers and references of a config, in spellings that a type checker accepts."""

from __future__ import annotations

from typing import Any, TypeVar

from . import tree
from .errors import ConfigError

Value = TypeVar("Value")

DELETE: Any = tree.DELETE
"""`'---'`, which deletes an inherited key, typed so that it fits any parameter."""


def ref(path: str) -> Any:
    """The reference `'${path}'`, typed so that it fits any parameter: `Dense(ref("model.width"), 10)`."""
    if not isinstance(path, str) or not path or (path.startswith(("${", "$<")) and path.endswith(("}", ">"))):
        raise ConfigError(f"ref takes a key path, not {path!r}.", fix='write it like ref("train.epochs").')
    return f"${{{path}}}"


def replace(value: Value, /) -> Value:
    """A call or dict with `_replace_=True`, so that no parent contributes to it. Other values replace as they are."""
    given: Any = value
    if type(given) is tree.Node:
        origins = {**given.origins, tree.REPLACE: next(iter(given.origins.values()), tree.UNKNOWN)}
        return tree.container(tree.Node, {**given, tree.REPLACE: True}, origins)
    marked: Any = {**given, tree.REPLACE: True} if type(given) is dict else value
    return marked
