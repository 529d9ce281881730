"""Whatever Python state a function reads, compiling it changes no result."""

import collections
import cProfile
import dataclasses
import itertools
import random
import time

import mindspore
import numpy as np
import pytest
from mindspore import nn

from neko_cfg.backend import compiled
from neko_cfg.backend.compiled import Compiled
from neko_cfg.backend.rehearsal import prepare_eager_gradients

GLOBAL_GAIN = 1.0


@dataclasses.dataclass(slots=True)
class Options:
    gain: float = 1.0


class Reader(nn.Cell):
    of_class = 1.0

    def __init__(self, read):
        super().__init__()
        self.read, self.gain, self.power, self.name = read, 1.0, 1, "a"
        self.items, self.table, self.options = [1.0], {"gain": 1.0}, Options()
        self.array, self.tensor = np.ones(2, np.float32), mindspore.Tensor(np.ones(2, np.float32))
        self.generator, self.python_generator, self.counter = (
            np.random.default_rng(0),
            random.Random(0),
            itertools.count(),
        )
        self.inner = nn.LeakyReLU(0.5)

    @property
    def doubled(self):
        return self.gain * 2

    def construct(self, batches):
        return self.read(self, batches[0]["x"])


def by_attribute(self, x):
    return x * self.gain


def by_branch(self, x):
    return x * 2 if self.gain > 1.5 else x


def by_property(self, x):
    return x * self.doubled


def by_whole_number(self, x):
    return x.tile((self.power,))


def by_text(self, x):
    return x * 2 if self.name == "b" else x


def by_list(self, x):
    return x * sum(self.items)


def by_dict(self, x):
    return x * self.table["gain"]


def by_slots(self, x):
    return x * self.options.gain


def by_array(self, x):
    return x * mindspore.Tensor(self.array)


def by_tensor(self, x):
    return x * self.tensor


def by_class(self, x):
    return x * self.of_class


def by_global(self, x):
    return x * GLOBAL_GAIN


def by_mode(self, x):
    return x * 2 if self.training else x


def by_stock_layer(self, x):
    return self.inner(-x)


def set_global(cell, value):
    global GLOBAL_GAIN
    GLOBAL_GAIN = value


CHANGES = {
    by_attribute: lambda cell, value: setattr(cell, "gain", value),
    by_branch: lambda cell, value: setattr(cell, "gain", value),
    by_property: lambda cell, value: setattr(cell, "gain", value),
    by_whole_number: lambda cell, value: setattr(cell, "power", int(value)),
    by_text: lambda cell, value: setattr(cell, "name", "ab"[int(value) % 2]),
    by_list: lambda cell, value: cell.items.append(value),
    by_dict: lambda cell, value: cell.table.update(gain=value),
    by_slots: lambda cell, value: setattr(cell.options, "gain", value),
    by_array: lambda cell, value: cell.array.fill(value),
    by_tensor: lambda cell, value: cell.tensor.copy_(cell.tensor * 0 + value),
    by_class: lambda cell, value: setattr(Reader, "of_class", value),
    by_global: set_global,
    by_mode: lambda cell, value: cell.set_train(value == 2),
    by_stock_layer: lambda cell, value: setattr(cell.inner, "alpha", value / 10),
}
BATCHES = [{"x": np.array([1, 2], np.float32)}]


@pytest.fixture
def compilations(monkeypatch):
    counted, jit = [], mindspore.jit
    monkeypatch.setattr(
        compiled.mindspore, "jit", lambda function, **options: counted.append(function) or jit(function, **options)
    )
    return counted


def results(read, compile, change=lambda cell, value: None, values=(1.0, 2.0, 3.0)):
    cell, reasons = Reader(read), []
    function, outputs = Compiled(cell.construct, compile, reasons.append), []
    for seed, value in enumerate(values):
        change(cell, value)
        outputs += function(BATCHES, seed).asnumpy().tolist()
    return outputs, reasons


@pytest.mark.parametrize("read", CHANGES)
def test_a_change_between_calls_is_followed_while_staying_compiled(read):
    outputs, reasons = results(read, True, CHANGES[read])
    assert outputs == pytest.approx(results(read, False, CHANGES[read])[0])
    assert (reasons, outputs[:2] != outputs[2:4] or len(outputs) > 6) == ([], True)


def test_a_number_that_changes_every_call_is_compiled_twice_in_all(compilations):
    outputs, reasons = results(by_attribute, True, CHANGES[by_attribute], np.linspace(0, 1, 30).tolist())
    assert (len(compilations), reasons, outputs[-2:]) == (2, [], [1, 2])


def test_values_that_take_turns_are_each_compiled_once(compilations):
    assert results(by_text, True, CHANGES[by_text], range(20))[1] == []
    assert len(compilations) == 2


def test_any_other_value_that_keeps_changing_ends_the_compiling(compilations):
    outputs, (reason,) = results(by_list, True, CHANGES[by_list], [1.0] * 20)
    assert (len(compilations), "Reader.items keeps changing" in reason, outputs[-2]) == (4, True, 21)


def test_an_attribute_that_nothing_reads_compiles_nothing(compilations):
    results(by_attribute, True, lambda cell, value: setattr(cell, "note", value))
    assert len(compilations) == 1


def counts(self, x):
    self.power += 1
    return x * self.power


def appends(self, x):
    self.items.append(1.0)
    return x * len(self.items)


def draws_from_numpy(self, x):
    return x * self.generator.random()


def draws_from_python(self, x):
    return x * self.python_generator.random()


def draws_globally(self, x):
    return x * random.random()


def iterates(self, x):
    return x * next(self.counter)


def updates_tensor(self, x):
    self.tensor.copy_(self.tensor + 1)
    return x * self.tensor


@pytest.mark.parametrize(
    "read, word",
    [
        (counts, "Reader.power"),
        (appends, "Reader.items"),
        (draws_from_numpy, "Reader.generator"),
        (draws_from_python, "Reader.python_generator"),
        (draws_globally, "random numbers"),
        (iterates, "Reader.counter"),
        (updates_tensor, "Reader.tensor"),
    ],
)
def test_a_side_effect_runs_eagerly_and_the_rehearsal_leaves_no_trace(read, word):
    outputs, (reason,) = results(read, True)
    assert (outputs, word in reason) == (results(read, False)[0], True)


def reads_the_clock(self, x):
    return x * (time.perf_counter_ns() % 1009)


def test_a_clock_is_not_frozen():
    outputs, (reason,) = results(reads_the_clock, True)
    assert (len(set(outputs[::2])) > 1, "by itself" in reason) == (True, True)


def test_shapes_that_never_repeat_are_not_compiled_but_frequent_ones_are():
    shapes = compiled._Shapes()
    assert sum(map(shapes.is_worth_compiling, range(100))) == 2
    shapes = compiled._Shapes()
    chosen = collections.Counter(form for form in [1, 2, 3, 4, 5] * 20 if shapes.is_worth_compiling(form))
    assert min(chosen[form] for form in range(1, 6)) >= 18
    shapes = compiled._Shapes()
    assert [shapes.is_worth_compiling(form) for form in [1, 2] * 50 + [3, 3]][-2:] == [False, True]


def test_a_function_that_takes_a_gradient_compiles_its_rare_shapes_too():
    slope = mindspore.grad(mindspore.ops.sin)

    def penalty(batches):
        return slope(batches[0]["x"]).sum()

    first, resumed = Compiled(penalty), Compiled(penalty)
    for length in (1, 2, 3):
        first([{"x": np.zeros(length, np.float32)}])
    resumed.load_state_dict(first.state_dict())
    assert resumed([{"x": np.zeros(4, np.float32)}]) == 4
    assert len(resumed.state_dict()["shapes"]["chosen"]) == 4


def test_it_works_under_cprofile_which_goes_on_recording():
    with cProfile.Profile() as profile:
        result = Compiled(Reader(by_attribute))([{"x": np.ones(2, np.float32)}])
        time.monotonic_ns()
    assert result.tolist() == [1, 1]
    assert any("monotonic_ns" in str(entry.code) for entry in profile.getstats())


@pytest.mark.parametrize("softmax", [mindspore.ops.softmax, nn.Softmax(2)], ids=["function", "layer"])
def test_a_softmax_over_one_value_does_not_spoil_later_eager_gradients(softmax):
    def forward(batches):
        return softmax(batches[0]["x"])[..., 0].sum()

    def step(batches):
        return mindspore.grad(lambda x: forward([{"x": x}]))(batches[0]["x"])

    prepare_eager_gradients.cache_clear()
    slopes = Compiled(step, compile=False, forward=forward)
    assert slopes([{"x": np.zeros((1, 1, 1), np.float32)}]).ravel().tolist() == [0]
    assert slopes([{"x": np.zeros((1, 1, 2), np.float32)}]).ravel().tolist() == [0.25, -0.25]
