"""Running a function of batches compiled whole, with the very result that running it eagerly would give.

Compiling freezes every Python value that the function reads. So those are watched: a number that changes becomes an
input, any other change compiles again, and a function for which neither would do runs eagerly.
"""

from __future__ import annotations

import contextlib
import functools
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import mindspore
import numpy as np

from ..config.errors import ConfigError
from ..data.context import seeded_globals
from .graphs import Graphs
from .in_place import AUGMENTED, Copies
from .python_state import PythonState, Watched, calls_libraries, is_number, users_names
from .quick.functions import FUNCTIONS
from .quick.suitability import is_on_cpu
from .rehearsal import Rehearsal, eagerly, prepare_eager_gradients, profiled, rehearse
from .stand_ins import keyword_dicts, spelt_out, standing_in
from .tensors import Storage, assign, variable

Batches = Sequence[dict[str, Any]]

_CALLS_FOR_A_COMPILATION = 40  # about as many eager calls take as long as compiling does
_KEPT_VERSIONS = 4


class Compiled:
    """Calls `function(batches)` with dicts of NumPy arrays turned into dicts of tensors.

    `forward` is the part of it that runs the user's code, and is tried eagerly before compiling. Give it if the
    function takes gradients. If it `is_quick`, compiling swaps in the quicker forms of MindSpore's functions.
    `agrees(arrays, result)` says whether the function's first compiled result fits the arrays that `forward` gave.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        compile: bool = True,
        on_eager: Callable[[str], None] = lambda reason: None,
        forward: Callable[..., Any] | None = None,
        is_quick: bool = False,
        agrees: Callable[[Any, Any], bool] | None = None,
    ) -> None:
        self.is_compiled = compile
        self._agrees, self._rehearsed = agrees, list[Any]()  # what `forward` gave for the batch that is being compiled
        self._stand_ins = AUGMENTED | (FUNCTIONS if is_quick else {}) if is_on_cpu() else {}
        self._calls_dict = False
        self._copies: Copies | None = None  # known from a rehearsal
        self._function, self._forward, self._on_eager = function, forward or function, on_eager
        self._versions: list[_Version] = []  # the one in use comes last
        self._inputs: set[str] = set()  # labels of the Python numbers that have been seen to change
        self._not_inputs: set[str] = set()
        self._compiled_at: list[int] = []
        self._shapes = _Shapes()
        self._storage: Storage | None = None

    def __call__(self, batches: Batches, seed: int = 0) -> Any:
        if self._storage:
            self._storage.reclaim()
        keys = _keys_of(batches)
        form = (keys, *((array.shape, array.dtype.char) for batch in batches for array in batch.values()))
        if not (self.is_compiled and self._shapes.is_worth_compiling(form)):
            return self._eagerly(batches, seed)
        tensors = _tensors_of(batches)
        is_current = self._versions and self._versions[-1].state.is_current()
        reason = None if is_current else self._follow_changes(batches)
        version = self._versions[-1]
        if reason is None and form in version.forms:
            return version.run(keys, form, tensors)
        if reason is None:
            before = [(one, one.asnumpy().copy()) for one in version.state.parameters] if self._rehearsed else []
            try:
                with seeded_globals(seed), self._readable(version.state), version.inputs_in_place() as frozen:
                    result = version.run(keys, form, tensors)
            except Exception as error:
                if version.state.ignored:  # the code wants a Python number there
                    self._give_up_inputs(set(self._inputs))
                    return self(batches, seed)
                if "script 'dict(" in str(error) and not self._calls_dict:
                    self._calls_dict = True
                    return self(batches, seed)
                reason = _why_not_compiled(error, version.state)
            else:
                rehearsed, self._rehearsed = self._rehearsed, []
                if not (rehearsed and self._agrees) or self._agrees(rehearsed, result):
                    version.forms.add(form)
                    self._storage = Storage(version.state.parameters)
                    if frozen:
                        self._give_up_inputs(frozen)
                    return result
                for parameter, value in before:
                    assign(parameter, value)
                reason = "compiled, the step gives another loss than it does eagerly"
        result = self._eagerly(batches, seed)
        self.is_compiled = False
        self._on_eager(reason)  # said only now: had the eager run failed too, its error would be the real one
        return result

    @contextlib.contextmanager
    def _readable(self, state: PythonState) -> Iterator[None]:
        stand_ins = self._stand_ins | {partial: spelt_out(partial) for partial in state.partials}
        with standing_in(stand_ins), keyword_dicts(state.users_functions if self._calls_dict else ()):
            yield

    def _give_up_inputs(self, labels: set[str]) -> None:
        self._not_inputs |= labels
        self._inputs -= labels
        self._versions = [version for version in self._versions if not version.state.ignored]

    def rehearse(self, batches: Batches, state: PythonState | None = None) -> Rehearsal:
        """Run `forward` eagerly, leaving no trace."""
        forward = functools.partial(self._forward, _as_batches(batches))
        seen = rehearse(forward, state or PythonState(self._function))
        self._copies = Copies(seen.moved, of_all=bool(seen.writes.places))
        return seen

    def _eagerly(self, batches: Batches, seed: int) -> Any:
        with self._around_backward_pass(batches), eagerly(seed):
            return self._function(_as_batches(batches))

    def _around_backward_pass(self, batches: Batches) -> Any:
        if self._forward is self._function:  # there is none
            return contextlib.nullcontext()
        if self._copies is None and (state := PythonState(self._function)).users_functions:
            self.rehearse(batches, state)
        self._copies = self._copies or Copies()
        prepare_eager_gradients()
        return self._copies.kept()

    def _follow_changes(self, batches: Batches) -> str | None:
        """Put last a version for the Python values as they now are, or give the reason why there can be none."""
        state = PythonState(self._function, self._inputs)
        for version in reversed(self._versions):
            if not state.differences(version.state):
                self._versions.remove(version)
                self._versions.append(version)
                version.state = state
                return None
        changes = state.differences(self._versions[-1].state) if self._versions else []
        if numbers := {one.label for one in changes if _can_be_input(one)} - self._not_inputs:
            self._inputs |= numbers
            state = PythonState(self._function, self._inputs)
        self._versions = [*self._versions[1 - _KEPT_VERSIONS :], _Version(self._function, state)]
        self._compiled_at.append(self._shapes.calls)
        recent = self._compiled_at[-_KEPT_VERSIONS - 1 :]
        if (
            changes
            and len(recent) > _KEPT_VERSIONS
            and recent[-1] - recent[0] < _KEPT_VERSIONS * _CALLS_FOR_A_COMPILATION
        ):
            return f"{changes[0].label} keeps changing, and each change would compile the step again"
        if state.hooked_layers:
            return f"a {state.hooked_layers[0]} has a hook of MindSpore's kind, which compiling can drop"
        return self._side_effect(batches, state) if state.users_functions else None

    def _side_effect(self, batches: Batches, state: PythonState) -> str | None:
        """What the function does in Python that a compiled one would do once, or never."""
        if state.iterators:
            return f"the step reads the iterator {state.iterators[0]}, which compiling would freeze"
        first = self.rehearse(batches, state)
        self._shapes.chooses_all = first.takes_gradients  # eagerly, a gradient of that gradient may be refused
        self._rehearsed = first.arrays if self._agrees and not first.random_operators else []
        if first.draws_globally:
            return "the step draws Python or NumPy random numbers, which compiling would freeze"
        if first.changed:
            return f"the step changes {first.changed[0]}, which a compiled one would not"
        if first.writes.lost:
            return f"{first.writes.lost[0]}, which compiling can lose"
        if first.writes.assignments and self._overwrites_what_it_needs(batches, state):
            return f"{first.writes.assignments[0]} overwrites what a gradient still needs"
        if not first.random_operators and any(map(calls_libraries, state.users_functions)):
            pairs = zip(first.arrays, self.rehearse(batches, state).arrays, strict=True)
            if not all(np.allclose(*pair, rtol=1e-4, atol=1e-6, equal_nan=True) for pair in pairs):
                return "the step reads something that changes by itself, such as a clock"
        return None

    def _overwrites_what_it_needs(self, batches: Batches, state: PythonState) -> bool:
        """A compiled backward pass would read the new values, and can be given no copies."""
        if self._forward is not self._function and len(self._compiled_at) == 1:  # later, ranks may be out of step
            rehearse(functools.partial(self._eagerly, batches, 0), state)
        return bool(self._copies and self._copies.were_needed)

    def state_dict(self) -> dict[str, Any]:
        """Compiled and eager results may differ in their last bit, so a resumed run must choose as this one would."""
        return dict(inputs=sorted(self._inputs), not_inputs=sorted(self._not_inputs), shapes=self._shapes.state_dict())

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._inputs, self._not_inputs = set(state["inputs"]), set(state.get("not_inputs", ()))
        self._shapes.load_state_dict(state["shapes"])


def _why_not_compiled(error: Exception, state: PythonState) -> str:
    """The compiler's first line, and the last place in the user's files that it names."""
    cause = next((line for line in str(error).splitlines() if line.strip("- ")), type(error).__name__)
    if cause.startswith("When handling script"):
        cause = "it hands a tensor to Python code that the compiler cannot read"
    files = {function.__code__.co_filename for function in state.users_functions}
    places = [f" at {file}:{line}" for file, line in re.findall(r"In file (.+?):(\d+)", str(error)) if file in files]
    return f"the step cannot be compiled{''.join(places[-1:])}: {cause[:300].rstrip('.')}"


def _can_be_input(watched: Watched) -> bool:
    """A whole number may be a size or a count, which a tensor cannot stand for."""
    return watched.place is not None and is_number(watched.read()) and not isinstance(watched.read(), int)


class _Version:
    """The function as compiled for one set of Python values."""

    def __init__(self, function: Callable[..., Any], state: PythonState) -> None:
        self.state, self.forms = state, set[Any]()
        self._function, self._by_keys = function, dict[Any, Graphs]()
        self._inputs = [(one, variable(f"python_input_{index}", 0)) for index, one in enumerate(state.ignored)]

    def run(self, keys: Any, form: Any, tensors: list[Any]) -> Any:
        for watched, parameter in self._inputs:
            if (value := watched.read()) is not parameter:
                assign(parameter, value)
        if keys not in self._by_keys:
            self._by_keys[keys] = Graphs(_on_flat_tensors(self._function, keys))
        return self._by_keys[keys].run(form, tensors)

    @contextlib.contextmanager
    def inputs_in_place(self) -> Iterator[set[str]]:
        """While compiling, the code finds a parameter where each changing number was.

        The compiler has Python run some code, such as a property, and freezes the result. The set gets the labels of
        the numbers that such code may have read.
        """
        frozen, names = set[str](), set[str]()
        with contextlib.ExitStack() as undo:
            for watched, parameter in self._inputs:
                table, name = watched.place  # type: ignore[misc]
                assign(parameter, watched.read())
                undo.callback(watched.remember())
                table[name] = parameter
            if self._inputs:
                undo.enter_context(profiled(lambda frame, *_: names.update(users_names(frame))))
            yield frozen
        frozen.update(watched.label for watched, _ in self._inputs if watched.place and watched.place[1] in names)


class _Shapes:
    """Which shapes of batch are compiled: the first two, the frequent ones, and as many that repeat as were earned."""

    def __init__(self) -> None:
        self.calls = self._compiled_calls = 0
        self.chooses_all = False
        self._chosen: set[Any] = set()
        self._others = Counter[Any]()

    def is_worth_compiling(self, form: Any) -> bool:
        self.calls += 1
        if form not in self._chosen:
            if len(self._others) < 100 or form in self._others:
                self._others[form] += 1
            is_frequent = self._others[form] >= max(3, self.calls / 10)
            is_earned = self._compiled_calls >= _CALLS_FOR_A_COMPILATION * (len(self._chosen) - 1)
            if not (self.chooses_all or len(self._chosen) < 2 or is_frequent or (is_earned and self._others[form] > 1)):
                return False
            self._chosen.add(form)
        self._compiled_calls += 1
        return True

    def state_dict(self) -> dict[str, Any]:
        shapes = dict(chosen=sorted(self._chosen), others=dict(self._others), chooses_all=self.chooses_all)
        return dict(calls=(self.calls, self._compiled_calls), **shapes)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.calls, self._compiled_calls = state["calls"]
        self.chooses_all = state.get("chooses_all", False)
        self._chosen, self._others = set(state["chosen"]), Counter(state["others"])


class _Batch(dict[str, Any]):
    def __missing__(self, key: str) -> Any:
        fix = f"its arrays are {', '.join(self)}. Name the right one in the wrapper's key_map_in or the loss's key_map."
        raise ConfigError(f"the batch has no array {key!r}.", fix=fix)


def _tensors_of(batches: Batches) -> list[Any]:
    """A dict as input would be compiled anew on each call."""
    arrays = [array for batch in batches for array in batch.values()]
    return [mindspore.Tensor.from_numpy(array if array.flags.writeable else array.copy()) for array in arrays]


def _keys_of(batches: Batches) -> Any:
    return tuple(map(tuple, batches))


def _as_batches(batches: Batches) -> tuple[_Batch, ...]:
    return tuple(map(_Batch, regrouped(_keys_of(batches), _tensors_of(batches))))


def _on_flat_tensors(function: Callable[..., Any], keys: Any) -> Callable[..., Any]:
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
