import pytest
from mindspore import dataset, nn

from neko_cfg import ModuleType, Register, Registry, check, instantiate, load_config, registry, show
from neko_cfg.registry import stock, table


def test_mindformers_operations(work):
    Box = Register.register(ModuleType.HEAD, alias="Lid")(work.toys.Box)
    Register.register_cls(work.toys.Layer)
    assert len([name for name in vars(ModuleType) if name.isupper()]) == 22
    assert Register.get_cls("head", "Lid") is Box
    assert (Register.is_exist("tools", "Layer"), Register.is_exist("head", "Layer"), Register.is_exist("nothing")) == (
        True,
        False,
        False,
    )
    assert vars(Register.get_instance("head", "Lid", 1, k="${raw}")) == dict(items=(1,), options={"k": "${raw}"})
    layer = Register.get_instance_from_config(dict(type="Layer", inputs=1), default_args=dict(inputs=9, outputs=2))
    assert (layer.inputs, layer.outputs) == (1, 2)


def test_build_functions(work):
    config = load_config(
        dict(rate=0.1, steps=[dict(type="RandomHorizontalFlip", prob="${rate}"), dict(type="HWC2CHW")])
    )
    flip, _ = registry.build_transforms(config.steps)
    assert (type(flip), flip.prob, config.steps[0].type) == (
        dataset.vision.RandomHorizontalFlip,
        0.1,
        "RandomHorizontalFlip",
    )
    assert registry.build_loss(class_name="MSELoss", reduction="sum").average is False
    assert registry.build_model() is None
    assert type(registry.build_optim(dict(type="Adam"), dict(params=nn.Dense(1, 1).trainable_params()))) is nn.Adam


def test_mmcv_form_leaves_nested_types_alone(work):
    parts = Registry("parts")
    parts.register_module(name=["Box", "Case"], module=work.toys.Box)
    parts.register_module()(work.toys.Crate)
    built = parts.build(dict(type="Case", inner=dict(type="Crate")))
    assert built.options == {"inner": {"type": "Crate"}}
    assert ("Crate" in parts, parts.get("Absent"), sorted(parts)) == (True, None, ["Box", "Case", "Crate"])
    assert instantiate({"_target_": "Box", "type": "plain"}).options == {"type": "plain"}


def test_names_as_targets():
    built = instantiate({"a": {"_target_": "Dense", "_args_": [1, 2]}, "b": {"_target_": "loss:MSELoss"}})
    assert (type(built["a"]), type(built["b"])) == (nn.Dense, nn.MSELoss)
    assert all(callable(load()) for kind in table.kinds() for load in table.names(kind).values())


@pytest.mark.parametrize(
    "name, words",
    [
        ("Dens", ["'Dense'"]),
        ("loss:Adam", ["optimizer:Adam"]),
        ("los:MSELoss", ["'loss'"]),
        ("Resize", ["step:Resize", "transforms:Resize"]),
    ],
)
def test_unknown_and_ambiguous_names(work, name, words):
    work.write("a.yaml", f"x:\n  _target_: {name}")
    work.refusal(lambda: instantiate(load_config("a.yaml")), "a.yaml:2", *words)
    assert len(check("a.yaml")) == 1


def test_clashes(work):
    for _ in range(2):  # as when a notebook cell runs again

        @Register.register("models")
        class LeNet:
            pass

    assert Register.get_cls("models", "LeNet") is LeNet
    work.refusal(
        lambda: Register.register_cls(work.toys.Box, "models", "LeNet"), "toys.Box", "test_clashes", "force=True"
    )
    Register.register_cls(work.toys.Box, "models", "LeNet", force=True)
    assert Register.get_cls("models", "LeNet") is work.toys.Box


def test_entry_points(work):
    work.write("extra-1.0.dist-info/METADATA", "Name: extra\nVersion: 1.0")
    work.write("extra-1.0.dist-info/entry_points.txt", "[neko_cfg.packaging]\nChest = toys:Box")
    stock.plugins.cache_clear()
    try:
        assert type(instantiate({"_target_": "packaging:Chest"})) is work.toys.Box
    finally:
        stock.plugins.cache_clear()


def test_a_name_registered_in_a_config_survives_writing(work):
    above = "from neko_cfg import Register\n@Register.register('models')\nclass Mine:\n    kind = 'mine'"
    work.write("written.py", show(work.python("x={'_target_': 'Mine'}", above), format="py"))
    code = "import sys, neko_cfg; print(neko_cfg.instantiate(neko_cfg.load_config('written.py').x).kind, 'mindspore' in sys.modules)"
    assert work.script("-c", code).split() == ["mine", "False"]


def test_check_understands_typed_slots(work):
    config = work.repository / "cfgs/yaml/train/classify/registered_names.yaml"
    problems = check(config, ["+train.optimizer.lr=1", "data_train.dataset1.source.type=Digit"])
    assert ["'Digits'" in str(problems[0]), "'learning_rate'" in str(problems[1])] == [True, True]
