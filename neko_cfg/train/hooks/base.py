"""The hook, and the order in which hooks are called."""

from __future__ import annotations

import contextlib
import copy
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from ...backend.tensors import put_back
from ...config.errors import ConfigError, suggest
from ...config.partials import as_object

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
    close                               always, even after an error; `trainer.status` says how the run ended
    on_message, on_picture              at any time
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
    def on_picture(self, trainer: Trainer, name: str, path: Any) -> None: ...
    def on_message(self, trainer: Trainer, text: str) -> None: ...
    def close(self, trainer: Trainer) -> None: ...

    def state_dict(self) -> dict[str, Any]:
        """What a checkpoint keeps: numbers, text, arrays, and lists, tuples and dicts of them."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    @classmethod
    def misnamed_methods(cls) -> Iterator[ConfigError]:
        """An error for each method that looks like an event and is none."""
        for method in dir(cls):
            if method.startswith(_PREFIXES[:2]) and method not in EVENTS and callable(getattr(cls, method)):
                fix = suggest(method.replace("iter", "step").replace("_val", "_eval"), EVENTS)
                yield ConfigError(f"{cls.__name__}.{method} would never be called.", fix=fix)


_PREFIXES = ("before_", "after_", "between_", "on_", "close")
EVENTS = [name for name in vars(Hook) if name.startswith(_PREFIXES)]


class Hooks(dict[str, Hook]):
    """Hooks by name, in the order in which they run, and the calls that the last step still owes them."""

    def __init__(
        self, trainer: Trainer, standard: dict[str, Hook], configured: dict[str, Any], passed: Iterable[Any]
    ) -> None:
        hooks = {name: _checked(name, hook) for name, hook in _by_name(standard, configured, passed).items()}
        ordered = sorted(hooks.items(), key=lambda entry: _priority(*entry))
        super().__init__((name, hook) for name, hook in ordered if not (trainer.cluster.rank and hook.main_rank_only))
        self._trainer, self._stored_names = trainer, list[str]()
        self._listeners = {event: [name for name, hook in self.items() if _has(hook, event)] for event in EVENTS}
        early = {*self._listeners["before_train_epoch"], *self._listeners["before_train_step"]}
        self._early = [self[name] for name in early if _has(self[name], "state_dict")]
        self._before_step: Callable[[], None] | None = None
        self._has_stored_switches = True
        self.pending: list[tuple[str, str]] = []  # each call as an event and a hook's name; the first may be under way

    def emit(self, event: str, *arguments: Any) -> None:
        for name in self._listeners[event]:
            getattr(self[name], event)(self._trainer, *arguments)

    def plan(self, *events: str) -> None:
        self.pending = [(event, name) for event in events for name in self._listeners[event]]

    def work_off(self) -> None:
        """Make the planned calls. After a failure the rest stay, for a checkpoint to keep."""
        while self.pending:
            event, name = self.pending[0]
            getattr(self[name], event)(self._trainer)
            del self.pending[0]

    def is_pending(self, name: str) -> bool:
        return ("between_steps", name) in self.pending

    @contextlib.contextmanager
    def as_if_done(self) -> Iterator[None]:
        """A hook of the user's that saves has had its call. The built-in ones may still have work to do in theirs."""
        pending = self.pending
        if pending and pending[0][1] not in ("evaluation", "records"):
            self.pending = pending[1:]
        try:
            yield
        finally:
            self.pending = pending

    def begin_step(self) -> None:
        """Keep a way back from the calls before a step. If that step never happens, a resume makes them again."""
        self._before_step = self._snapshot()

    def end_step(self, ends_epoch: bool) -> None:
        self._before_step = None
        self.plan("after_train_step", *["after_train_epoch"] * ends_epoch, "between_steps")

    @contextlib.contextmanager
    def as_after_last_step(self) -> Iterator[None]:
        """For a checkpoint: undo, for a while, the calls for a step that is not yet made."""
        with contextlib.ExitStack() as afterwards:
            if self._before_step:
                afterwards.callback(self._snapshot())
                self._before_step()
            yield

    def _snapshot(self) -> Callable[[], None]:
        trainer = self._trainer
        epoch, scale, states = trainer.epoch, trainer.lr_scale, [copy.deepcopy(one.state_dict()) for one in self._early]

        def go_back() -> None:
            trainer.epoch, trainer.lr_scale = epoch, scale
            for hook, state in zip(self._early, states, strict=True):
                hook.load_state_dict(state)

        return go_back

    def begin_run(self) -> None:
        for name in self._listeners["before_run"]:
            with self._as_repeat(name):
                self[name].before_run(self._trainer)

    def repeat_epoch_start(self) -> None:
        """After a resume in mid-epoch, a hook without state needs the call again; one with state has had it."""
        for name in self._listeners["before_train_epoch"]:
            if not self[name].state_dict():
                with self._as_repeat(name):
                    self[name].before_train_epoch(self._trainer)

    @contextlib.contextmanager
    def _as_repeat(self, name: str) -> Iterator[None]:
        """A user's hook has had this call before the checkpoint. What that holds must stay, whatever the call does."""
        trainer, hook = self._trainer, self[name]
        is_same = name in self._stored_names and not trainer.assembly.is_overridden(("hooks", name))
        if not is_same or type(hook).__module__.startswith("neko_cfg."):
            yield
            return
        scale, state, switches = trainer.lr_scale, copy.deepcopy(hook.state_dict()), trainer.model.switches.read()
        knobs = [knob for phase in trainer.phases.values() for knob in phase.optimization.knob_parameters]
        with put_back([*trainer.wrapper.get_parameters(), *knobs]):
            yield
        hook.load_state_dict(state)
        if self._has_stored_switches:  # else the call is what sets them again
            trainer.lr_scale = scale
            trainer.model.switches.write(switches)

    def absent(self) -> list[str]:
        """A line for the user, if the run had hooks that it has no longer."""
        names = [name for name in self._stored_names if name not in self]
        return [f"The run goes on without these hooks of its own: {', '.join(names)}."] if names else []

    def state_dict(self) -> dict[str, Any]:
        return {"names": list(self), "pending": self.pending}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._stored_names, self._has_stored_switches = state["names"], state.get("has_switches", True)
        self.pending = [(event, name) for event, name in state["pending"] if name in self]


def _by_name(standard: dict[str, Hook], configured: dict[str, Any], passed: Iterable[Any]) -> dict[str, Any]:
    """A later one replaces an earlier one of its name, and None removes it. Only `records` always stays."""
    given = standard | configured
    for name, hook in passed.items() if isinstance(passed, Mapping) else ((None, hook) for hook in passed):
        numbered = (f"{type(hook).__name__}{number or ''}" for number in itertools.count())
        given[name or next(name for name in numbered if name not in given)] = hook
    if given["records"] is not standard["records"]:
        given |= {"own_records": given["records"], "records": standard["records"]}
    return {name: hook for name, hook in given.items() if hook is not None}


def _has(hook: Hook, method: str) -> bool:
    return method in vars(hook) or getattr(type(hook), method) is not getattr(Hook, method)


def _checked(name: str, hook: Any) -> Hook:
    hook = as_object(hook)
    if not isinstance(hook, Hook):
        raise ConfigError(f"{name} is {hook!r}, not a hook.", fix="subclass neko_cfg.train.Hook, and call the class.")
    for problem in hook.misnamed_methods():
        raise problem
    return hook


def _priority(name: str, hook: Hook) -> int:
    if not isinstance(hook.priority, str):
        return hook.priority
    if hook.priority.upper() not in PRIORITIES:
        raise ConfigError(f"{name} has the unknown priority {hook.priority!r}.", fix=suggest(hook.priority, PRIORITIES))
    return PRIORITIES[hook.priority.upper()]
