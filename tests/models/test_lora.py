"""LoRA on a network, and runs with plug-ins."""

import os

import mindspore
import numpy as np
import pytest
from mindspore import nn
from safetensors.numpy import load_file

from neko_cfg.backend.tensors import arrays_of, assign, tensors_of
from neko_cfg.models import MLP, LoRA, Plugin, load_weights
from neko_cfg.train import evaluate, resume

NORMED = """
def normed():
    return nn.SequentialCell(nn.Dense(4, 64), nn.BatchNorm1d(64), nn.ReLU(), nn.Dense(64, 3))
"""
ADAPTED = "model=dict(wrapper=normed(_replace_=True), plugins=dict(lora=LoRA('0', rank=2, alpha=4, also_train='3'))),"
EAGER = ["+train.compile=False"]


def layers():
    grouped = nn.Conv2d(4, 6, 3, stride=2, group=2, has_bias=True)
    return nn.SequentialCell(grouped, nn.Dense(3, 5, activation="tanh"))


def test_it_starts_as_the_identity_and_then_adds_the_scaled_product():
    network, plain, generator = layers(), layers(), np.random.default_rng(0)
    x = mindspore.Tensor(generator.normal(size=(2, 4, 6, 6)), mindspore.float32)
    before, base = network(x).asnumpy(), arrays_of(tensors_of(network))
    (lora := LoRA(rank=2, alpha=3)).apply(network)
    tensors = tensors_of(network)
    assert (network(x).asnumpy() == before).all()
    assert tensors.keys() > base.keys()
    assert {key[-6:] for key, one in tensors.items() if one.requires_grad} == {"lora_A", "lora_B"}
    for layer, operator in (("0", "conv2d"), ("1", "matmul")):
        first, second = (tensors[f"{layer}.{operator}.lora_{part}"] for part in "AB")
        assign(second, generator.normal(size=second.shape))
        base[f"{layer}.weight"] += 1.5 * (second.asnumpy() @ first.asnumpy()).reshape(base[f"{layer}.weight"].shape)
    for key, tensor in tensors_of(plain).items():
        assign(tensor, base[key])
    np.testing.assert_allclose(network(x).asnumpy(), plain(x).asnumpy(), atol=1e-5)
    lora.merge(network)
    assert tensors_of(network).keys() == base.keys()
    np.testing.assert_allclose(network(x).asnumpy(), plain(x).asnumpy(), atol=1e-5)


@pytest.mark.parametrize(
    ("options", "layers", "count"),
    [(dict(batch_first=True), "*", 2), (dict(kdim=6, vdim=6, add_bias_kv=True), "*", 4), ({}, "out_proj", 1)],
)
def test_attention_acts_as_the_stock_layer_with_the_changed_weights(options, layers, count):
    network, plain = (nn.MultiheadAttention(4, 2, **options) for _ in range(2))
    generator, base = np.random.default_rng(0), arrays_of(tensors_of(network))
    query, key = (mindspore.Tensor(generator.normal(size=(3, 3, side)), mindspore.float32) for side in (4, plain.kdim))
    (lora := LoRA(layers, rank=2, alpha=3)).apply(network)
    tensors = tensors_of(network)
    assert len(network.trainable_params()) == 2 * count
    for holder in (key.removesuffix(".lora_B") for key in tensors if key.endswith("lora_B")):
        assign(second := tensors[f"{holder}.lora_B"], generator.normal(size=second.shape))
        weight = holder.removesuffix("_adapter").replace("matmul", "weight")
        base[weight] += 1.5 * second.asnumpy() @ tensors[f"{holder}.lora_A"].asnumpy()
    for name, tensor in tensors_of(plain).items():
        assign(tensor, base[name])
    for _ in ("adapted", "merged"):
        for given, expected in zip(network(query, key, key), plain(query, key, key), strict=True):
            np.testing.assert_allclose(given.asnumpy(), expected.asnumpy(), atol=1e-5)
        lora.merge(network)
    assert tensors_of(network).keys() == base.keys()


def test_attention_is_adapted_in_the_compiled_step_and_merged_when_it_is_loaded(runs):
    above = """
class Attending(nn.Cell):
    def __init__(self):
        super().__init__()
        self.attention = nn.MultiheadAttention(2, 1, batch_first=True)
    def construct(self, x):
        x = x.reshape(-1, 2, 2)
        return self.attention(x, x * 2, x + 1)[0].reshape(-1, 4)[:, :3]
"""
    runs.work.write("attending.py", f"from mindspore import nn\n{above}")
    body = "model=dict(wrapper=Attending(_replace_=True), plugins=dict(lora=LoRA(rank=2))), evaluator=None"
    trainer = runs.train(body, "from attending import Attending", ["train.train_epochs=1"])
    stored, x = runs.weights(trainer), np.random.default_rng(0).normal(size=(5, 4)).astype(np.float32)
    assert trainer.phases.is_compiled
    assert all(stored[f"attention.{holder}.lora_B"].any() for holder in ("in_proj_weight_adapter", "out_proj.matmul"))
    loaded = load_weights(type(trainer.model.network)(), trainer.folder.path)
    np.testing.assert_allclose(
        loaded(mindspore.Tensor(x)).asnumpy(), trainer.model.outputs({"input": x})["pred"], atol=1e-5
    )


def test_a_teacher_that_could_not_follow_the_adapter_is_refused(runs):
    wrapper = "DistillationWrapper(MLP(4, 3), MLP(4, 3), ema_decay=0.9, _replace_=True)"
    runs.work.refusal(lambda: runs.train(f"model=dict(wrapper={wrapper}, plugins=dict(a=LoRA()))"), "cannot follow")


def test_two_adapters_both_train():
    network = MLP(4, 3, [8])
    LoRA("body", rank=1).apply(network)
    LoRA("head", rank=2).apply(network)
    assert [one.shape for one in network.trainable_params()] == [(1, 4), (8, 1), (2, 8), (3, 2)]


def test_what_cannot_be_adapted_is_refused(work):
    work.refusal(lambda: LoRA("haed").apply(MLP(4, 3)), "'haed' matches nothing", "'head'")
    work.refusal(lambda: LoRA("head", also_train="head").apply(MLP(4, 3)), "no layer")
    work.refusal(lambda: LoRA("norm1").apply(nn.TransformerEncoderLayer(4, 2, 8)), "can adapt")
    own = type("Own", (nn.MultiheadAttention,), {"construct": lambda self, x: x})
    work.refusal(lambda: LoRA().apply(own(4, 2)), "`construct` of its own")
    work.refusal(lambda: LoRA(rank=0), "rank")
    LoRA().apply(network := MLP(4, 3))
    work.refusal(lambda: LoRA("head").apply(network), "already")


def test_a_run_stores_its_base_once_and_resumes_exactly(runs):
    whole = runs.train(ADAPTED + "train=dict(ema_decay=0.5)", NORMED)
    assert whole.phases.is_compiled
    base, stored = load_file(whole.folder.path / "base.safetensors"), runs.weights(whole)
    assert (
        sorted(stored)
        == sorted(runs.weights(whole, "ema"))
        == ["0.matmul.lora_A", "0.matmul.lora_B", "3.bias", "3.weight"]
    )
    assert stored["0.matmul.lora_B"].any()
    assert not base["1.moving_mean"].any()
    assert evaluate(whole.folder.path)["loss"] == pytest.approx(whole.latest["eval/loss"])
    half = runs.train(ADAPTED + "train=dict(ema_decay=0.5, train_epochs=1)", NORMED, EAGER)
    assert runs.distance(runs.weights(resume(half.folder.path, ["train.train_epochs=2"])), stored) < 1e-5


def test_a_run_with_an_adapter_is_a_source_of_merged_weights(runs):
    trainer = runs.train("model=dict(plugins=dict(lora=LoRA(rank=2, alpha=6)))", overrides=EAGER)
    x = np.random.default_rng(0).normal(size=(5, 4)).astype(np.float32)
    expected = trainer.model.outputs({"input": x})["pred"]
    LoRA(rank=2).apply(adapted := MLP(4, 3, [8]))
    run = trainer.folder.path
    for network, source in (
        (MLP(4, 3, [8]), run),
        (adapted, run),
        (MLP(4, 3, [8]), run / "ckpts/step-12/model.safetensors"),
    ):
        np.testing.assert_allclose(load_weights(network, source)(mindspore.Tensor(x)).asnumpy(), expected, atol=1e-5)


def test_a_resume_cannot_add_remove_or_rescale_an_adapter(runs):
    quick = [*EAGER, "train.train_epochs=1"]
    adapted, plain = runs.train(ADAPTED, NORMED, quick).folder.path, runs.train("", overrides=quick).folder.path
    config = (adapted / "config.py").read_text()
    for change in ("model.plugins.lora=None", "model.plugins.lora.alpha=1"):
        runs.work.refusal(lambda change=change: resume(adapted, [change]), "LoRA(rank=2, alpha=4)", "load_weights")
    runs.work.refusal(lambda: resume(plain, config=runs.config("model=dict(plugins=dict(a=LoRA()))")), "no adapter")
    assert ((adapted / "config.py").read_text(), os.listdir(adapted / "ckpts")) == (config, ["step-6"])


def test_a_users_plug_in_acts_in_training_and_in_inference(runs):
    above = """
class Widen(Plugin):
    def change(self, name, layer):
        if isinstance(layer, nn.ReLU):
            return nn.SequentialCell(nn.Tanh(), nn.Dense(8, 8))
"""
    trainer = runs.train("model=dict(plugins=dict(widen=Widen()))", above, EAGER)
    assert "body.2.1.weight" in runs.weights(trainer)
    assert evaluate(trainer.folder.path)["loss"] == pytest.approx(trainer.latest["eval/loss"])
    runs.work.refusal(lambda: resume(trainer.folder.path, ["model.plugins.widen=None"]), "body.2.1.weight")


def test_an_adapter_suits_a_network_with_a_buffer(runs):
    above = "def buffered():\n    network = MLP(4, 3)\n    network.register_buffer('fixed', ops.ones(2))\n    return network"
    trainer = runs.train("model=dict(wrapper=buffered(_replace_=True), plugins=dict(a=LoRA()))", above, EAGER)
    assert "fixed" in load_file(trainer.folder.path / "base.safetensors")


@pytest.mark.parametrize(("result", "words"), [(nn.ReLU(), "the network itself"), (True, "returned True")])
def test_a_change_that_cannot_be_made_is_refused(work, result, words):
    class Everywhere(Plugin):
        def change(self, name, layer):
            return result if name or result is not True else None

    work.refusal(lambda: Everywhere().apply(MLP(4, 3)), words)
