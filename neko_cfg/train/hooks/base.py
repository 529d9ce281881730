"""The hook, and the order in which hooks are called."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from ...config.errors import ConfigError, suggest

if TYPE_CHECKING:
    from ..trainer import Trainer

PRIORITIES = dict(
    HIGHEST=0, VERY_HIGH=10, HIGH=30, ABOVE_NORMAL=40, NORMAL=50, BELOW_NORMAL=60, LOW=70, VERY_LOW=90, LOWEST=100
)


class Hook:
    """Override what you need. A lower priority runs first, and equal ones run in the order written.

    after_load                          on a resume
    before_run
    for each step:
        before_train_epoch              if the step begins one
        before_train_step, after_train_step
        after_train_epoch               if the step ends one
        between_steps                   here the built-in hooks evaluate, log and save:
            before_eval_epoch, (before_eval_step, after_eval_step)..., after_eval_epoch
            on_log
            before_save, after_save
    after_run                           also after an interruption
    close                               always, even after an error
    """

    priority: int | str = "NORMAL"
    main_rank_only = False

    def before_run(self, trainer: Trainer) -> None: ...
    def after_run(self, trainer: Trainer) -> None: ...
    def before_train_epoch(self, trainer: Trainer) -> None: ...
    def after_train_epoch(self, trainer: Trainer) -> None: ...
    def before_train_step(self, trainer: Trainer) -> None: ...
    def after_train_step(self, trainer: Trainer) -> None: ...
    def between_steps(self, trainer: Trainer) -> None: ...
    def before_eval_epoch(self, trainer: Trainer) -> None: ...
    def after_eval_epoch(self, trainer: Trainer, scores: dict[str, Any]) -> None: ...
    def before_eval_step(self, trainer: Trainer) -> None: ...
    def after_eval_step(self, trainer: Trainer, values: list[Any]) -> None: ...
    def before_save(self, trainer: Trainer) -> None: ...
    def after_save(self, trainer: Trainer, path: Any) -> None: ...
    def after_load(self, trainer: Trainer) -> None: ...
    def on_log(self, trainer: Trainer, record: dict[str, Any]) -> None: ...
    def on_message(self, trainer: Trainer, text: str) -> None: ...
    def close(self, trainer: Trainer) -> None: ...

    def state_dict(self) -> dict[str, Any]:
        """What a checkpoint keeps: numbers, text, arrays, and lists, tuples and dicts of them."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)


_PHASES = ("before_", "after_", "between_", "on_", "close")
EVENTS = [name for name in vars(Hook) if name.startswith(_PHASES)]


class Hooks(dict[str, Hook]):
    """Hooks by name, in the order in which they run."""

    def __init__(self, given: dict[str, Any], is_main_rank: bool) -> None:
        hooks = {name: _checked(name, hook) for name, hook in given.items() if hook is not None}
        ordered = sorted(hooks.items(), key=lambda entry: _priority(*entry))
        super().__init__((name, hook) for name, hook in ordered if is_main_rank or not hook.main_rank_only)
        self.listeners: dict[str, list[Callable[..., None]]] = {
            event: [
                getattr(hook, event) for hook in self.values() if getattr(type(hook), event) is not getattr(Hook, event)
            ]
            for event in EVENTS
        }


def _checked(name: str, hook: Any) -> Hook:
    hook = hook() if isinstance(hook, functools.partial) else hook
    if not isinstance(hook, Hook):
        raise ConfigError(f"{name} is {hook!r}, not a hook.", fix="subclass neko_cfg.train.Hook, and call the class.")
    for problem in misnamed_methods(type(hook)):
        raise problem
    return hook


def misnamed_methods(kind: type[Hook]) -> Iterator[ConfigError]:
    for method in dir(kind):
        if method.startswith(_PHASES[:2]) and method not in EVENTS and callable(getattr(kind, method)):
            fix = suggest(method.replace("iter", "step").replace("_val", "_eval"), EVENTS)
            yield ConfigError(f"{kind.__name__}.{method} would never be called.", fix=fix)


def _priority(name: str, hook: Hook) -> int:
    if not isinstance(hook.priority, str):
        return hook.priority
    if hook.priority.upper() not in PRIORITIES:
        raise ConfigError(f"{name} has the unknown priority {hook.priority!r}.", fix=suggest(hook.priority, PRIORITIES))
    return PRIORITIES[hook.priority.upper()]
