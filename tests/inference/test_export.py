"""An exported file is checked against NumPy, or against the trained network before it was stored."""

import mindspore
import numpy as np
import onnxruntime
import pytest
from mindspore import nn
from safetensors.numpy import load_file

from neko_cfg.inference.exported import Exported
from neko_cfg.inference.onnx_file import write_onnx
from neko_cfg.models import GPT, MLP, load_weights
from neko_cfg.runs.storage import RunError
from neko_cfg.train import export

QUICK = "evaluator=None, train=dict(train_epochs=1, compile=False), "
POINTS = np.random.default_rng(5).normal(size=(7, 4)).astype(np.float32)
PAIR = """
class Pair(BaseWrapper):
    def __init__(self, spread=0.0):
        super().__init__()
        self.encoder, self.head, self.noise, self.spread = nn.Dense(4, 5), nn.Dense(5, 3), Noise(), spread
    def construct(self, batch):
        features = self.encoder(batch["input"])
        noisy = features + self.noise.normal(features.shape) if self.spread else features
        return {"pred": self.head(noisy), "features": features}
"""


def onnx_outputs(file, **inputs):
    session = onnxruntime.InferenceSession(file)
    return dict(zip([port.name for port in session.get_outputs()], session.run(None, inputs), strict=True))


def dense(weights, name, x):
    return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]


def test_a_wrapper_of_several_networks_exports_its_named_outputs(runs):
    trainer = runs.train(QUICK + "model=dict(wrapper=Pair(_replace_=True))", PAIR)
    features = dense(weights := runs.weights(trainer), "encoder", POINTS)
    outputs = onnx_outputs(export(trainer.folder.path, "onnx"), input=POINTS)
    np.testing.assert_allclose(outputs["features"], features, atol=1e-5)
    np.testing.assert_allclose(outputs["pred"], dense(weights, "head", features), atol=1e-5)
    graph = nn.GraphCell(mindspore.load(str(export(trainer.folder.path, batch_size=7))))
    np.testing.assert_allclose(graph(mindspore.Tensor(POINTS))[1].asnumpy(), features, atol=1e-5)


@pytest.mark.slow
def test_a_wrapper_that_draws_noise_exports_one_network(runs):
    run = runs.train(QUICK + "model=dict(wrapper=Pair(1.0, _replace_=True))", PAIR).folder.path
    runs.work.refusal(lambda: export(run, "onnx"), "random", "--network")
    runs.work.refusal(lambda: export(run, "onnx", network="haed"), "'head'")
    features = np.ones((4, 5), np.float32)
    outputs = onnx_outputs(export(run, "onnx", network="head"), input=features)
    np.testing.assert_allclose(outputs["output"], dense(runs.weights(run), "head", features), atol=1e-5)
    assert load_file(export(run, "safetensors", network="head")).keys() == {"weight", "bias"}


def test_an_adapter_is_merged_in_every_format(runs):
    trainer = runs.train(QUICK + "model=dict(plugins=dict(lora=LoRA(rank=2, alpha=6)))")
    expected = trainer.model.outputs({"input": POINTS})["pred"]
    weights = load_file(file := export(trainer.folder.path, "safetensors"))
    assert file.stat().st_mode == trainer.folder.log_file.stat().st_mode
    assert sorted(weights) == ["body.1.bias", "body.1.weight", "head.bias", "head.weight"]
    np.testing.assert_allclose(dense(weights, "head", dense(weights, "body.1", POINTS).clip(0)), expected, atol=1e-5)
    np.testing.assert_allclose(load_weights(MLP(4, 3, [8]), file)(mindspore.Tensor(POINTS)), expected, atol=1e-5)
    outputs = onnx_outputs(export(trainer.folder.path, "onnx"), input=POINTS)
    np.testing.assert_allclose(outputs["pred"], expected, atol=1e-5)


def test_a_merge_that_changes_the_network_writes_nothing(runs):
    above = "class Squared(nn.Dense):\n    def construct(self, x):\n        return self.matmul(x, self.weight**2)"
    trainer = runs.train(QUICK + "model=dict(wrapper=Squared(4, 3, _replace_=True), plugins=dict(a=LoRA()))", above)
    with pytest.raises(RunError, match="merging"):
        export(trainer.folder.path, "safetensors", "out.safetensors")
    assert not (runs.work.root / "out.safetensors").exists()


def test_a_network_of_token_ids_exports(runs):
    trainer = runs.train(
        QUICK
        + "model=dict(wrapper=nn.SequentialCell(nn.Embedding(3, 2), nn.Flatten(), nn.Dense(8, 3), _replace_=True)),"
        "data_train=dict(one=BaseDataset(ArraySource(input=np.arange(32).reshape(8, 4) % 3, label=np.arange(8) % 3, _replace_=True)))"
    )
    ids, weights = np.array([[2, 1, 0, 2]] * 6, np.int32), runs.weights(trainer)
    expected = dense(weights, "2", weights["0.embedding_table"][ids].reshape(6, 8))
    np.testing.assert_allclose(
        onnx_outputs(export(trainer.folder.path, "onnx"), input=ids)["pred"], expected, atol=1e-5
    )


def layers_that_the_exporter_lacks():
    return nn.SequentialCell(
        nn.GroupNorm(2, 4, gamma_init="ones", beta_init=-3),
        nn.MaxPool2d(3, 2, "pad", 1),
        nn.Upsample(scale_factor=2.0, recompute_scale_factor=True),
        nn.Conv2dTranspose(4, 2, 3, 2),
        nn.Upsample(size=(15, 17), mode="bilinear"),
        nn.GELU(approximate=False),
    )


@pytest.mark.parametrize(
    ("make", "shape", "dtype"),
    [(lambda: GPT(11, 8, 8, 1, 2, dropout=0.1), (6,), "int32"), (layers_that_the_exporter_lacks, (4, 5, 8), "float32")],
    ids=["gpt", "rewritten layers"],
)
@pytest.mark.slow
def test_onnx_takes_any_batch_size(tmp_path, make, shape, dtype):
    network, file = make().set_train(False), tmp_path / "net.onnx"
    x = (np.random.default_rng(1).random((9, *shape)) * 10).astype(dtype)
    expected = network(mindspore.Tensor(x)).asnumpy()
    assert write_onnx(Exported(network, {"x": (shape, dtype)}, ["y"]), file, None) == []
    np.testing.assert_allclose(onnx_outputs(file, x=x)["y"], expected, atol=1e-5)
    assert onnxruntime.InferenceSession(file).get_outputs()[0].shape[0] == "batch"


class ByBatchSize(nn.Cell):
    def construct(self, x):
        return x * (1 / x.shape[0])


def test_a_graph_that_depends_on_the_batch_size_keeps_a_fixed_one(tmp_path):
    exported, file = Exported(ByBatchSize(), {"x": ((4,), "float32")}, ["y"]), tmp_path / "net.onnx"
    assert "--batch-size" in write_onnx(exported, file, None)[0]
    assert onnxruntime.InferenceSession(file).get_inputs()[0].shape == [1, 4]
    assert write_onnx(exported, file, 7) == []
    np.testing.assert_allclose(onnx_outputs(file, x=POINTS)["y"], POINTS / 7, atol=1e-6)
