"""What the engine cannot learn about MindSpore's objects by asking Python. Nothing here imports MindSpore."""

from __future__ import annotations

import sys
from types import FunctionType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from inspect import Signature

_ADAM_EXTRAS = ("use_lazy", "use_offload")


def hidden_signature(target: Any) -> Signature | None:
    """The real signature of a constructor that MindSpore wraps without `functools.wraps`."""
    import inspect

    constructor = getattr(target, "__init__", None) if isinstance(target, type) else None
    if not isinstance(constructor, FunctionType) or not constructor.__module__.startswith("mindspore."):
        return None
    is_recurrent = constructor.__qualname__ in ("LSTM.__init__", "GRU.__init__")
    if is_recurrent:  # these hand everything on, after one argument of their own
        constructor = next(base for base in target.__mro__ if base.__name__ == "_RNNBase").__init__
    if (real := _unwrapped(constructor)) is None:
        return None
    taken = list(inspect.signature(real).parameters.values())[2 if is_recurrent else 1 :]
    parameters = [one.replace(annotation=one.empty) for one in taken]  # its annotations are narrower than what it takes
    if real.__qualname__ == "Adam.__init__":  # its **kwargs takes just two names
        extras = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=False) for name in _ADAM_EXTRAS]
        parameters = [parameter for parameter in parameters if parameter.kind is not parameter.VAR_KEYWORD] + extras
    return inspect.Signature(parameters)


def _unwrapped(function: Any) -> Any:
    while function is not None and (function.__name__ != "__init__" or hasattr(function, "__wrapped__")):
        enclosed = (cell.cell_contents for cell in function.__closure__ or ())
        inner = (one for one in enclosed if isinstance(one, FunctionType))
        function = getattr(function, "__wrapped__", None) or next(inner, None)
    return function


def dtype_name(value: Any) -> str | None:
    """`mindspore.float32` and its like do not know their own names."""
    if not type(value).__module__.startswith("mindspore._c_expression"):
        return None
    names = (name for name, known in vars(sys.modules["mindspore"]).items() if known is value)
    wanted = str(value).lower()
    return next((f"mindspore.{name}" for name in sorted(names, key=lambda name: name != wanted)), None)
