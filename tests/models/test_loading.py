"""`load_weights` on each kind of file, and runs that outlive the files they began from."""

import json
import shutil
import tracemalloc
import zipfile

import mindspore
import numpy as np
import pytest
from mindspore import nn
from safetensors.numpy import save_file

from neko_cfg.backend.tensors import arrays_of, tensors_of
from neko_cfg.models import MLP, load_weights
from neko_cfg.train import evaluate, export, resume

QUICK = "train=dict(train_epochs=1, compile=False), "


def weights(network):
    return arrays_of(tensors_of(network))


def random_arrays(**shapes):
    generator = np.random.default_rng(0)
    return {key.replace("__", "."): generator.random(shape, np.float32) for key, shape in shapes.items()}


def write_shards(folder, arrays):
    folder.mkdir(parents=True, exist_ok=True)
    places = {key: f"part-{number % 2}.safetensors" for number, key in enumerate(arrays)}
    for shard in set(places.values()):
        save_file({key: arrays[key] for key in arrays if places[key] == shard}, folder / shard)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))


class Mixed(nn.Cell):
    def __init__(self):
        super().__init__()
        self.table, self.conv, self.norm = nn.Embedding(5, 2), nn.Conv1d(2, 3, 2, pad_mode="valid"), nn.BatchNorm1d(3)

    def construct(self, ids):
        return self.norm(self.conv(self.table(ids).transpose(0, 2, 1))[:, :, 0])


def test_pytorchs_names_and_layouts_load(work):
    norm = dict(norm__weight=3, norm__bias=3, norm__running_mean=3, norm__running_var=3)
    file = random_arrays(table__weight=(5, 2), conv__weight=(3, 2, 2), **norm)
    save_file(file | {"norm.num_batches_tracked": np.array(7)}, "torch.safetensors")
    ids = np.array([[1, 4], [3, 0]], np.int32)
    x = np.einsum("btc,oct->bo", file["table.weight"][ids], file["conv.weight"])
    x = (x - file["norm.running_mean"]) / np.sqrt(file["norm.running_var"] + 1e-5)
    given = load_weights(Mixed(), "torch.safetensors")(mindspore.Tensor(ids)).asnumpy()
    np.testing.assert_allclose(given, x * file["norm.weight"] + file["norm.bias"], rtol=1e-5)


def test_a_users_own_parameter_is_not_taken_for_a_norms(work):
    network = nn.Cell()
    network.gamma = mindspore.Parameter(mindspore.ops.ones(3))
    save_file(random_arrays(weight=3), "other.safetensors")
    work.refusal(lambda: load_weights(network, "other.safetensors"), "missing from the file: gamma")


@pytest.mark.parametrize(
    "rename",
    [
        {"fc": "head", "layer1.dense": "body.1"},
        {"fc.": "head.", "layer*.dense": "body.*"},
        lambda key: key.replace("fc", "head").replace("layer1.dense", "body.1"),
    ],
)
def test_renaming(work, rename):
    file = random_arrays(layer1__dense__weight=(4, 4), layer1__dense__bias=4, fc__weight=(4, 4), fc__bias=4)
    save_file(file, "net.safetensors")
    work.refusal(lambda: load_weights(MLP(4, 4, [4]), "net.safetensors"), "4 missing", "4 only in the file")
    loaded = weights(load_weights(MLP(4, 4, [4]), "net.safetensors", rename=rename))
    assert (loaded["head.weight"] == file["fc.weight"]).all()
    assert (loaded["body.1.weight"] == file["layer1.dense.weight"]).all()


def test_a_rename_that_is_unused_or_collides_is_refused(work):
    save_file(random_arrays(first__weight=(2, 2), second__weight=(2, 2)), "net.safetensors")
    network = nn.Dense(2, 2, has_bias=False)
    work.refusal(lambda: load_weights(network, "net.safetensors", rename={"firs": ""}), "'firs'", "'first'")
    work.refusal(lambda: load_weights(network, "net.safetensors", rename={"*": ""}), "both first.weight and second")


def test_shards_load_by_their_folder_and_a_lost_one_changes_nothing(work):
    write_shards(work.root / "model", saved := weights(MLP(4, 3, [8])))
    np.testing.assert_equal(weights(load_weights(MLP(4, 3, [8]), "model")), saved)
    (work.root / "model/part-1.safetensors").unlink()
    before = weights(network := MLP(4, 3, [8]))
    work.refusal(lambda: load_weights(network, "model"), "part-1.safetensors")
    np.testing.assert_equal(weights(network), before)


@pytest.mark.parametrize("format", ["ckpt", "safetensors"])
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "float64"])
def test_each_type_of_float_loads(work, format, dtype):
    values = np.array([[1.5, -0.25], [3.0, 96.0]], np.float32)
    saved = nn.Dense(
        2, 2, mindspore.Tensor(values, getattr(mindspore, dtype)), has_bias=False, dtype=getattr(mindspore, dtype)
    )
    mindspore.save_checkpoint(saved, f"net.{format}", format=format)
    assert (weights(load_weights(nn.Dense(2, 2, has_bias=False), f"net.{format}"))["weight"] == values).all()


def test_a_ckpt_of_a_whole_training_step_gives_what_mindspore_loads(work, monkeypatch):
    monkeypatch.setattr(mindspore.train.serialization, "SLICE_SIZE", 1)  # in KB: the weight is cut into entries
    network = MLP(40, 3, [30])
    step = nn.TrainOneStepCell(nn.WithLossCell(network, nn.MSELoss()), nn.Adam(network.trainable_params()))
    mindspore.save_checkpoint(step, "net.ckpt", append_dict={"epoch_num": 3, "note": "x"}, crc_check=True)
    stock = mindspore.load_checkpoint("net.ckpt")
    assert "moment1.head.weight" in stock
    loaded = weights(load_weights(MLP(40, 3, [30]), "net.ckpt"))
    np.testing.assert_equal(loaded, {key: stock[key].asnumpy() for key in loaded})


def tied():
    network = nn.SequentialCell(nn.Dense(4, 4), nn.Dense(4, 4))
    network[1].weight = network[0].weight
    return network


def test_tied_weights_load_from_one_key_and_not_from_two_that_differ(work):
    mindspore.save_checkpoint(saved := tied(), "tied.ckpt", append_dict={"note": "x"})
    np.testing.assert_equal(weights(load_weights(tied(), "tied.ckpt", skip="note")), weights(saved))
    save_file(weights(nn.SequentialCell(nn.Dense(4, 4), nn.Dense(4, 4))), "apart.safetensors")
    work.refusal(lambda: load_weights(tied(), "apart.safetensors"), "shared in the network", "0.weight and 1.weight")


def test_pickles_and_broken_files_are_refused(work):
    network = nn.Dense(9, 9)
    for name in ("pytorch_model.bin", "lightning.ckpt"):
        with zipfile.ZipFile(name, "w") as archive:
            archive.writestr("data.pkl", "")
        work.refusal(lambda name=name: load_weights(network, name), "pickle", "safetensors")
    for format in ("ckpt", "safetensors"):
        mindspore.save_checkpoint(network, f"whole.{format}", format=format)
        for content in ((work.root / f"whole.{format}").read_bytes()[:-20], b"", b"version https://git-lfs"):
            file = work.write(f"broken.{format}", content)
            work.refusal(lambda file=file: load_weights(network, file), f"broken.{format}")
    work.refusal(lambda: load_weights(network, "timm/resnet18.a1_in1k"), "hf:timm/resnet18.a1_in1k")


@pytest.mark.parametrize("format", ["ckpt", "safetensors"])
def test_loading_holds_one_array_at_a_time(work, format):
    network = nn.SequentialCell([nn.Dense(256, 256) for _ in range(20)])
    mindspore.save_checkpoint(network, f"net.{format}", format=format)
    tracemalloc.start()
    load_weights(network, f"net.{format}")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < (work.root / f"net.{format}").stat().st_size / 4


@pytest.fixture
def hub_cache(work, monkeypatch):
    """A cache of the hub's client, offline, that holds the main branch of me/net."""
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(work.root / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    work.write("cache/models--me--net/refs/main", "a" * 40)
    return work.root / "cache/models--me--net/snapshots" / ("a" * 40)


def test_the_hubs_cache_serves_shards_files_and_revisions(work, hub_cache):
    write_shards(hub_cache, saved := weights(MLP(4, 3, [8])))
    write_shards(hub_cache / "ema", saved)
    save_file(saved, hub_cache / "ema/other.safetensors")
    for name in ("hf:me/net", "hf:me/net/ema@main", f"hf:me/net/ema/other.safetensors@{'a' * 40}"):
        np.testing.assert_equal(weights(load_weights(MLP(4, 3, [8]), name)), saved)
    work.refusal(lambda: load_weights(MLP(4, 3), "hf:me/other"), "me/other", "HF_ENDPOINT")
    work.refusal(lambda: load_weights(MLP(4, 3), "hf:me/net/pytorch_model.bin"), "pickle")


def test_a_run_needs_the_hub_only_for_a_network_that_it_did_not_have(runs, hub_cache):
    write_shards(hub_cache, weights(MLP(4, 5, [8])))
    trainer = runs.train(
        QUICK + "model=dict(wrapper=load_weights(MLP(4, 3, [8]), 'hf:me/net', 'head', _replace_=True))"
    )
    shutil.rmtree("cache")
    assert not (trainer.folder.path / "inputs").exists()
    assert evaluate(trainer.folder.path)["loss"] == pytest.approx(trainer.latest["eval/loss"])
    for epochs in (2, 3):
        assert resume(trainer.folder.path, [f"train.train_epochs={epochs}"]).step == 6 * epochs
    config = runs.config(
        QUICK
        + "model=dict(wrapper=DistillationWrapper(*[load_weights(MLP(4, 3, [8]), 'hf:me/net', 'head') for _ in 'ab'], _replace_=True))"
    )
    runs.work.refusal(lambda: evaluate(trainer.folder.path, config=config), "nor is it cached")


def test_a_run_copies_an_adapters_run_that_its_checkpoints_cannot_stand_in_for(runs):
    first = runs.train(QUICK + "exp_dir='first', model=dict(plugins=dict(lora=LoRA()))")
    above = """
class Probe(nn.Cell):
    def __init__(self):
        super().__init__()
        self.table = load_weights(MLP(4, 3, [8]), "first").body[1].weight.T * 1
        self.head = nn.Dense(8, 3)
    def construct(self, x):
        return self.head(x @ self.table)
"""
    second = runs.train(QUICK + "model=dict(wrapper=Probe(_replace_=True))", above)
    shutil.rmtree(first.folder.path)
    assert evaluate(second.folder.path)["loss"] == pytest.approx(second.latest["eval/loss"])


FLOWERS = """
def flowers(names, kinds=("iris", "rose", "lily")):
    which = np.arange(12) % len(kinds)
    label = np.array([names.index(kinds[one]) for one in which])
    return BaseDataset(ArraySource(classes=names, input=np.eye(4)[which], label=label), batch_size=4)
"""


def on_flowers(runs, network, rate, *arguments, name="tuned"):
    data = f"flowers(*{arguments}, _replace_=True)"
    return runs.train(
        f"exp_dir='{name}', model=dict(wrapper={network}), data_train=dict(one={data}), evaluator=Evaluator({data}, _replace_=True),"
        f"train=dict(compile=False, optimizer=dict(learning_rate={rate}))",
        FLOWERS,
    )


def test_a_loaded_head_keeps_its_classes(runs):
    on_flowers(runs, "MLP(4, 3, [], _replace_=True)", 3.0, ["rose", "lily", "iris"], name="first")
    file = export("first", "safetensors", "first.safetensors")
    for source, names in (("first", ["iris", "lily", "rose"]), (file.name, ["iris", "rose"])):
        network = f"load_weights(MLP(4, 3, []), '{source}', _replace_=True)"
        tuned = on_flowers(runs, network, 1e-6, names, ("iris", "rose"))
        assert (tuned.classes, tuned.latest["eval/acc"]) == (["rose", "lily", "iris"], 1)
    file.unlink()
    assert resume(tuned.folder.path, ["train.train_epochs=3"]).latest["eval/acc"] == 1
    others = (["oak", "ash", "elm"],) * 2
    runs.work.refusal(lambda: on_flowers(runs, network.replace(".safetensors", ""), 1, *others), "'oak'", "skip=")
    new_head = "load_weights(MLP(4, 3, []), 'first', 'head', _replace_=True)"
    assert on_flowers(runs, new_head, 1, *others).classes == others[0]
