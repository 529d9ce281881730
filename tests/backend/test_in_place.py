"""Writing into tensors, and hooks on layers, mean the same compiled and eagerly, or are refused."""

import mindspore
import numpy as np
import pytest
from mindspore import nn, ops

from neko_cfg import ConfigError
from neko_cfg.backend.compiled import Compiled


def called(function, compile=True):
    def step(batches):
        return function(batches[0]["x"])

    reasons = []
    result = Compiled(step, compile, reasons.append, forward=lambda batches: step(batches))(
        [{"x": np.array([[2, 4]], np.float32)}]
    )
    return result.ravel().tolist(), reasons


def augmented(x):
    kept = y = x * 1
    y += 1
    y *= 3
    y -= x
    y /= 2
    parts = [y]
    parts += [kept]
    return ops.concat(parts)


def test_an_augmented_assignment_leaves_other_names_for_the_tensor_alone():
    assert called(augmented) == called(augmented, compile=False) == ([3.5, 5.5, 2, 4], [])


def test_and_so_a_weight_too():
    weight = mindspore.Parameter(ops.ones((1, 2)), "weight")

    def shifted(x):
        y = weight
        y += x
        return y

    assert called(shifted) == ([3, 5], [])
    assert weight.tolist() == [[1, 1]]


def clear_first(x):
    x[:, 0] = 0


def cleared(x):
    y = x * 1
    clear_first(y)
    return y


def test_assigning_to_items_runs_eagerly_and_the_reason_names_the_line():
    values, (reason,) = called(cleared)
    assert values == [0, 4]
    assert reason.startswith(f"{__file__}:{clear_first.__code__.co_firstlineno + 1} assigns to items")


def added_in_place(x):
    x.add_(1)
    return x


def written_through_a_slice(x):
    x[0][1] = 0
    return x


@pytest.mark.parametrize("compile", [True, False])
@pytest.mark.parametrize(("function", "words"), [(added_in_place, "Tensor.add_"), (written_through_a_slice, "slice")])
def test_what_mindspore_gets_wrong_either_way_is_refused(function, words, compile):
    with pytest.raises(ConfigError, match=f"test_in_place.py:{function.__code__.co_firstlineno + 1} .*{words}"):
        called(function, compile)


def test_a_hook_on_a_layer_in_a_sequence_is_not_dropped():
    network = nn.SequentialCell(nn.ReLU())
    network[0].register_forward_hook(lambda layer, inputs, output: output * 10)
    values, (reason,) = called(network)
    assert (values, "ReLU has a hook" in reason) == ([20, 40], True)


def collect(x, found):
    found.append(x * 2)


def collected(x):
    found = [x]
    collect(x, found)
    return found[-1]


class Doubling(nn.ReLU):
    def __call__(self, x):
        return super().__call__(x) * 2


@pytest.mark.parametrize(("function", "words"), [(collected, "its caller's found"), (Doubling(), "__call__")])
def test_what_else_compiling_would_lose_runs_eagerly(function, words):
    values, (reason,) = called(function)
    assert (values, words in reason) == ([4, 8], True)


def slopes(function, compile):
    def forward(batches):
        return function(batches[0]["x"])

    def step(batches):
        return mindspore.grad(function)(batches[0]["x"])

    return Compiled(step, compile, forward=forward)([{"x": np.array([[1, 2]], np.float32)}]).ravel().tolist()


@pytest.mark.parametrize("compile", [True, False])
def test_a_gradient_is_of_the_values_that_were_used_though_they_were_overwritten_since(compile):
    queue = mindspore.Parameter(ops.ones((2, 2)), "queue", requires_grad=False)

    def with_a_queue(x):
        scores = ops.matmul(x, queue) * queue[0]
        ops.assign(queue, queue * 10)
        return scores.sum()

    def with_an_item_set(x):
        powers = ops.exp(x)
        total = (powers * powers).sum()
        powers[:, 0] = 0.5
        return total + powers.sum()

    assert slopes(with_a_queue, compile) == [2, 2]
    assert queue.tolist() == [[10, 10], [10, 10]]
    assert slopes(with_an_item_set, compile) == pytest.approx([2 * np.e**2, 2 * np.e**4 + np.e**2], rel=1e-4)


def test_a_buffer_that_no_gradient_needs_may_be_assigned_in_a_compiled_step():
    centre, reasons = mindspore.Parameter(ops.zeros(2), "centre", requires_grad=False), []

    def centred(x):
        ops.assign(centre, ops.stop_gradient(x[0]) + centre)
        return (x - centre).sum()

    def step(batches):
        return mindspore.grad(centred)(batches[0]["x"])

    Compiled(step, True, reasons.append, lambda batches: centred(batches[0]["x"]))([{"x": np.ones((1, 2), "f")}])
    assert (centre.tolist(), reasons) == ([1, 1], [])
