import copy

import mindspore
import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from mindspore import Tensor, nn, ops

from neko_cfg.backend import losses
from neko_cfg.backend.compiled import Compiled
from neko_cfg.backend.quick import convolutions, forms, functions, norms, softmax, suitability
from neko_cfg.backend.quick import layers as quick_layers
from neko_cfg.backend.quick.functions import FUNCTIONS
from neko_cfg.backend.quick.layers import SWAPS, QuickLayers
from neko_cfg.backend.rehearsal import eagerly, prepare_eager_gradients
from neko_cfg.backend.stand_ins import standing_in

sides, flags = st.integers(1, 7), st.booleans()


def examples(count):
    return settings(max_examples=count, phases=[Phase.generate])  # shrinking would compile for minutes


@pytest.fixture(autouse=True)
def small_inputs_are_swapped_too(monkeypatch):
    monkeypatch.setattr(suitability, "FEWEST_ELEMENTS", 1)
    monkeypatch.setattr(functions, "_FEWEST_CLASSES", 1)
    monkeypatch.setattr(convolutions, "_PIXELS_IN_A_STRIP", range(2, 20))
    monkeypatch.setattr(quick_layers, "_FEWEST_ROWS", 1)


@pytest.fixture
def eager_code_is_swapped_too(monkeypatch):
    """So that many examples need no compiling."""
    monkeypatch.setattr(suitability, "_is_being_compiled", lambda: True)


class Attending(nn.Cell):
    def __init__(self, layer, keys, padding, mask, averages):
        super().__init__()
        self.layer, self.keys, self.padding, self.mask, self.averages = layer, keys, padding, mask, averages

    def construct(self, x):
        memory = ops.gather(ops.sin(x), self.keys, 1 if self.layer.batch_first else 0)
        output, weights = self.layer(
            x, memory, memory * 2, self.padding, attn_mask=self.mask, average_attn_weights=self.averages
        )
        return ops.concat((output.reshape(-1), weights.reshape(-1)))


# Each case is a layer and the shape of its input.


def convolution(draw):
    kernel, mode = (draw(st.integers(2, 5)), draw(st.integers(1, 4))), draw(st.sampled_from(["pad", "same", "valid"]))
    padding = tuple(draw(st.integers(0, 3)) for _ in range(4)) if mode == "pad" else 0
    layer = nn.Conv2d(draw(sides), draw(st.integers(1, 6)), kernel, 1, mode, padding, has_bias=draw(flags))
    return layer, [draw(sides), layer.in_channels, *(side + draw(sides) - 1 for side in kernel)]


def soft_max(draw):
    shape = draw(st.lists(sides, min_size=1, max_size=4))
    return nn.Softmax(draw(st.sampled_from([-1, len(shape) - 1]))), shape


def dense(draw):
    shape = draw(st.lists(sides, min_size=2, max_size=3))
    return nn.Dense(shape[-1], draw(sides), activation=draw(st.sampled_from([None, "relu"]))), shape


def gelu(draw):
    return nn.GELU(), draw(st.lists(sides, min_size=1, max_size=4))


def leaky_relu(draw):
    return nn.LeakyReLU(draw(st.sampled_from([0.2, 0.01, 0, -0.5, 3.0]))), draw(st.lists(sides, min_size=1, max_size=4))


def layer_norm(draw):
    outer, inner = draw(st.lists(sides, min_size=1, max_size=2)), [*draw(st.lists(sides, max_size=1)), draw(sides) + 8]
    epsilon = draw(st.sampled_from([1e-7, 0.1]))
    first = len(outer) if len(inner) > 1 else -1
    return nn.LayerNorm(inner, first, first, epsilon=epsilon), outer + inner


def group_norm(draw):
    groups, size, rest = draw(sides), draw(sides), [*draw(st.lists(sides, max_size=2)), draw(sides) + 8]
    layer = nn.GroupNorm(groups, groups * size, draw(st.sampled_from([1e-5, 0.1])), affine=draw(flags))
    return layer, [draw(sides), groups * size, *rest]


def max_pool(draw):
    window = draw(st.integers(1, 3)), draw(st.integers(1, 3))
    return nn.MaxPool2d(window, window), [draw(sides), draw(sides), window[0] * draw(sides), window[1] * draw(sides)]


def nearest(draw):
    shape, down, across = [draw(sides) for _ in range(4)], draw(st.integers(1, 4)), draw(st.integers(1, 4))
    by_factor = nn.Upsample(scale_factor=(float(down), float(across)), recompute_scale_factor=True)
    return by_factor if draw(flags) else nn.Upsample((shape[2] * down, shape[3] * across)), shape


def bilinear(draw):
    shape, corners = [draw(sides) for _ in range(4)], draw(st.sampled_from([None, False, True]))
    by_size = nn.Upsample((shape[2] + draw(sides) - 1, shape[3] + draw(sides)), None, "bilinear", corners)
    return by_size if draw(flags) else nn.Upsample(None, 1.7, "bilinear", corners, True), shape


def attention(draw):
    samples, queries, keys, heads, size = (draw(st.integers(2, 4)) for _ in range(5))  # the stock gradient fails at 1
    layer = nn.MultiheadAttention(heads * size, heads, has_bias=draw(flags), batch_first=draw(flags))
    generator, is_boolean = np.random.default_rng(draw(sides)), draw(flags)

    def mask(*shapes):
        if (shape := draw(st.sampled_from([*shapes, None]))) is None:
            return None
        values = generator.normal(size=shape).astype(np.float32)
        return Tensor((values > 0) & (np.arange(keys) > 0) if is_boolean else values)

    masks = mask((samples, keys)), mask((queries, keys), (samples * heads, queries, keys))
    shape = [samples, queries] if layer.batch_first else [queries, samples]
    return Attending(layer, Tensor(np.arange(keys) % queries), *masks, draw(flags)), [*shape, heads * size]


CASES = {
    convolution: (nn.Conv2d, convolutions, "_strips"),
    soft_max: (nn.Softmax, softmax, "along_last_axis"),
    dense: (nn.Dense, forms, "add_bias"),
    gelu: (nn.GELU, forms, "gelu"),
    leaky_relu: (nn.LeakyReLU, forms, "leaky_relu"),
    layer_norm: (nn.LayerNorm, norms, "layer_norm"),
    group_norm: (nn.GroupNorm, norms, "group_norm"),
    max_pool: (nn.MaxPool2d, ops, "adaptive_max_pool2d"),
    nearest: (nn.Upsample, forms, "repeat_pixels"),
    bilinear: (nn.Upsample, forms, "resize_bilinear"),
    attention: (nn.MultiheadAttention, forms, "attention_weights"),
}
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)


def with_quick_twin(stock, generator):
    for parameter in stock.get_parameters():
        parameter.set_data(Tensor(generator.normal(size=parameter.shape), parameter.dtype))
    quick = copy.deepcopy(stock)
    QuickLayers().apply(quick)
    return stock, quick


def measured(layer, x, is_compiled=False):
    """The output, and the gradients of the input and of each weight."""
    with eagerly(0):
        prepare_eager_gradients()
        x = Tensor(x)
        shape = layer(x).shape
        shares = Tensor(np.random.default_rng(0).normal(size=shape).astype(np.float32))

        def total(x):
            y = layer(x)
            return (y * shares).sum(), y

        differentiated = mindspore.value_and_grad(total, 0, list(layer.get_parameters()) or None, has_aux=True)

        def run(x):
            return differentiated(x)

        (_, y), gradients = (mindspore.jit(run) if is_compiled else run)(x)
        gradients = (gradients[0], *gradients[1]) if isinstance(gradients, tuple) else (gradients,)
        return [value.asnumpy().copy() for value in (y, *gradients)]


def assert_close(found, wanted, tolerance=2e-5):
    for one, other in zip(found, wanted, strict=True):
        assert (one.shape, one.dtype) == (other.shape, other.dtype)
        np.testing.assert_allclose(one, other, rtol=0, atol=tolerance * max(1, abs(other).max()), equal_nan=False)


def assert_as_stock(case, data, is_compiled):
    generator = np.random.default_rng(data.draw(st.integers(0, 99)))
    layer, shape = case(data.draw)
    stock, quick = with_quick_twin(layer.set_train(data.draw(flags)), generator)
    mean = data.draw(st.sampled_from([0] if case is attention else [0, 5, -1000]))
    x = (generator.normal(size=shape) * 2 + mean).astype(np.float32)
    x.flat[0] = mean  # with a mean of 0, the kink
    # A norm ignores the mean, whose rounding is all that may show. The stock kernels lose far more to it.
    is_norm = case in (layer_norm, group_norm)
    wanted = measured(stock, x - np.float32(mean * is_norm), is_compiled)
    assert_close(measured(quick, x, is_compiled), wanted, 2e-5 + 5e-7 * abs(mean) * is_norm)
    assert list(quick.state_dict()) == list(stock.state_dict())


def test_each_entry_of_the_table_has_a_test():
    assert {kind for kind, *_ in CASES.values()} | {nn.AdamWeightDecay} == set(SWAPS)


@each_case
@examples(15)
@given(data=st.data())
def test_values_and_gradients_are_the_stock_ones(eager_code_is_swapped_too, case, data):
    assert_as_stock(case, data, is_compiled=False)


@pytest.mark.slow
@each_case
@examples(2)
@given(data=st.data())
def test_they_are_so_when_compiled(case, data):
    assert_as_stock(case, data, is_compiled=True)


@each_case
@examples(6)
@given(data=st.data())
def test_the_quick_form_is_what_runs_and_it_hides_no_bad_value(eager_code_is_swapped_too, case, data):
    (layer, shape), (_, home, name) = case(data.draw), CASES[case]
    stock, quick = with_quick_twin(layer.set_train(), np.random.default_rng(0))
    x = np.random.default_rng(1).normal(size=shape).astype(np.float32)
    x.flat[0] = data.draw(st.sampled_from([np.nan, np.inf, -np.inf]))
    with pytest.MonkeyPatch.context() as patch:
        form, calls = getattr(home, name), []
        patch.setattr(home, name, lambda *arguments: calls.append(1) or form(*arguments))
        found = measured(quick, x)
    assert calls
    is_finite = [all(np.isfinite(array).all() for array in arrays) for arrays in (found, measured(stock, x))]
    assert is_finite != [True, False]


class Calling(nn.Cell):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def construct(self, x):
        return self.function(x)


SHARES = Tensor(np.random.default_rng(0).dirichlet(np.ones(6), 8).astype(np.float32))


def call_cross_entropies(x):
    return losses.cross_entropies(x.reshape(8, 6), SHARES)


def call_gelu(x):
    return ops.gelu(x, approximate="tanh")


def call_leaky_relu(x):
    return ops.leaky_relu(x) + ops.leaky_relu(-x, alpha=3)


def call_softmax(x):
    return ops.softmax(x) + ops.softmax(x * 2, axis=2)


def call_what_no_form_covers(x):
    return ops.softmax(x, 1) + ops.softmax(x, dtype=mindspore.float32) + ops.gelu(x)


CALLS = {
    call_cross_entropies: (losses.cross_entropies, softmax, "cross_entropies"),
    call_gelu: (ops.gelu, forms, "gelu"),
    call_leaky_relu: (ops.leaky_relu, forms, "leaky_relu"),
    call_softmax: (ops.softmax, softmax, "along_last_axis"),
}


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.__name__)
@examples(2)
@given(seed=st.integers(0, 99), spread=st.sampled_from([60, 2]), mean=st.sampled_from([-1000, 0]))
def test_a_function_has_the_stock_values_and_gradients(call, seed, spread, mean):
    x = (np.random.default_rng(seed).normal(size=(2, 4, 6)) * spread + mean).astype(np.float32)
    x.flat[0] = mean
    with standing_in(FUNCTIONS):
        found = measured(Calling(call), x, is_compiled=True)
    assert_close(found, measured(Calling(call), x))


def marked(x, other=None):
    return x * 0 + 7


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.__name__)
def test_the_quick_form_is_what_a_call_runs(monkeypatch, call):
    assert {function for function, *_ in CALLS.values()} == set(FUNCTIONS)
    monkeypatch.setattr(*CALLS[call][1:], marked)
    with standing_in(FUNCTIONS):
        assert (mindspore.jit(call)(ops.ones((2, 4, 6))).asnumpy() % 7 == 0).all()


def test_functions_are_swapped_only_for_a_quick_step(monkeypatch):
    monkeypatch.setattr(softmax, "along_last_axis", marked)

    def step(batches):
        return ops.softmax(batches[0]["x"])

    batches = [{"x": np.ones(2, np.float32)}]
    assert [Compiled(step, is_quick=is_quick)(batches).tolist() for is_quick in (True, False)] == [[7, 7], [0.5, 0.5]]


def test_a_call_that_no_form_covers_is_computed_by_the_stock_function():
    x = np.random.default_rng(1).normal(size=(2, 4, 6)).astype(np.float32)
    with standing_in(FUNCTIONS):
        found = measured(Calling(call_what_no_form_covers), x, is_compiled=True)
    np.testing.assert_equal(found, measured(Calling(call_what_no_form_covers), x, is_compiled=True))


def test_the_forms_run_in_compiled_code_only(monkeypatch):
    _, quick = with_quick_twin(nn.GELU(), np.random.default_rng(0))
    monkeypatch.setattr(forms, "gelu", ops.zeros_like)
    x = np.ones(3, np.float32)
    assert [measured(quick, x, is_compiled)[0].any() for is_compiled in (False, True)] == [True, False]


@pytest.mark.parametrize(
    ("layers", "shape"),
    [
        (
            lambda: [nn.Dense(3, 6), nn.LayerNorm((6,)), nn.GELU(), nn.Dense(6, 4), nn.LeakyReLU(), nn.Dense(4, 1)],
            (5, 3),
        ),
        (lambda: [nn.Conv2d(2, 4, 3), nn.GroupNorm(2, 4), nn.Softmax(), nn.Conv2d(4, 1, 2)], (2, 2, 6, 5)),
    ],
    ids=["rows", "images"],
)
def test_a_penalty_on_the_gradient_has_the_right_gradient(layers, shape):
    stock, quick = with_quick_twin(nn.SequentialCell(*layers()), np.random.default_rng(0))
    x, direction = np.random.default_rng(1).normal(size=(2, *shape)).astype(np.float32)
    slope = mindspore.grad(quick)

    def penalty(x):
        return slope(x).square().sum()

    with eagerly(0):
        found = mindspore.jit(mindspore.grad(penalty))(Tensor(x))
        ends = [mindspore.grad(stock)(Tensor(x + step * direction)).square().sum().item() for step in (1e-3, -1e-3)]
    assert (found.asnumpy() * direction).sum() == pytest.approx((ends[0] - ends[1]) / 2e-3, rel=0.02)


@examples(3)
@given(shape=st.lists(sides, min_size=1, max_size=3), decay=st.sampled_from([0.3, 0.0]), mean=st.sampled_from([100, 0]))
def test_adamw_takes_the_stock_steps(shape, decay, mean):
    start, *gradients = np.random.default_rng(0).normal(size=(5, *shape)).astype(np.float32)
    stock, quick = (
        nn.AdamWeightDecay([mindspore.Parameter(Tensor(start + mean), "weight")], 0.1, 0.8, 0.9, 1e-3, decay)
        for _ in range(2)
    )
    QuickLayers().apply(quick)
    assert not isinstance(quick.fused_opt, ops.Primitive)
    for optimizer in (stock, quick):
        for gradient in gradients:
            optimizer((Tensor(gradient),))
    found, wanted = ([p.asnumpy() for p in (*o.parameters, *o.moments1, *o.moments2)] for o in (quick, stock))
    assert_close(found, wanted, 2e-6)


@pytest.mark.parametrize(
    ("layer", "dtype"),
    [
        (lambda: nn.GELU(approximate=False), np.float32),
        (nn.GELU, np.float16),
        (lambda: nn.Softmax(1), np.float32),
        (lambda: nn.Conv2d(3, 3, 3, stride=(1, 2)), np.float32),
        (lambda: nn.Conv2d(3, 3, 2, dilation=2), np.float32),
        (lambda: nn.Conv2d(3, 3, 3, group=3), np.float32),
        (lambda: nn.LayerNorm((6,), 2, 3), np.float32),
        (lambda: nn.Upsample((7, 9)), np.float32),
        (lambda: nn.Upsample((2, 3), mode="bilinear"), np.float32),
        (lambda: nn.Upsample((8, 12), mode="bicubic"), np.float32),
    ],
)
def test_what_no_form_covers_is_computed_by_the_stock_code(layer, dtype):
    stock, quick = with_quick_twin(layer(), np.random.default_rng(0))
    x = np.random.default_rng(1).normal(size=(2, 3, 4, 6)).astype(dtype)

    np.testing.assert_equal(measured(quick, x, is_compiled=True), measured(stock, x, is_compiled=True))


@pytest.mark.parametrize(
    "layer", [lambda: nn.GroupNorm(2, 4), lambda: nn.LayerNorm((3,)), nn.Upsample, lambda: nn.Conv2d(3, 2, 3)]
)
def test_input_that_the_stock_layer_refuses_is_still_refused(eager_code_is_swapped_too, layer):
    for one in with_quick_twin(layer(), np.random.default_rng(0)):
        with pytest.raises((ValueError, RuntimeError, TypeError)), eagerly(0):
            one(ops.ones((2, 6, 4, 6))).asnumpy()


def test_a_subclass_is_swapped_only_if_it_computes_as_its_parent_does():
    class Named(nn.GELU):
        pass

    class Doubled(nn.GELU):
        def construct(self, x):
            return super().construct(x) * 2

    class Skipped(nn.GroupNorm):
        def _cal_output(self, x):
            return x

    patched = nn.LeakyReLU()
    patched.construct = ops.abs
    layers = [Named(), Doubled(), Skipped(1, 2), patched]
    before = [layer.construct for layer in layers]
    QuickLayers().apply(nn.SequentialCell(layers))
    assert [layer.construct == old for layer, old in zip(layers, before, strict=True)] == [False, True, True, True]


def test_other_devices_keep_the_stock_layers(monkeypatch):
    layer = nn.GELU()
    monkeypatch.setattr(mindspore, "get_context", lambda name: "GPU")
    QuickLayers().apply(layer)
    assert layer.construct.__func__ is nn.GELU.construct


NETWORK = """
class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.first, self.norm, self.gelu = nn.Dense(4, 16), nn.LayerNorm((16,)), nn.GELU()
        self.groups, self.leaky, self.dropout = nn.GroupNorm(2, 4), nn.LeakyReLU(0.2), nn.Dropout(p=0.2)
        self.enlarge, self.head = nn.Upsample((4, 4)), nn.Dense(64, 3)
    def construct(self, x):
        x = self.gelu(self.norm(self.first(x))).reshape(-1, 4, 2, 2)
        return self.head(self.dropout(self.enlarge(self.leaky(self.groups(x))).reshape(-1, 64)))

class Change(Hook):
    def after_train_step(self, trainer):
        if trainer.step == 2:
            trainer.network.leaky.alpha, trainer.network.groups.eps = 0.9, 2.0

class Spoil(Hook):
    def before_train_step(self, trainer):
        if trainer.step == 1:
            trainer.parts[0].batches[0]["input"][0, 0] = np.inf
    def after_train_step(self, trainer):
        trainer.log({"applied": float(trainer.outcomes[""].is_applied)})
"""


@pytest.mark.parametrize(
    ("model", "train", "hooks", "tolerance"),
    [
        ("", "", "change=Change()", 1e-4),
        ("plugins=dict(lora=LoRA(rank=2))", "ema_decay=0.9", "", 1e-4),
        pytest.param("", "precision='fp16'", "", 1e-2, marks=pytest.mark.slow),
    ],
)
@pytest.mark.slow
def test_a_run_trains_as_it_does_with_the_switch_off(runs, model, train, hooks, tolerance):
    body = f"model=dict(wrapper=Net(_replace_=True), {model}), train=dict(train_steps=4, {train}), hooks=dict({hooks})"
    quick, stock = (runs.train(body, NETWORK, [f"+train.quick_layers={value}"]) for value in (True, False))
    assert ["construct" in vars(run.network.gelu) for run in (quick, stock)] == [True, False]
    assert all(phase.is_compiled for phase in quick.phases.values())
    assert runs.column(quick) == pytest.approx(runs.column(stock), abs=tolerance)
    assert runs.distance(runs.weights(quick), runs.weights(stock)) < tolerance


def test_a_step_with_infinite_input_is_skipped(runs):
    run = runs.train(
        "model=dict(wrapper=Net(_replace_=True)), train=dict(train_steps=3), hooks=dict(spoil=Spoil())", NETWORK
    )
    assert runs.column(run, "applied") == [1, 0, 1]
    assert all(np.isfinite(array).all() for array in runs.weights(run).values())


@pytest.mark.slow
def test_adamw_in_a_run_follows_groups_and_schedules_as_the_stock_one_does(runs):
    train = "train_steps=4, optimizer=partial(nn.AdamWeightDecay, learning_rate=0.1, weight_decay=0.5, _replace_=True)"
    train += ", layers={'head.*': dict(lr_scale=3)}, lr_scheduler=CosineSchedule(), wd_scheduler=CosineSchedule()"
    quick, stock = (runs.train(f"train=dict({train}, quick_layers={value})") for value in (True, False))
    assert [isinstance(run.optimizer.fused_opt, ops.Primitive) for run in (quick, stock)] == [False, True]
    assert all(phase.is_compiled for phase in quick.phases.values())
    assert runs.distance(runs.weights(quick), runs.weights(stock)) < 1e-4
