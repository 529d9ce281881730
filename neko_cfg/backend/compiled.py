"""Running a function of batches compiled whole, or eagerly where that would fail or be wrong."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from typing import Any

import mindspore
import numpy as np
from mindspore.graph.api import _pynative_executor

from ..config.errors import ConfigError
from ..data.context import seeded_globals

Batches = Sequence[dict[str, Any]]

# `each(function, *tuples)` maps in compiled code. A loop over a network's parameters takes far longer to compile.
each = mindspore.ops.HyperMap()


class Compiled:
    """Calls `function(batches)` with dicts of NumPy arrays turned into dicts of tensors."""

    def __init__(self, function: Callable[..., Any], on_eager: Callable[[str], None], compile: bool = True) -> None:
        self.is_compiled = compile
        self._function, self._on_eager = function, on_eager
        self._by_keys: dict[Any, Any] = {}
        self._proven: set[Any] = set()

    def __call__(self, batches: Batches, seed: int = 0) -> Any:
        """`seed` governs Python's and NumPy's generators, should the network draw from them."""
        keys = tuple(tuple(batch) for batch in batches)
        arrays = [array for batch in batches for array in batch.values()]
        tensors = [mindspore.Tensor.from_numpy(array if array.flags.writeable else array.copy()) for array in arrays]
        form = (keys, *(array.shape for array in arrays))
        if self.is_compiled and form in self._proven:
            return self._by_keys[keys](*tensors)
        reason = None
        if self.is_compiled:
            with seeded_globals(seed):
                before = generator_states()
                try:
                    if keys not in self._by_keys:
                        self._by_keys[keys] = mindspore.jit(_on_flat_tensors(self._function, keys))
                    result = self._by_keys[keys](*tensors)
                except Exception as error:
                    reason = next((line for line in str(error).splitlines() if line.strip("- ")), type(error).__name__)
                else:
                    self._proven.add(form)
                    if generator_states() != before:
                        self._go_eager("it draws Python or NumPy random numbers, which compiling would freeze")
                    return result
        try:
            with seeded_globals(seed):
                result = self._function(tuple(map(_Batch, regrouped(keys, tensors))))
        except BaseException:
            # Else MindSpore goes on recording gradients, through whatever this process runs next.
            _pynative_executor.clear_res()
            raise
        if reason:  # said only now: had the eager run failed too, its error would be the real one
            self._go_eager(reason)
        return result

    def _go_eager(self, reason: str) -> None:
        self.is_compiled = False
        if mindspore.get_context("device_target") == "CPU":
            mindspore.runtime.launch_blocking()  # several times faster there
        self._on_eager(reason[:300].rstrip("."))


class _Batch(dict[str, Any]):
    def __missing__(self, key: str) -> Any:
        fix = f"its arrays are {', '.join(self)}. Name the right one in the wrapper's key_map_in or the loss's key_map."
        raise ConfigError(f"the batch has no array {key!r}.", fix=fix)


def _on_flat_tensors(function: Callable[..., Any], keys: Any) -> Callable[..., Any]:
    """A dict as input would be compiled anew on each call."""

    def run(*tensors: Any) -> Any:
        return function(regrouped(keys, tensors))

    return run


def regrouped(keys: Any, tensors: Any) -> Any:
    batches: tuple[Any, ...] = ()
    position = 0
    for names in keys:
        batch = {}
        for name in names:
            batch[name] = tensors[position]
            position += 1
        batches += (batch,)
    return batches


def generator_states() -> Any:
    state: Any = np.random.get_state()
    return random.getstate(), state[1].tobytes(), state[2:]
