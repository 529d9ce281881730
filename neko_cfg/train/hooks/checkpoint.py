"""When to save."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .base import Hook

if TYPE_CHECKING:
    from ..trainer import Trainer


class CheckpointHook(Hook):
    """Saves every `train.save_step` steps or else after each epoch; also at the best step, and before any end."""

    priority = 1000  # after every other hook, so that it saves what they did at this step
    main_rank_only = True

    def between_steps(self, trainer: Trainer) -> None:
        interval = trainer.settings.save_step
        is_due = trainer.every(interval) if interval else trainer.ends_epoch
        if is_due or trainer.best_step == trainer.step or trainer.is_finished or trainer.status == "interrupted":
            trainer.save()
