"""Looking inside the network."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ...models.weights import matching
from .base import Hook

if TYPE_CHECKING:
    from ..trainer import Trainer


class ActivationHook(Hook):
    """Reports the output shape and statistics of the layers whose names match, at step 1 and every `interval`.

    It runs the step's batch once more, eagerly and in evaluation mode, so training is unchanged.
    """

    main_rank_only = True

    def __init__(self, layers: str | Sequence[str] = "*", interval: int = 100) -> None:
        self.patterns, self.interval = [layers] if isinstance(layers, str) else layers, interval

    def before_run(self, trainer: Trainer) -> None:
        cells = {name: cell for name, cell in trainer.network.cells_and_names() if name}
        self._layers = {name: cells[name] for pattern in self.patterns for name in matching(pattern, cells)}

    def after_train_step(self, trainer: Trainer) -> None:
        if trainer.step != 1 and not trainer.every(self.interval):
            return
        outputs: dict[str, Any] = {}
        handles = [layer.register_forward_hook(_keeper(outputs, name)) for name, layer in self._layers.items()]
        try:
            trainer.model.outputs(trainer.parts[-1].batches[0])
        finally:
            for handle in handles:
                handle.remove()
        for name, values in outputs.items():
            statistics = {"mean": values.mean(), "std": values.std(), "zeros": (values == 0).mean()}
            trainer.log({f"activations/{name}/{key}": value for key, value in statistics.items()})
            if trainer.step == 1:
                layer = type(self._layers[name]).__name__
                trainer.say(f"{name} ({layer}): {values.shape}, mean {values.mean():.3g}, std {values.std():.3g}")


def _keeper(outputs: dict[str, Any], name: str) -> Any:
    def keep(layer: Any, inputs: Any, output: Any) -> None:
        first = output[0] if isinstance(output, (tuple, list)) else output
        if hasattr(first, "asnumpy"):
            outputs[name] = first.asnumpy().astype("float64")

    return keep
