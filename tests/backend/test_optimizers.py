"""An optimizer that is allowed a schedule, groups or a loss scale follows it; `check` refuses the others."""

import functools

import mindspore
import numpy as np
import pytest
from mindspore import mint, nn
from mindspore.experimental import optim

from neko_cfg import check
from neko_cfg.backend.optimizers import can_follow, stock_name
from neko_cfg.config.signatures import parameters_of
from neko_cfg.train.keys import PhaseSettings
from neko_cfg.train.optimization import Optimization

KINDS = [
    *(
        getattr(nn, name)
        for name in ["Adadelta", "Adagrad", "Adam", "AdaMax", "AdamOffload", "AdamWeightDecay", "ASGD", "FTRL"]
    ),
    *(getattr(nn, name) for name in ["LazyAdam", "Momentum", "ProximalAdagrad", "RMSProp", "Rprop", "SGD"]),
    *(
        getattr(optim, name)
        for name in [
            "Adadelta",
            "Adagrad",
            "Adam",
            "Adamax",
            "AdamW",
            "ASGD",
            "NAdam",
            "RAdam",
            "RMSprop",
            "Rprop",
            "SGD",
        ]
    ),
    mint.optim.Adam,
    mint.optim.SGD,
]


def weights_after(kind, rate, settings=None, **keywords):
    """Three compiled updates with fixed gradients."""
    network = nn.Dense(3, 2, weight_init="ones", bias_init="ones")
    keywords["lr" if "lr" in parameters_of(kind).keywords else "learning_rate"] = rate
    keywords |= {"momentum": 0.9} if kind is nn.Momentum else {}
    factory = functools.partial(kind, **keywords)
    optimization = Optimization(PhaseSettings(factory, **settings or {}), network, network.trainable_params())
    optimizer = optimization.optimizer

    @mindspore.jit
    def update(*gradients):
        return optimizer(gradients)

    for step in range(3):
        optimization.set_step(step, 3, 1.0)
        size = (0.3 + step / 10) * optimization.loss_scale
        update(*(mindspore.Tensor(np.full(one.shape, size, np.float32)) for one in optimizer.parameters))
    return np.concatenate([network.weight.asnumpy().ravel(), network.bias.asnumpy()])


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS, ids=stock_name)
def test_each_allowed_ability_equals_the_plain_optimizer(kind):
    plain, same = weights_after(kind, 0.05), functools.partial(np.testing.assert_allclose, rtol=1e-5)
    assert np.abs(plain - 1).min() > 0
    if can_follow(kind, "rate"):
        same(weights_after(kind, 0.1, dict(lr_scheduler=lambda step, total: 0.5)), plain)
    if can_follow(kind, "group rate"):
        grouped = weights_after(kind, 0.1, dict(layers={"weight": dict(lr_scale=0.5)}))
        same(grouped, [*plain[:6], *weights_after(kind, 0.1)[6:]])
    if can_follow(kind, "group decay"):
        without, decayed = (weights_after(kind, 0.05, weight_decay=amount) for amount in (0.0, 0.3))
        grouped = weights_after(kind, 0.05, dict(layers={"weight": dict(weight_decay=0.3)}), weight_decay=0.0)
        same(grouped, [*decayed[:6], *without[6:]])
    if can_follow(kind, "changing decay"):
        same(weights_after(kind, 0.05, dict(wd_scheduler=lambda step, total: 0.5), weight_decay=0.6), decayed)
    if "loss_scale" in parameters_of(kind).keywords:
        same(weights_after(kind, 0.05, loss_scale=64.0), plain)


@pytest.mark.parametrize(
    "optimizer, setting, words",
    [
        ("nn.AdaFactor", "lr_scheduler=CosineSchedule()", "schedule of its learning rate"),
        ("nn.FTRL", "layers={'head': dict(lr_scale=2)}", "another rate"),
        ("nn.Rprop", "layers={'head': dict(weight_decay=0.1)}", "another weight decay"),
        ("nn.SGD", "phases=dict(one=dict(wd_scheduler=CosineSchedule()))", "schedule of its weight decay"),
    ],
)
def test_check_refuses_what_an_optimizer_would_ignore(runs, optimizer, setting, words):
    (problem,) = check(runs.config(f"train=dict(optimizer=partial({optimizer}, _replace_=True), {setting})"))
    assert f"{optimizer} cannot" in problem.problem
    assert words in problem.problem


def gradient(step, parameter):
    return mindspore.Tensor(np.full(parameter.shape, [0.3, -0.1, 0.5, 0.2, 0.4, 0.1][step], np.float32))


def trained_in_turns(kind, turns, settings):
    """`turns` gives the steps in which each parameter trains. Each sees its own first gradient first."""
    network = nn.Dense(3, 2, weight_init="ones", bias_init="ones")
    keywords = {"lr" if "lr" in parameters_of(kind).keywords else "learning_rate": 0.05}
    factory = functools.partial(kind, **keywords | ({"momentum": 0.9} if kind is nn.Momentum else {}))
    optimization, earlier = None, None
    for step in range(max(map(max, turns.values())) + 1):
        names = [name for name, steps in turns.items() if step in steps]
        parameters = [getattr(network, name) for name in names]
        if optimization is None:
            optimization = Optimization(PhaseSettings(factory, **settings), network, parameters)
        elif names != earlier:
            optimization.retrain(parameters)
        optimization.set_step(step, 9, 0.5 if can_follow(kind, "rate") else 1)
        updater, earlier = optimization.updater, names
        updater(tuple(gradient(turns[one.name].index(step), one) for one in updater.parameters))
    return np.concatenate([network.weight.asnumpy().ravel(), network.bias.asnumpy()])


@pytest.mark.parametrize(
    "kind", [kind if kind is nn.Adam else pytest.param(kind, marks=pytest.mark.slow) for kind in KINDS], ids=stock_name
)
def test_a_parameter_that_joins_late_or_rests_moves_as_if_it_had_trained_from_the_start(kind):
    settings = dict(layers={"bias": dict(lr_scale=0.5)}) if can_follow(kind, "group rate") else {}
    in_turns = trained_in_turns(kind, dict(weight=[0, 1, 3], bias=[1, 2, 3]), settings)
    np.testing.assert_allclose(in_turns, trained_in_turns(kind, dict(weight=[0, 1, 2], bias=[0, 1, 2]), settings), 1e-5)
