"""An evaluation's losses and routes, on a network that stays as it is: its logits are its first three inputs."""

import numpy as np
import pytest
from scipy.special import log_softmax

INPUTS = np.random.default_rng(1).normal(size=(11, 4))  # the evaluator's, in batches of 4, 4 and 3
LOGITS = INPUTS[:, :3]
CROSS_ENTROPIES = -log_softmax(LOGITS, 1).max(1)
ABOVE = """
import mindspore
from neko_cfg import replace
def fixed():
    return nn.Dense(4, 3, mindspore.Tensor(np.eye(3, 4, dtype=np.float32)), has_bias=False)
def square(logits, label, reduction='mean'):
    return logits.square().sum() if reduction == 'sum' else logits.square().mean()
def with_target(batch):
    return batch | {'target': batch['input'][:, :3]}
def first_input(labels, predictions, values):
    return values[:, 0].mean()
"""


def scores(runs, loss="CrossEntropyLoss()", rest=""):
    body = f"""model=dict(wrapper=fixed(_replace_=True)), train=dict(train_steps=1, compile=False,
        optimizer=dict(learning_rate=0.0), loss=replace({loss})), {rest}"""
    latest = runs.train(body, ABOVE).latest
    return {name.removeprefix("eval/"): value for name, value in latest.items() if name.startswith("eval/")}


def test_a_single_loss_is_the_mean_over_all_samples_whatever_their_batches(runs):
    assert scores(runs) == pytest.approx(dict(acc=1, loss=CROSS_ENTROPIES.mean()), rel=1e-5)


def test_several_losses_are_scored_each_and_added_up_and_a_sum_is_divided_by_the_samples(runs):
    each = dict(loss_mean=(LOGITS**2).mean(), loss_sum=(LOGITS**2).sum() / 11)
    scored = scores(runs, "LossGroup(mean=square, sum=partial(square, reduction='sum'))")
    assert scored == pytest.approx(dict(acc=1, loss=sum(each.values()), **each), rel=1e-5)


def test_a_loss_whose_count_is_below_one_is_divided_by_it(runs):
    loss = "nn.CrossEntropyLoss(mindspore.Tensor([0.01] * 3))"
    assert scores(runs, loss)["loss"] == pytest.approx(CROSS_ENTROPIES.mean(), rel=1e-5)


def test_a_route_to_a_name_reaches_the_metric_that_has_it(runs):
    routes = ["pred.pred -> 0", "inputs.label -> 1", "inputs.input -> values"]
    scored = scores(runs, rest=f"evaluator=dict(metrics=[Accuracy(), first_input], key_map={routes})")
    assert (scored["acc"], scored["first_input"]) == pytest.approx((1, INPUTS[:, 0].mean()), rel=1e-5)


def test_a_loss_that_cannot_be_scored_is_left_out_unless_it_picks_the_best(runs):
    loss = "LossContainer(nn.MSELoss(), key_map=['pred.pred -> 0', 'inputs.target -> 1'])"
    data = "data_train=dict(one=dict(batch_handler=with_target)),"
    assert scores(runs, loss, data) == dict(acc=1)
    needed = f"{data} evaluator=dict(best='loss'), exp_dir='refused'"
    runs.work.refusal(lambda: scores(runs, loss, needed), "no array 'target'")
    assert not list(runs.work.root.glob("refused/ckpts/*"))  # it is refused before any step
    assert scores(runs, loss, f"{data} evaluator=dict(best='loss', metrics=dict(loss=Accuracy()))") == dict(loss=1)


def test_a_picture_cannot_pick_the_best(runs):
    rest = "evaluator=dict(metrics=ConfusionMatrix(), higher_is_better=True)"
    runs.work.refusal(lambda: scores(runs, rest=rest), "goes by confusion, which gives no single number")
