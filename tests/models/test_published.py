"""Published ResNets and GPT-2s.

The logits were recorded in evaluation mode with PyTorch 2.13.0, from timm 1.1.0's `create_model` and transformers
5.27.1's `GPT2LMHeadModel`, on IMAGES and IDS. They are 12 evenly spaced elements of each flattened output.
"""

import json
import shutil

import mindspore
import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file, save_file

from neko_cfg.backend.tensors import arrays_of, tensors_of
from neko_cfg.models import gpt2, pretrained_normalize, pretrained_resnet, resnet18, resnet34, resnet50
from neko_cfg.train import evaluate, export, predict, resume, train

IMAGES = np.random.RandomState(0).standard_normal((2, 3, 96, 128)).astype(np.float32)
IDS = np.array([[464, 2068, 7586, 21831, 18045, 625, 262, 16931, 3290, 13]], np.int32)
LOGITS = {
    "timm/resnet18.a1_in1k": "-7.2829 -5.5239 -6.2508 -6.7668 -9.756 -2.1891 -6.2215 -6.2038 -7.1735 -7.7737 -7.2231 -5.6769",
    "timm/resnet50.a1_in1k": "-10.8659 -6.5276 -2.8398 -8.928 -8.8649 -6.0418 -10.4857 -5.2289 -9.29 -6.5747 -8.9269 -5.9234",
    "distilbert/distilgpt2": "-31.6921 -35.0746 -54.9486 -54.9015 -66.4836 -83.2325 -63.6576 -71.5932 -68.2631 -80.3496 -81.9729 -64.8836",
    "openai-community/gpt2": "-36.2874 -40.7317 -69.7816 -71.3336 -96.8611 -140.7392 -84.4957 -102.8103 -94.4074 -99.7413 -117.4705 -100.9662",
}


@pytest.mark.download
@pytest.mark.parametrize(("name", "make"), list(zip(LOGITS, [resnet18, resnet50, gpt2, gpt2], strict=True)))
def test_logits_equal_pytorchs(name, make):
    logits = make(pretrained=f"hf:{name}")(mindspore.Tensor(IDS if make is gpt2 else IMAGES)).asnumpy().ravel()
    chosen = logits[np.linspace(0, logits.size - 1, 12).astype(int)]
    np.testing.assert_allclose(chosen, np.array(LOGITS[name].split(), float), atol=1e-3, rtol=0)


@pytest.mark.download
@pytest.mark.parametrize("recipe", ["pretrained.py", "lora.py"])
def test_a_fine_tuned_run_resumes_evaluates_predicts_and_exports_without_the_hub(work, monkeypatch, recipe):
    from huggingface_hub import constants

    generator = np.random.default_rng(0)
    for number in range(40):
        name, stripes = ("across", "down")[number % 2], generator.integers(0, 255, (64, 1, 3), np.uint8).repeat(64, 1)
        (work.root / "photos" / name).mkdir(parents=True, exist_ok=True)
        Image.fromarray(stripes.swapaxes(0, 1) if number % 2 else stripes).save(f"photos/{name}/{number}.png")
    config = work.repository / "cfgs/py/train/recipes" / recipe
    run = train(config, ["data_root=photos", "image_size=64", "train.train_epochs=2"]).folder.path
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(work.root / "no cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    resume(run, ["train.train_epochs=3"])
    shutil.copy("photos/down/1.png", "new.png")
    assert evaluate(run)["acc"] == 1
    assert next(iter(predict(run, "new.png")[0].probabilities)) == "down"
    assert load_file(export(run, "safetensors")).keys() == tensors_of(resnet18()).keys()
    assert export(run, "onnx").exists()
    assert ((run / "ckpts/step-6/model.safetensors").stat().st_size < 1e6) == (recipe == "lora.py")


def torchvision_resnet18(classes):
    """Its keys and shapes, each array filled with a number of its own."""
    shapes = {"fc.weight": (classes, 512), "fc.bias": (classes,)}

    def add(convolution, norm, *shape):
        shapes[f"{convolution}.weight"] = shape
        shapes.update({f"{norm}.{name}": shape[:1] for name in ("weight", "bias", "running_mean", "running_var")})

    add("conv1", "bn1", 64, 3, 7, 7)
    for stage, (inputs, width) in enumerate([(64, 64), (64, 128), (128, 256), (256, 512)], 1):
        for block, number in np.ndindex(2, 2):
            name = f"layer{stage}.{block}"
            add(f"{name}.conv{number + 1}", f"{name}.bn{number + 1}", width, width if block or number else inputs, 3, 3)
        if stage > 1:
            add(f"layer{stage}.0.downsample.0", f"layer{stage}.0.downsample.1", width, inputs, 1, 1)
    return {key: np.full(shape, number + 1, np.float16) for number, (key, shape) in enumerate(shapes.items())}


def test_a_resnet_from_a_folder_keeps_its_head_unless_the_classes_differ(work):
    config = work.write("net/config.json", json.dumps({"pretrained_cfg": {"mean": [0.5] * 3, "std": [0.25] * 3}}))
    save_file(file := torchvision_resnet18(7), "net/model.safetensors")
    kept, new = arrays_of(tensors_of(pretrained_resnet("net"))), arrays_of(tensors_of(resnet18(3, pretrained="net")))
    np.testing.assert_array_equal(kept["head.bias"], file["fc.bias"])
    np.testing.assert_array_equal(new["body.9.change.4.moving_variance"], file["layer3.1.bn2.running_var"])
    np.testing.assert_array_equal(new["body.6.shortcut.0.weight"], file["layer2.0.downsample.0.weight"])
    assert new["head.weight"].shape == (3, 512)
    assert pretrained_normalize("net").std.ravel().tolist() == [0.25] * 3
    work.refusal(lambda: resnet34(pretrained="net"), "a resnet18, not a resnet34")
    config.write_text(json.dumps({"architecture": "resnetblur18"}))
    work.refusal(lambda: resnet18(pretrained="net"), "resnetblur18")


def test_a_gpt2_from_a_folder_has_its_sizes_and_its_weights_transposed(work):
    sizes = dict(vocab_size=9, n_positions=5, n_embd=4, n_layer=1, n_head=2)
    config = work.write("net/config.json", json.dumps(sizes))
    shapes = {"wte.weight": (9, 4), "wpe.weight": (5, 4), "h.0.attn.bias": (1, 1, 5, 5)}
    dense = {"attn.c_attn": (4, 12), "attn.c_proj": (4, 4), "mlp.c_fc": (4, 16), "mlp.c_proj": (16, 4)}
    for name, shape in (
        {f"h.0.{name}": shape for name, shape in dense.items()} | dict.fromkeys(["h.0.ln_1", "h.0.ln_2", "ln_f"], (4,))
    ).items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
    generator = np.random.default_rng(0)
    file = {f"transformer.{key}": generator.random(shape, np.float32) for key, shape in shapes.items()}
    save_file(file | {"lm_head.weight": file["transformer.wte.weight"].copy()}, "net/model.safetensors")
    loaded = arrays_of(tensors_of(gpt2("net")))
    np.testing.assert_array_equal(
        loaded["blocks.0.attention.output.weight"], file["transformer.h.0.attn.c_proj.weight"].T
    )
    save_file(file | {"lm_head.weight": file["transformer.wte.weight"] + 1}, "net/model.safetensors")
    work.refusal(lambda: gpt2("net"), "only in the file: lm_head.weight")
    config.write_text(json.dumps(sizes | {"activation_function": "relu"}))
    work.refusal(lambda: gpt2("net"), "activation_function='relu'")
