"""A network for the rows of a table."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import mindspore

from .networks import MLP


class TableMLP(MLP):
    """An `MLP` whose output is multiplied by `spread` and moved by `mean`.

    With those of the training labels, it learns a quantity of any size alike, and answers in that quantity's unit.
    """

    def __init__(
        self, in_features: int, outputs: int, hidden: Sequence[int] = (128, 128), mean: float = 0.0, spread: float = 1.0
    ) -> None:
        super().__init__(in_features, outputs, hidden)
        self.mean, self.spread = (
            mindspore.Parameter(mindspore.Tensor(value, mindspore.float32), requires_grad=False)
            for value in (mean, spread)
        )

    def construct(self, x: Any) -> Any:
        return self.head(self.body(x)) * self.spread + self.mean
