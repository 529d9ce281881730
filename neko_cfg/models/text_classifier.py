"""A small network that classifies texts."""

from __future__ import annotations

from typing import Any

from mindspore import nn, ops
from mindspore.common.initializer import Normal


class TextClassifier(nn.Cell):
    """From token ids and their validity mask, both (batch, time), to class logits. Padding does not change them.

    It pools over the text both the tokens themselves and what a filter finds in each run of `span` tokens.
    """

    def __init__(self, vocab_size: int, num_classes: int, width: int = 64, span: int = 3, dropout: float = 0.5) -> None:
        super().__init__()
        self.span = span
        self.embedding = nn.Embedding(vocab_size, width, embedding_table=Normal(0.1))
        self.filter = nn.Dense(span * width, width)  # several times quicker than nn.Conv1d on a CPU
        self.dropout = nn.Dropout(p=dropout)
        self.head = nn.Dense(2 * width, num_classes)

    def construct(self, ids: Any, valid: Any) -> Any:
        tokens = self.embedding(ids)
        batch, time, width = tokens.shape
        mask = valid.astype(tokens.dtype).expand_dims(2)
        tokens = tokens * mask
        extended = ops.concat([tokens, ops.zeros((batch, self.span, width), tokens.dtype)], 1)
        runs = ops.concat([extended[:, start : start + time] for start in range(self.span)], 2)
        found = ops.relu(self.filter(runs)) * mask
        pooled = ops.concat([tokens.sum(1) / mask.sum(1), ops.max(found, 1)[0]], 1)
        return self.head(self.dropout(pooled))
