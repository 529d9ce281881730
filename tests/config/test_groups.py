"""`_base_` under a key, choices, and files as overrides."""

import itertools
import os
import subprocess
import sys

import pytest

from neko_cfg import diff, explain, instantiate, load_config, show, to_dict
from neko_cfg.tools import options

SMALL = dict(width=8, depth=2, sizes=[1], only_small=True)
LARGE = dict(width=64, depth=2, sizes=[2], head=dict(kind="linear"))


@pytest.fixture
def project(work):
    work.write("model/small.yaml", "width: 8\ndepth: 1\nsizes: [1]\nonly_small: true")
    work.write("model/large.json", '{"width": 64, "sizes": [2], "head": {"_base_": "head/linear.yaml"}}')
    work.python("return Layer(inputs='${seed}', outputs=2)", name="model/layer")
    work.write("model/head/linear.yaml", "kind: linear")
    work.write("model/head/deep.yaml", "kind: deep\nwidth: ${..width}")
    work.write("main.yaml", "seed: 1\nname: x\nnothing: null\nmodel:\n  _base_: model/small.yaml\n  depth: 2")
    return work


@pytest.mark.parametrize(
    "overrides, model",
    [
        ([], SMALL),
        (["model=large"], LARGE),
        (["model=large.json"], LARGE),
        (["model=small", "model=large"], LARGE),
        (["model.width=5", "model=large"], LARGE | dict(width=5)),
        (["model.head=deep", "model=large"], LARGE | dict(head=dict(kind="deep", width=64))),
        (["model=@model/large"], LARGE),
        (["model.sizes=@model/head/linear"], SMALL | dict(sizes=dict(kind="linear"))),
        (["model.head=@model/head/deep", "model=large"], LARGE | dict(head=dict(kind="deep", width=64))),
        (["model={'width': 3}"], SMALL | dict(width=3)),
        (["model=null"], None),
        (["model=${seed}"], 1),
    ],
)
def test_an_override_takes_a_choice_or_a_file(project, overrides, model):
    assert to_dict(load_config("main.yaml", overrides))["model"] == model


@pytest.mark.parametrize(
    "child, overrides, model",
    [
        ("{width: 3}", ["model=large"], LARGE | dict(width=3)),
        ("{_base_: model/large}", [], LARGE),
        ("{_base_: model/large}", ["model=small"], SMALL),
        ("{_base_: model/head/linear, _replace_: true}", [], dict(kind="linear")),
        ("{_base_: '---'}", [], dict(depth=2)),
        ("{_replace_: true, a: 1}", [], dict(a=1)),
        ("{sizes: {_append_: [9]}, only_small: '---'}", [], dict(width=8, depth=2, sizes=[1, 9])),
        ("{head: {_base_: model/head/deep}}", ["model=large"], LARGE | dict(head=dict(kind="deep", width=64))),
    ],
)
def test_a_child_or_a_file_on_top_edits_and_chooses(project, child, overrides, model):
    project.write("child.yaml", f"_base_: main.yaml\nmodel: {child}")
    project.write("top.yaml", f"model: {child}")
    for file, more in [("child.yaml", []), ("main.yaml", ["@child"]), ("main.yaml", ["@top.yaml"])]:
        assert to_dict(load_config(file, [*overrides, *more]))["model"] == model


def test_only_what_is_chosen_is_read(project):
    project.write("model/small.yaml", "not: [valid")
    assert load_config("main.yaml", ["model=large"]).model == LARGE
    project.write("outer.yaml", "net: {inner: {_base_: model/small.yaml}}")
    assert load_config("outer.yaml", ["net=@model/head/linear"]) == dict(net=dict(kind="linear"))


def test_the_file_lies_over_what_parents_have_there(project):
    config = project.inherit("a=dict(kind='old', kept=1)", "a=dict(_base_='model/head/linear')")
    assert config.a == dict(kind="linear", kept=1)


def test_a_file_goes_to_any_key_that_holds_no_text(project):
    config = load_config("main.yaml", ["name=@model/large", "nothing=@model/layer", "+new=@model/head/linear"])
    assert (config.name, config.new.kind) == ("@model/large", "linear")
    assert instantiate(config.nothing) == project.toys.Layer(1, 2)


def test_each_use_of_a_file_is_its_own_object_and_its_own_choice(project):
    body = "net = dict(_base_='model/layer.py')\nreturn dict(seed=1, a=net, b=net, c=[dict(d=net)] * 2)"
    built = instantiate(project.load(body, overrides=["c.1.d=small"]))
    assert built["a"] == built["b"] == built["c"][0]["d"] and built["a"] is not built["b"]
    assert built["c"][1]["d"]["width"] == 8


def test_one_call_stays_one_object_in_and_around_a_group(project):
    body = "box = Box()\nnet = Crate(_base_='model/head/linear', part=box)\nreturn dict(a=net, b=net, box=box)"
    built = instantiate(project.inherit(body, "box=dict(k=1)", ["b=deep", "~b.width"]))
    assert built["a"] is built["b"] and built["a"].options == dict(kind="deep", part=built["box"])
    assert built["box"].options == dict(k=1)


@pytest.mark.parametrize("chosen", ["other: 1", "part: {size: 9}"])
@pytest.mark.parametrize("form", ["Box(size=0, sizes=[0])", "Layer(0, 0)"])
@pytest.mark.parametrize("uses", list(itertools.product(["box=%s", "a=dict(part=%s)", "b=dict(part=%s)"], repeat=2)))
def test_the_last_child_wins_at_whichever_use_it_edits_a_shared_call(work, chosen, form, uses):
    key = "size" if "size" in form else "inputs"
    work.write("net/one.yaml", chosen.replace("size", key))
    work.write("net/plain.yaml", "other: 1")
    groups = "a=dict(_base_='net/one', part=box), b=dict(_base_='net/plain', part=box)"
    work.python(f"box = {form}\nreturn dict({groups}, box=box)", name="base")
    work.python(f"_base_='base.py', {uses[0] % f'dict({key}=1)'}", name="middle")
    config = work.load(f"_base_='middle.py', {uses[1] % f'dict({key}=2)'}")
    built = instantiate(config)
    assert config.box[key] == 2 and built["a"]["part"] is built["b"]["part"] is built["box"]


def test_a_list_of_a_shared_call_is_extended_once_or_refused(work):
    work.write("net/one.yaml", "other: 1")
    work.python("box = Box(sizes=[0])\nreturn dict(a=dict(_base_='net/one', part=box), box=box)", name="base")
    work.python("_base_='middle.py', box=dict(sizes=dict(_append_=[2]))")
    work.python("_base_='base.py', a=dict(part=dict(k=1))", name="middle")
    assert load_config("main.py").box.sizes == [0, 2]
    work.python("_base_='base.py', a=dict(part=dict(sizes=[1]))", name="middle")
    work.refusal(lambda: load_config("main.py"), "box.sizes", "middle.py", "whole list")


def test_groups_in_positional_arguments_lists_and_behind_references(project):
    project.write("steps/short.yaml", "[1]")
    project.write("steps/long.yaml", "[1, 2, 3]")
    parent = (
        "x=Layer(dict(_base_='steps/short'), 2), m=dict(_base_='model/large'), alias='${shared:m.head}', copy='${m}'"
    )
    config = project.inherit(
        parent, "alias=dict(k=1), copy=dict(head=dict(_base_='model/small', _replace_=True))", ["x.inputs=long"]
    )
    assert (config.x.inputs, config.m.head) == ([1, 2, 3], dict(kind="linear", k=1))
    assert config["copy"].head == SMALL | dict(depth=1)
    assert [group.key for group in options(config).groups] == ["x.inputs", "m", "m.head"]


def test_a_file_on_top_sets_module_variables(work):
    work.python("n=size", "size = 1", name="base")
    work.python("", "import base\nbase.size = 2", name="middle")
    work.python("", "import base\nbase.size = 3", name="top")
    assert (load_config("base.py", ["@middle"]).n, load_config("base.py", ["@middle", "@top"]).n) == (2, 3)


def test_a_file_is_sought_from_the_working_directory_and_then_beside_the_config(project, monkeypatch):
    project.write("elsewhere/model/large.yaml", "mine: true")
    monkeypatch.chdir("elsewhere")
    assert load_config("../main.yaml", ["model=@model/large"]).model == dict(mine=True, depth=2)
    assert load_config("../main.yaml", ["model=large"]).model == LARGE
    assert load_config("../main.yaml", ["model=@model/head/linear"]).model.kind == "linear"


def test_a_choice_is_never_hidden_by_a_call_written_over_it(project):
    project.write("child.yaml", "_base_: main.yaml\nmodel: {_target_: toys.Box}")
    project.refusal(lambda: load_config("child.yaml", ["model=layer"]), "Layer", "Box", "child.yaml:2")
    assert instantiate(load_config("child.yaml", ["model=@model/layer"]).model) == project.toys.Layer(1, 2)


def test_a_choice_may_be_left_to_the_user(project):
    project.write("open.yaml", "model:\n  _base_: model/???")
    project.refusal(lambda: load_config("open.yaml"), "needs a choice", "large, layer, small", "open.yaml:2")
    assert load_config("open.yaml", ["model=small"]).model.width == 8
    assert options("open.yaml").choices_table() == "model  large  layer  small  *???\n"


@pytest.mark.parametrize(
    "files, overrides, words",
    [
        ({}, ["model=larg"], ["no choice 'larg'", "large, layer, small", "did you mean 'large'"]),
        ({}, ["model=@model/lage"], ["no config file", "mean 'model/large'"]),
        ({}, ["@absent"], ["no config file 'absent'", "override '@absent'"]),
        ({}, ["modle=@model/large"], ["did you mean 'model'"]),
        ({}, ["+model._base_=model/large.json"], ["key=@file"]),
        ({"model/large.yaml": ""}, ["model=large"], ["large.yaml or large.json"]),
        ({"model/small.yaml": "again: {_base_: small.yaml}"}, [], ["small.yaml -> small.yaml"]),
        ({"model/small.yaml": "_base_: ../main.yaml"}, [], ["contains itself"]),
    ],
)
def test_a_faulty_choice_is_refused_with_its_fix(project, files, overrides, words):
    for name, text in files.items():
        project.write(name, text)
    project.refusal(lambda: load_config("main.yaml", overrides), *words)


def test_groups_that_multiply_are_refused(work, monkeypatch):
    monkeypatch.setattr("neko_cfg.config.limits.COPIED_VALUES", 5_000)
    for level in range(12):
        work.write(f"f{level}.yaml", "".join(f"k{key}: {{_base_: f{level + 1}.yaml}}\n" for key in range(9)))
    work.refusal(lambda: load_config("f0.yaml"), "groups expand to more than")


def test_a_loaded_config_refuses_a_choice_and_takes_a_file(project):
    loaded = load_config("main.yaml")
    project.refusal(lambda: load_config(loaded, ["model=large"]), "already loaded")
    assert load_config(loaded, ["model=@model/head/linear"]).model == dict(kind="linear")


@pytest.mark.parametrize("form", ["py", "yaml", "json"])
def test_a_saved_config_needs_no_file(project, form):
    chosen = load_config("main.yaml", ["model=large"])
    project.write(f"saved.{form}", show(chosen, format=form))
    os.rename("model", "gone")
    assert diff(f"saved.{form}", chosen) == []


def test_the_tools_name_the_choice(project):
    text = str(explain("main.yaml", "model.head.kind", ["model=large"]))
    assert "model=large    override 'model=large'\n  model.head=linear    model/large.json:1" in text
    assert "the choice small, main.yaml:5" in show("main.yaml")
    listed = project.neko("show", "main.yaml", "model=large", "--choices")
    assert listed == "model       *large  layer  small\nmodel.head  deep  *linear\n"
    assert project.neko("check", "main.yaml", "@model/head/linear") == "main.yaml: no problems\n"
    assert options("main.yaml").keys == {
        "seed": "1",
        "name": "'x'",
        "nothing": "None",
        "model.width": "8",
        "model.depth": "2",
        "model.sizes": "[1]",
        "model.only_small": "True",
    }


@pytest.mark.parametrize(
    "words, offered",
    [
        (["show", "main.yaml", ""], ["model=", "seed=", "name=", "nothing=", "model."]),
        (["check", "main.yaml", "model", "=", "la"], ["large", "layer"]),
        (["show", "main.yaml", "model", "=", "large", "model.head", "="], ["deep", "linear"]),
        (["explain", "main.yaml", "model.w"], ["model.width"]),
        (["show", "absent.yaml", ""], []),
    ],
)
def test_completion_as_bash_asks_for_it(project, words, offered):
    asked = dict(_NEKO_COMPLETE="complete_bash", COMP_WORDS="\n".join(["neko", *words]), COMP_CWORD=str(len(words)))
    assert project.neko(env=os.environ | asked).split() == offered


def test_completion_as_zsh_asks_for_it(project):
    asked = dict(_NEKO_COMPLETE="complete_zsh", _TYPER_COMPLETE_ARGS="neko show main.yaml model=s")
    assert '(("model=small"))' in project.neko(env=os.environ | asked)


def test_a_plain_config_imports_no_reader_of_a_dialect(work):
    work.python("a=1")
    code = "import sys, neko_cfg; neko_cfg.load_config('main.py'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert [name for name in modules if ".readers" in name or name.endswith("choosing")] == []


def test_every_file_override_is_taken_whatever_comes_before_it(project):
    overrides = ["seed=2", "model=@model/large", "model.sizes=@model/head/linear", "nothing=@model/head/linear"]
    config = load_config("main.yaml", overrides)
    assert config.nothing == config.model.sizes == dict(kind="linear")


@pytest.mark.parametrize("path", ["copy", "copy.sizes"])
def test_a_file_goes_to_a_key_that_refers_to_a_group(project, path):
    project.write("child.yaml", "_base_: main.yaml\ncopy: ${model}")
    config = to_dict(load_config("child.yaml", [f"{path}=@model/head/linear"]))
    assert config["model"] == SMALL
    assert config["copy"] == (dict(kind="linear") if path == "copy" else SMALL | dict(sizes=dict(kind="linear")))


def test_a_file_that_replaces_a_call_inherits_nothing_beneath_the_group(project):
    project.write("root.yaml", "seed: 1\nmodel: {old: 1}")
    project.write("child.yaml", "_base_: root.yaml\nmodel: {_base_: model/small.yaml, _target_: toys.Box}")
    assert instantiate(load_config("child.yaml", ["model=@model/layer"]).model) == project.toys.Layer(1, 2)


@pytest.mark.parametrize("beneath, model", [("seed: 1", {}), ("model: {old: 1}", {"old": 1})])
def test_a_group_with_no_file_holds_what_the_parents_have_there(work, beneath, model):
    work.write("root.yaml", beneath)
    assert load_config(work.write("child.yaml", "_base_: root.yaml\nmodel: {_base_: '---'}")).model == model


def test_a_circle_through_two_groups_shows_its_chain(work):
    work.write("a.yaml", "x: {_base_: b.yaml}")
    work.write("b.yaml", "y: {_base_: a.yaml}")
    work.refusal(lambda: load_config("a.yaml"), "a.yaml -> b.yaml -> a.yaml")


def test_a_group_in_a_list_inside_a_call_keeps_its_path(project):
    config = project.load("x=Layer(0, outputs=[dict(_base_='model/head/linear')])")
    assert [group.key for group in options(config).groups] == ["x.outputs.0"]


def test_a_file_that_must_wait_for_a_group_holds_up_no_other(project):
    overrides = ["model.head=@model/head/deep", "model=large", "+outer.inner.most=@model/head/linear"]
    assert load_config("main.yaml", overrides).outer.inner.most == dict(kind="linear")
