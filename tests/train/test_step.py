"""What one step computes."""

import mindspore
import numpy as np
import pytest
from mindspore import nn

from neko_cfg.backend.quick.layers import QuickLayers
from neko_cfg.backend.randomness import Randomness
from neko_cfg.backend.tensors import arrays_of, tensors_of
from neko_cfg.data.collate import for_network
from neko_cfg.models import MLP, SmallConvNet
from neko_cfg.runs.storage import RunError
from neko_cfg.train import train
from neko_cfg.train.loss import CrossEntropyLoss, LossGroup
from neko_cfg.train.schedules import CosineSchedule, LinearSchedule, MultiStepSchedule


def initial_weights():
    mindspore.set_seed(42)
    return arrays_of(tensors_of(MLP(4, 3, [8])))


def test_losses_equal_a_hand_written_loop(runs):
    overrides = ["train.train_steps=12", "train.lr_scheduler=None", "train.log_step=1", "evaluator=None"]
    trainer = train(runs.work.repository / "cfgs/py/train/classify/multi_class.py", overrides)
    mindspore.set_seed(42)
    network = SmallConvNet()
    loss = nn.WithLossCell(network, nn.SoftmaxCrossEntropyWithLogits(reduction="mean"))
    step = nn.TrainOneStepCell(loss, nn.Adam(network.trainable_params(), 1e-2)).set_train()
    batches = [for_network(batch.data) for batch in trainer.feed.loaders["dataset1"].epoch(0)][:12]
    one_hot = np.eye(10, dtype=np.float32)
    expected = [
        float(step(mindspore.Tensor(batch["image"]), mindspore.Tensor(one_hot[batch["label"]]))) for batch in batches
    ]
    assert trainer.phases.is_compiled
    np.testing.assert_allclose(runs.column(trainer), expected, rtol=1e-6)


def test_accumulation_equals_the_large_batch(runs):
    common = "max_grad_norm=0.5, lr_scheduler=LinearSchedule(warmup_steps=1)"
    large = runs.train(f"data_train=dict(one=dict(batch_size=32)), train=dict({common})")
    small = runs.train(f"train=dict(gradient_accumulation_steps=4, {common})")  # 8+8+8+8, then 8+4
    assert runs.column(small, "step") == [1, 2, 3, 4]
    np.testing.assert_allclose(runs.column(small), runs.column(large), rtol=1e-5)
    np.testing.assert_allclose(runs.column(small, "train/lr"), [0.3, 0.3, 0.2, 0.1], rtol=1e-6)
    assert runs.distance(runs.weights(small), runs.weights(large)) < 1e-6


def test_clipping_and_the_schedule_set_the_size_of_the_update(runs):
    trainer = runs.train(
        "train=dict(train_steps=3, max_grad_norm=0.01, lr_scheduler=lambda step, total: 0.5 * (step == 1))"
    )
    before, after = initial_weights(), runs.weights(trainer)
    assert np.sqrt(sum(((after[key] - before[key]) ** 2).sum() for key in before)) == pytest.approx(
        0.3 * 0.5 * 0.01, rel=1e-3
    )


def test_layers_freezing_and_the_weight_decay_schedule(runs):
    body = """train=dict(train_steps=2, loss=LossContainer(CrossEntropyLoss(), weight=0.0, _replace_=True),
        optimizer=partial(nn.Momentum, momentum=0.0, weight_decay=0.1), wd_scheduler=lambda step, total: step + 1,
        freeze='body.1.bias', layers={'head': dict(lr_scale=2), '*.bias': dict(weight_decay=0)})"""
    before, after = initial_weights(), runs.weights(runs.train(body))
    factors = {"body.1.weight": 0.97 * 0.94, "body.1.bias": 1, "head.weight": 0.94 * 0.88, "head.bias": 1}
    assert runs.distance(after, {key: before[key] * factor for key, factor in factors.items()}) < 1e-6


def test_the_moving_average_is_kept_and_evaluated(runs):
    trainer = runs.train("train=dict(train_steps=1, ema_decay=0.9)")
    before, after = initial_weights(), runs.weights(trainer)
    assert (
        runs.distance(runs.weights(trainer, "ema"), {key: 0.1 * before[key] + 0.9 * after[key] for key in before})
        < 1e-6
    )
    assert runs.distance(arrays_of(tensors_of(trainer.network)), after) == 0


def test_datasets_and_losses_are_weighted(runs):
    body = """data_train=dict(two=BaseDataset(points(9, 2), batch_size=9, loss_weight=0.5)),
        train=dict(train_steps=1, loss=LossGroup(_replace_=True, plain=CrossEntropyLoss(),
            double=LossContainer(CrossEntropyLoss(), weight=2, datasets='two', key_map={'label': 'inputs.label', 0: 'pred.pred'})))"""
    trainer = runs.train(body)
    (record,) = runs.records(trainer)
    mindspore.set_seed(42)
    batch = for_network(trainer.feed.loaders["two"].one_batch())
    unweighted = float(
        CrossEntropyLoss()(MLP(4, 3, [8])(mindspore.Tensor(batch["input"])), mindspore.Tensor(batch["label"]))
    )
    assert (record["train/loss_plain_two"], record["train/loss_double"]) == pytest.approx((unweighted / 2, unweighted))
    assert record["train/loss"] == pytest.approx(record["train/loss_plain_one"] + 1.5 * unweighted)


def test_a_gradient_that_is_not_finite_changes_nothing(runs):
    above = """
class Poison(Hook):
    def before_train_step(self, trainer):
        if trainer.step in self.steps:
            trainer.parts[0].batches[0]['input'][0] = np.nan
    def __init__(self, *steps):
        self.steps = steps"""
    body = "model=dict(wrapper=nn.SequentialCell(nn.BatchNorm1d(4), nn.Dense(4, 3), _replace_=True)), hooks=dict(poison=Poison(%s)),"
    body += "train=dict(train_steps=4, save_step=1, keep_last=9, max_skipped_steps=2)"
    trainer = runs.train(body % "1", above)
    steps = [runs.weights(trainer, checkpoint=f"step-{step}") for step in (1, 2, 3)]
    assert runs.distance(steps[0], steps[1]) == 0 < runs.distance(steps[1], steps[2]) < 9
    with pytest.raises(RunError, match="2 steps in a row"):
        runs.train(body % "1, 2", above)


def test_half_precision_follows_full_precision(runs):
    full, half = runs.train(), runs.train("train=dict(precision='fp16')")
    assert half.phases.is_compiled
    assert 0 < runs.distance(runs.weights(full), runs.weights(half)) < 0.01


def test_the_eager_step_equals_the_compiled_one_with_every_feature_on(runs):
    body = "model=dict(wrapper=nn.SequentialCell(nn.BatchNorm1d(4), nn.Dense(4, 3), _replace_=True)),"
    body += "train=dict(gradient_accumulation_steps=2, max_grad_norm=0.1, ema_decay=0.9, compile=%s)"
    compiled, eager = runs.train(body % True), runs.train(body % False)
    assert (compiled.phases.is_compiled, eager.phases.is_compiled) == (True, False)
    for part in ("model", "ema"):
        assert runs.distance(runs.weights(compiled, part), runs.weights(eager, part)) < 1e-5


@pytest.mark.parametrize(
    "line, reason",
    [
        ("try:\n            x = x * 1\n        except ValueError:\n            pass", "cannot be compiled"),
        ("x = x * (1 + 0 * np.random.rand())", "random numbers"),
    ],
)
def test_a_network_that_cannot_be_compiled_trains_eagerly(runs, capfd, line, reason):
    above = f"class Odd(MLP):\n    def construct(self, x):\n        {line}\n        return self.head(self.body(x))"
    eager = runs.train("model=dict(wrapper=Odd())", above)
    output = capfd.readouterr()
    assert (output.out.count("Training eagerly"), reason in output.out, output.err) == (1, True, "")
    np.testing.assert_allclose(runs.column(eager), runs.column(runs.train()), rtol=1e-5)
    assert not list(runs.work.root.glob("rank_*"))


@pytest.mark.parametrize(
    "body, words",
    [
        ("train=dict(freeze='haed')", ["train.freeze", "matches nothing", "'head'"]),
        ("train=dict(layers={'head': dict(lr_scael=1)})", ["'lr_scale'"]),
        ("train=dict(freeze='*')", ["no parameter is left"]),
        ("train=dict(precision='bf16')", ["bf16", "main.py"]),
        ("train=dict(wd_scheduler=CosineSchedule())", ["nn.SGD"]),
        ("train=dict(lr_scheduler=nn.CosineDecayLR(0.0, 1.0, 9))", ["not a schedule"]),
        ("train=dict(loss=LossContainer(CrossEntropyLoss(), datasets='once'))", ["'one'"]),
        (
            "train=dict(loss=LossContainer(CrossEntropyLoss(), key_map='inputs.labl -> 0'))",
            ["no array 'labl'", "label"],
        ),
        ("model=dict(wrapper=dict(num_classes=2))", ["labels run from 0 to 2", "2 outputs"]),
        ("model=dict(wrapper=dict(num_classes=1))", ["BCEWithLogitsLoss"]),
        ("train=dict(optimizer=nn.Adam(MLP(4, 3).trainable_params(), _replace_=True))", ["another network"]),
        ("model=dict(wrapper=MLP)", ["Net(), not Net"]),
        ("data_train=dict(one=5)", ["data_train.one", "not a dataset"]),
        ("evaluator=dict(best='ac')", ["'acc'"]),
    ],
)
def test_mistakes(runs, body, words):
    runs.work.refusal(lambda: runs.train(body), *words)


def test_a_failed_run_leaves_the_process_fit_for_the_next(runs):
    runs.work.refusal(
        lambda: runs.train("train=dict(loss=LossContainer(CrossEntropyLoss(), key_map='inputs.x -> 0'))"), "'x'"
    )
    config = runs.work.repository / "cfgs/py/train/classify/multi_class.py"
    assert not mindspore.graph.api._pynative_executor.grad_flag()
    assert train(config, ["train.train_steps=2"]).phases.is_compiled


def test_dropout_masks_are_independent_and_of_the_right_rate():
    layer = nn.Dropout(p=0.3).set_train()
    Randomness(seed=0, rank=0).apply(layer)

    @mindspore.jit
    def twice(x):
        return layer(x), layer(x)

    masks = np.array(
        [mask.asnumpy().ravel().copy() for _ in range(10) for mask in twice(mindspore.ops.ones((100, 100)))]
    )
    assert np.unique(masks) == pytest.approx([0, 1 / 0.7])
    assert np.abs((masks == 0).mean(1) - 0.3).max() < 0.02
    assert np.abs(np.corrcoef(masks) - np.eye(20)).max() < 0.05


def test_cross_entropy_is_finite_at_any_logit():
    logits, label = mindspore.Tensor([[200.0, 0.0]]), mindspore.Tensor([1], mindspore.int32)
    assert float(CrossEntropyLoss()(logits, label)) == pytest.approx(200)
    assert float(CrossEntropyLoss(0.2)(logits, label)) == pytest.approx(180)


def test_schedules():
    assert [CosineSchedule(0.2, warmup_steps=2)(step, 6) for step in (0, 1, 2, 4, 6)] == pytest.approx(
        [0.5, 1, 1, 0.6, 0.2]
    )
    assert [MultiStepSchedule([2, 0.75])(step, 4) for step in range(4)] == pytest.approx([1, 1, 0.1, 0.01])
    assert LinearSchedule(3)(1, 2) == 2


def test_a_batch_of_one_does_not_spoil_batch_norm(runs, capsys):
    network = "nn.SequentialCell(nn.BatchNorm1d(4), nn.Dense(4, 3), _replace_=True)"
    trainer = runs.train(
        f"model=dict(wrapper={network}), data_train=dict(one=BaseDataset(points(41))), train=dict(ema_decay=0.5)"
    )
    assert all(np.isfinite(value).all() for name in ("model", "ema") for value in runs.weights(trainer, name).values())
    assert "single sample" in capsys.readouterr().out


def test_a_flat_target_is_not_broadcast(runs):
    above = "def sums():\n    values = points(44).arrays['input']\n    return ArraySource(input=values, label=values.sum(1))"
    body = """model=dict(wrapper=MLP(4, 1, [])), data_train=dict(one=BaseDataset(sums(_replace_=True))), evaluator=None,
        train=dict(loss=nn.MSELoss(), train_epochs=4)"""
    trainer = runs.train(body, above)
    assert (trainer.phases.is_compiled, trainer.latest["train/loss"] < 0.01) == (True, True)


def test_nested_groups_keep_every_loss():
    assert list(LossGroup(LossGroup(abs, abs), abs)) == ["0_0", "0_1", "1"]


@pytest.mark.parametrize(
    "window, stride, padding, size, dtype, is_swapped",
    [
        (2, 2, "valid", (8, 6), np.float32, True),
        ((3, 2), (3, 2), "same", (9, 4), np.float32, True),
        (2, 2, "valid", (4, 4), np.float16, True),
        (2, 2, "valid", (4, 4), np.float64, True),
        (2, 2, "valid", (7, 6), np.float32, False),
        (2, 2, "same", (6, 7), np.float32, False),
        (2, 2, "valid", (2, 4096), np.float32, True),
        (2, 2, "valid", (2, 20002), np.float32, False),
        (3, 2, "valid", (6, 6), np.float32, False),
        (2, 2, "pad", (6, 6), np.float32, False),
    ],
)
def test_quick_pooling_gives_the_stock_values_and_gradients(
    monkeypatch, window, stride, padding, size, dtype, is_swapped
):
    stock, quick = (nn.MaxPool2d(window, stride, padding).set_train() for _ in range(2))
    QuickLayers().apply(quick)
    x = mindspore.Tensor(np.random.default_rng(0).integers(-2, 2, (2, 3, *size)).astype(dtype))  # many ties

    def measure(layer):
        def total(x):
            y = layer(x)
            return (y * (y + 5)).sum(), y

        gradient, (y,) = mindspore.jit(mindspore.grad(total, has_aux=True))(x)
        return gradient.asnumpy(), y.asnumpy()

    np.testing.assert_equal(measure(quick), measure(stock))
    monkeypatch.setattr(mindspore.ops, "adaptive_max_pool2d", lambda x, size: None)
    assert (quick(x) is None) == is_swapped
    assert quick.set_train(False)(x) is not None


def test_a_passed_hook_may_be_called_records_and_have_its_calls_as_attributes(runs):
    from neko_cfg.train import Hook, train

    hook, steps = Hook(), []
    hook.after_train_step = lambda trainer: steps.append(trainer.step)
    trainer = train(runs.config("train=dict(train_steps=2, compile=False), evaluator=None"), hooks={"records": hook})
    assert steps == runs.column(trainer, "step") == [1, 2]


def test_two_losses_of_one_logged_name_are_refused(work):
    from neko_cfg.train.loss import CrossEntropyLoss, LossGroup

    loss = CrossEntropyLoss()
    work.refusal(lambda: LossGroup(main=dict(soft=loss), main_soft=loss), "'main_soft'", "rename")


def test_the_logged_gradient_norm_of_many_small_tensors_is_that_of_the_update(runs):
    body = """model=dict(wrapper=MLP(4, 3, [5] * 9, _replace_=True)), evaluator=None,
        train=dict(train_steps=2, save_step=1, optimizer=partial(nn.SGD, learning_rate=1.0))"""
    trainer = runs.train(body)
    before, after = (runs.weights(trainer, checkpoint=f"step-{step}") for step in (1, 2))
    moved = np.concatenate([(after[key] - before[key]).ravel() for key in after])
    assert (len(after), trainer.latest["train/grad_norm"]) == (20, pytest.approx(np.linalg.norm(moved), rel=1e-4))


def test_eager_operators_are_launched_in_line_before_the_network_is_built(runs, monkeypatch):
    from neko_cfg.train import assembly

    monkeypatch.setattr(assembly, "launch_in_line", lambda: monkeypatch.setenv("LAUNCH", "in line"))
    above = "def network():\n    assert os.environ['LAUNCH'] == 'in line'\n    return nn.Dense(4, 3)"
    body = "model=dict(wrapper=network(_replace_=True)), evaluator=None, train=dict(train_steps=1, compile=False)"
    assert runs.train(body, above).step == 1


@pytest.mark.parametrize("parts", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_first_compiled_step_with_another_loss_is_undone_and_the_run_goes_on_eagerly(runs, capsys, parts):
    above = """
class Late(nn.Cell):
    def __init__(self):
        super().__init__()
        self.body = nn.SequentialCell(nn.Dense(4, 3), nn.BatchNorm1d(3), nn.Dropout(p=0.2))
    def construct(self, x):
        gain = 1.0
        def scaled(y):
            return y * gain
        gain = 3.0  # the compiler keeps the value that it had above
        return scaled(self.body(x))"""
    body = f"""model=dict(wrapper=Late(_replace_=True)), evaluator=None, train=dict(train_steps=2, compile=%s,
        gradient_accumulation_steps={parts}, optimizer=partial(nn.Adam, _replace_=True))"""
    eager, compiled = (runs.train(body % compile, above) for compile in (False, True))
    assert "another loss" in capsys.readouterr().out
    assert runs.distance(runs.weights(eager), runs.weights(compiled)) == 0


def test_a_layer_in_16_bits_gives_32_even_as_an_item_of_a_sequence():
    import mindspore

    from neko_cfg.backend.precision import HalfPrecision

    layers = mindspore.nn.SequentialCell(mindspore.nn.Dense(1, 1, "ones", "zeros"))
    HalfPrecision("fp16").apply(layers)

    def run(x):
        return layers(x)

    for function in (run, mindspore.jit(run)):
        output = function(mindspore.Tensor([[1.0001]], mindspore.float32))
        assert (output.dtype, output.asnumpy().item()) == (mindspore.float32, 1)
