"""The pool after a ResNet's first convolution. It has no weights, but weights suit only the form they trained with."""

from __future__ import annotations

from typing import Any

from mindspore import nn

from ..backend.layers import layers_of
from ..config.errors import ConfigError
from ..runs.inputs import began_in_format_1

_PADDINGS = {"pad": 1, "same": 0}


class StemPool(nn.Cell):
    """With no `form` of its own, it takes that of the weights that are loaded."""

    def __init__(self, form: str | None) -> None:
        super().__init__()
        if form not in (None, *_PADDINGS):
            raise ConfigError(f"there is no stem_pool {form!r}.", fix="write 'pad', as in PyTorch, or 'same'.")
        self.is_chosen = form is not None
        self.become(form or ("same" if began_in_format_1() else "pad"))

    def become(self, form: str) -> None:
        self.form, self.pool = form, nn.MaxPool2d(3, stride=2, pad_mode=form, padding=_PADDINGS[form])

    def construct(self, x: Any) -> Any:
        return self.pool(x)


def _pools(network: Any) -> list[StemPool]:
    return [layer for layer in layers_of(network).values() if isinstance(layer, StemPool)]


def stem_pool_of(network: Any) -> str | None:
    """The form that all the network's ResNets have, if there is one."""
    forms = {pool.form for pool in _pools(network)}
    return forms.pop() if len(forms) == 1 else None


def follow_stem_pool(network: Any, form: str | None) -> None:
    for pool in _pools(network):
        if form and not pool.is_chosen:
            pool.become(form)
