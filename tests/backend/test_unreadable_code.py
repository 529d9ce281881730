"""MindSpore's compiler leaves to Python what it cannot read, which cuts the gradient. No step may run so."""

import collections
import dataclasses
import functools
import operator

import mindspore
import numpy as np
import pytest
from mindspore import nn, ops

from neko_cfg.backend.compiled import Compiled

Pair = collections.namedtuple("Pair", "first second")
Row = list[float]


@dataclasses.dataclass
class Output:
    value: object


def power(factor, x, exponent=1):
    return factor * x**exponent


SQUARE = functools.partial(power, 1.0, exponent=2)


def partial_in_an_attribute(self, x):
    return self.square(x)


def partial_in_a_module(self, x):
    return SQUARE(x)


def dict_of_keywords(self, x):
    return dict(square=x * x)["square"]


def dict_that_is_also_a_class(self, x):
    outputs = dict(square=x * x)
    return outputs["square"] if isinstance(outputs, dict) else x


def partial_in_a_list(self, x):
    return self.squares[0](x)


def partial_with_a_keyword_again(self, x):
    return self.square(x, exponent=1) * x


def dataclass(self, x):
    return Output(x * x).value


def named_tuple(self, x):
    return Pair(x * x, x).first


def reduced(self, x):
    return functools.reduce(ops.mul, [x, x])


def method_caller(self, x):
    return self.call(x)


def type_alias(self, x):
    return x * x * len(Row([1.0]))


class Squaring(nn.Cell):
    def __init__(self, way):
        super().__init__()
        self.way, self.square, self.squares, self.call = way, SQUARE, [SQUARE], operator.methodcaller("square")

    def construct(self, x):
        return self.way(self, x) + x


def slopes(way):
    slope, reasons = mindspore.grad(Squaring(way)), []

    def step(batches):
        return slope(batches[0]["x"])

    found = Compiled(step, on_eager=reasons.append)([{"x": np.array([1, 3], np.float32)}])
    assert found.tolist() == pytest.approx([3, 7])
    return reasons


@pytest.mark.parametrize("way", [partial_in_an_attribute, partial_in_a_module, dict_of_keywords])
def test_the_commonest_forms_compile_with_the_right_gradient(way):
    assert slopes(way) == []
    assert "dict" not in globals()


@pytest.mark.parametrize("way", [dataclass, named_tuple, reduced, method_caller, partial_in_a_list])
def test_others_run_eagerly_and_the_reason_names_their_line(way):
    (reason,) = slopes(way)
    assert f"{__file__}:{way.__code__.co_firstlineno + 1}: it hands a tensor to Python code" in reason


@pytest.mark.parametrize("way", [dict_that_is_also_a_class, partial_with_a_keyword_again, type_alias])
def test_a_stand_in_changes_no_meaning(way):
    assert len(slopes(way)) <= 1
