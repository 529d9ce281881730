"""Functions that MindSpore's compiler reads in the place of others. Eager code never meets them."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import FunctionType
from typing import Any

from mindspore.graph._parse.resources import convert_object_map


@contextlib.contextmanager
def standing_in(table: Mapping[Any, Callable[..., Any]]) -> Iterator[None]:
    """The compiler looks up there whatever a name or an attribute leads to."""
    added = table.keys() - convert_object_map.keys()
    convert_object_map.update({original: table[original] for original in added})
    try:
        yield
    finally:
        for original in added:
            del convert_object_map[original]


def twin(function: Any) -> Any:
    """The same code as another object, by which a stand-in can call the original."""
    copy = FunctionType(function.__code__, function.__globals__, None, function.__defaults__, function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def spelt_out(partial: functools.partial[Any]) -> Callable[..., Any]:
    """The compiler cannot read a partial that was made outside the compiled code."""
    function, arguments, keywords = partial.func, partial.args, partial.keywords

    def call(*more: Any, **others: Any) -> Any:
        return function(*arguments, *more, **keywords, **others)

    return call


@contextlib.contextmanager
def keyword_dicts(functions: Iterable[FunctionType]) -> Iterator[None]:
    """Nor can it read `dict(pred=x)`. MindSpore's own code needs the class, so only these functions get another."""
    with contextlib.ExitStack() as undo:
        for function in functions:
            if "dict" in function.__code__.co_names and "dict" not in function.__globals__:
                function.__globals__["dict"] = _of_keywords
                undo.callback(function.__globals__.pop, "dict")
        yield


def _of_keywords(**entries: Any) -> Any:
    return entries
