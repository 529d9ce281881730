"""A language model with GPT-2's architecture (Radford et al., 2019), and generating text with it."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import mindspore
import numpy as np
from mindspore import nn, ops
from mindspore.common.initializer import Normal

from ..backend.layers import layers_of, set_modes
from ..backend.rehearsal import eagerly
from ..config.errors import ConfigError

_SPREAD = 0.02  # of the first weights


@functools.lru_cache(maxsize=8)  # an eager pass asks in each block
def _future(queries: int, keys: int) -> Any:
    return mindspore.Tensor(np.triu(np.full((queries, keys), -np.inf, np.float32), keys - queries + 1))


@ops.constexpr
def _causal_mask(queries: int, keys: int) -> Any:
    """Added to attention scores, it hides the later keys from each query. The queries are the last of the keys."""
    return _future(queries, keys)


@ops.constexpr(check=False)
def _positions(shape: tuple[int, ...], start: int, context: int) -> Any:
    if len(shape) != 2 or start + shape[1] > context:
        problem = f"this GPT takes ids of shape (batch, time) with at most {context} tokens, not {shape}."
        raise ConfigError(problem, fix="cut the texts shorter, or raise its `context`.")
    return mindspore.Tensor(np.arange(start, start + shape[1], dtype=np.int32))


def _dense(inputs: int, outputs: int, spread: float = _SPREAD) -> Any:
    return nn.Dense(inputs, outputs, weight_init=Normal(spread), bias_init="zeros")


def _norm(width: int) -> Any:
    return nn.LayerNorm((width,), epsilon=1e-5)


class _Memory:
    """The keys and values of the tokens that have been read, so that generating reads each token once."""

    def __init__(self) -> None:
        self.length = 0
        self._by_layer: dict[int, Sequence[Any]] = {}

    def extended(self, layer: Any, *new: Any) -> Sequence[Any]:
        old = self._by_layer.get(id(layer))
        self._by_layer[id(layer)] = [ops.concat(pair, 2) for pair in zip(old, new, strict=True)] if old else new
        return self._by_layer[id(layer)]


class _Attention(nn.Cell):
    def __init__(self, width: int, heads: int, dropout: float, output_spread: float) -> None:
        super().__init__()
        self.heads = heads
        self.qkv = _dense(width, 3 * width)  # queries, keys and values, side by side
        self.output = _dense(width, width, output_spread)
        self.dropout = nn.Dropout(p=dropout)
        self.compare = ops.BatchMatMul(transpose_b=True)

    def construct(self, x: Any, memory: Any) -> Any:
        batch, time, width = x.shape
        size = width // self.heads
        query, key, value = ops.split(self.qkv(x).reshape(batch, time, -1, size).transpose(0, 2, 1, 3), self.heads, 1)
        if memory is not None:
            key, value = memory.extended(self, key, value)
        scores = self.compare(query * size**-0.5, key)
        if time > 1:
            scores = scores + _causal_mask(time, key.shape[2])
        mixed = ops.bmm(self.dropout(ops.softmax(scores)), value)
        return self.output(mixed.transpose(0, 2, 1, 3).reshape(x.shape))


class _FeedForward(nn.Cell):
    def __init__(self, width: int, output_spread: float) -> None:
        super().__init__()
        self.hidden = _dense(width, 4 * width)
        self.activation = nn.GELU(approximate=True)
        self.output = _dense(4 * width, width, output_spread)

    def construct(self, x: Any) -> Any:
        return self.output(self.activation(self.hidden(x)))


class _Block(nn.Cell):
    def __init__(self, width: int, heads: int, dropout: float, output_spread: float) -> None:
        super().__init__()
        self.attention_norm = _norm(width)
        self.attention = _Attention(width, heads, dropout, output_spread)
        self.attention_dropout = nn.Dropout(p=dropout)
        self.mlp_norm = _norm(width)
        self.mlp = _FeedForward(width, output_spread)
        self.mlp_dropout = nn.Dropout(p=dropout)

    def construct(self, x: Any, memory: Any) -> Any:
        x = x + self.attention_dropout(self.attention(self.attention_norm(x), memory))
        return x + self.mlp_dropout(self.mlp(self.mlp_norm(x)))


class GPT(nn.Cell):
    """From token ids of shape (batch, time) to the logits of each next token, (batch, time, vocab_size).

    It reads at most `context` tokens, through `depth` blocks of `width` features and `heads` attention heads. The
    output layer shares the weights of `token_embedding`. The pattern "*.attention.*" names the dense layers of the
    attention, and "*.mlp.*" the others. A token sees only those before it, so padding at the end needs no mask.
    """

    def __init__(
        self,
        vocab_size: int,
        context: int = 128,
        width: int = 128,
        depth: int = 4,
        heads: int = 4,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        if min(vocab_size, context, width, depth, heads) < 1 or width % heads:
            sizes = f"{vocab_size=}, {context=}, {width=}, {depth=}, {heads=}"
            raise ConfigError(f"no GPT has {sizes}.", fix="give sizes above 0, and a width that the heads divide.")
        self.vocab_size, self.context = vocab_size, context
        self.token_embedding = nn.Embedding(vocab_size, width, embedding_table=Normal(_SPREAD))
        self.position_embedding = nn.Embedding(context, width, embedding_table=Normal(_SPREAD))
        self.dropout = nn.Dropout(p=dropout)
        output_spread = _SPREAD / math.sqrt(2 * depth)  # each block adds two outputs to the sum
        self.blocks = nn.CellList([_Block(width, heads, dropout, output_spread) for _ in range(depth)])
        self.norm = _norm(width)
        self.compare = ops.MatMul(transpose_b=True)

    def construct(self, ids: Any) -> Any:
        return self._logits(self._features(ids, None))

    def _features(self, ids: Any, memory: Any) -> Any:
        positions = _positions(ids.shape, 0 if memory is None else memory.length, self.context)
        x = self.dropout(self.token_embedding(ids) + self.position_embedding(positions))
        for block in self.blocks:
            x = block(x, memory)
        return x

    def _logits(self, features: Any) -> Any:
        batch, time, width = features.shape
        rows = self.norm(features).reshape(-1, width)
        return self.compare(rows, self.token_embedding.embedding_table).reshape(batch, time, -1)

    def generate(
        self,
        prompt: Sequence[int],
        max_tokens: int = 100,
        temperature: float = 1.0,
        top_k: int | None = None,
        seed: int = 0,
        stop: Sequence[int] = (),
        banned: Sequence[int] = (),
    ) -> list[int]:
        """The ids that follow those of `prompt`: `max_tokens` of them, or those before an id in `stop`.

        Each is drawn from the `top_k` likeliest that are not `banned`, and the same `seed` gives the same draws. A
        `temperature` below 1 favours the likelier ones, and 0 always takes the likeliest. Nothing is compiled.
        """
        ids = [int(token) for token in prompt]
        if not ids or not 0 <= min(ids) <= max(ids) < self.vocab_size:
            raise ConfigError(f"the prompt must be one or more ids from 0 to {self.vocab_size - 1}, not {ids[:8]}.")
        if temperature < 0 or (top_k is not None and top_k < 1):
            raise ConfigError(f"cannot draw with {temperature=} and {top_k=}.", fix="give numbers above 0.")
        generator, memory, start = np.random.default_rng(seed), _Memory(), len(ids)
        modes = [(layer, layer.training) for layer in layers_of(self).values()]
        self.set_train(False)
        try:
            while len(ids) < start + max_tokens:
                if len(ids) > self.context:  # the window moves on, which changes every position
                    memory = _Memory()
                logits = self._next_logits(ids[-self.context :][memory.length :], memory)
                logits[list(banned)] = -np.inf
                if (token := _drawn(logits, temperature, top_k, generator)) in stop:
                    break
                ids.append(token)
        finally:
            set_modes(modes)
        return ids[start:]

    def _next_logits(self, unread: list[int], memory: _Memory) -> Any:
        with eagerly(0):
            features = self._features(mindspore.Tensor([unread], mindspore.int32), memory)
            memory.length += len(unread)
            return self._logits(features[:, -1:]).asnumpy().ravel().astype(np.float64)


def _drawn(logits: Any, temperature: float, top_k: int | None, generator: np.random.Generator) -> int:
    if temperature == 0:
        return int(logits.argmax())
    if top_k is not None and top_k < len(logits):
        logits[np.argpartition(logits, -top_k)[:-top_k]] = -np.inf
    weights = np.exp((logits - logits.max()) / temperature)
    return int(generator.choice(len(weights), p=weights / weights.sum()))
