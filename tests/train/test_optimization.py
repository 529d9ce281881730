"""The rates and decays that a phase gives its optimizer, with no training."""

from functools import partial

import pytest
from mindspore import nn

from neko_cfg import ConfigError
from neko_cfg.train.keys import PhaseSettings
from neko_cfg.train.optimization import Optimization


def optimization(optimizer=nn.AdamWeightDecay, **settings):
    network = nn.SequentialCell(nn.Dense(2, 2), nn.LayerNorm((2,)))
    factory = partial(optimizer, learning_rate=0.5, weight_decay=0.25)
    return Optimization(PhaseSettings(optimizer=factory, **settings), network, network.trainable_params())


def test_each_group_has_its_rate_and_the_logged_one_is_the_unscaled():
    made = optimization(layers={"0.weight": dict(lr_scale=0.5), "1": dict(lr_scale=2)})
    made.set_step(0, 4, 0.5)
    rates = zip(made.optimizer.parameters, made.optimizer.get_lr(), strict=True)
    wanted = {"0.weight": 0.125, "0.bias": 0.25, "1.gamma": 0.5, "1.beta": 0.5}
    assert ({parameter.name: float(rate) for parameter, rate in rates}, made.learning_rate) == (wanted, 0.25)


def test_a_scheduled_decay_spares_normalisation():
    made = optimization(wd_scheduler=lambda step, total: step / total)
    made.set_step(1, 4, 1)
    decays = zip(made.optimizer.parameters, made.optimizer.get_weight_decay(), strict=True)
    assert {one.name: float(decay) for one, decay in decays if decay} == {"0.weight": 0.0625, "0.bias": 0.0625}


def test_lr_scale_works_without_a_schedule_and_outlasts_a_change_of_parameters():
    made, rates = optimization(), []
    for scale in (1, 0.5, 0.5, 1, 0.25):
        made.set_step(0, 4, scale)
        made.retrain(list(made.optimizer.parameters))
        rates.append(made.learning_rate)
    assert rates == [0.5, 0.25, 0.25, 0.5, 0.125]


def test_what_an_optimizer_cannot_follow_is_refused():
    with pytest.raises(ConfigError, match="lr_scale cannot change"):
        optimization(nn.Rprop).set_step(0, 4, 0.5)
    for schedule in (0.5, nn.CosineDecayLR(0.0, 0.1, 4)):
        with pytest.raises(ConfigError, match="is not a schedule"):
            optimization(lr_scheduler=schedule)


def test_a_built_optimizer_is_refused_where_it_would_train_a_frozen_layer():
    network = nn.Dense(2, 2)
    settings = PhaseSettings(optimizer=nn.SGD(network.trainable_params()))
    assert Optimization(settings, network, network.trainable_params()).optimizer is settings.optimizer
    network.bias.requires_grad = False
    with pytest.raises(ConfigError, match="cannot follow freeze"):
        Optimization(settings, network, network.trainable_params())


@pytest.mark.parametrize("schedule, rate", [(None, 0.125), (lambda step, total: 1, 0.5)])
def test_a_rate_stored_in_format_1_was_a_hooks_unless_there_is_a_schedule(schedule, rate):
    made = optimization(lr_scheduler=schedule)
    made.load({"settings_by_position": [0.5]}, {"learning_rate": 0.125})
    made.set_step(0, 4, 1)
    assert made.learning_rate == rate


def test_without_stored_settings_the_configured_rate_holds():
    made = optimization()
    made.load({}, {"learning_rate": 0.125})
    assert made.learning_rate == 0.5
