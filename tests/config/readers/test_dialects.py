"""mmengine's and MindFormers' files. The wanted values are those of mmengine 0.10.7 and of MindFormers' merge."""

import pytest

from neko_cfg import explain, instantiate, load_config, show, to_dict

LAZY = "from mmengine.config import read_base\nwith read_base():\n    from .base.net import *\n"
NET = """
    import absent.layers
    from absent.nets import Net as Network
    model = dict(type=Network, head=dict(type=absent.layers.Head, a=1), sizes=[1])
    _hidden = 1
"""
HEAD = dict(type="absent.layers.Head", a=1)

EDITS = [
    ("", HEAD),
    ("model.head.b = 2", HEAD | dict(b=2)),
    ("model.update(head=dict(b=2))", HEAD | dict(b=2)),
    ("model.merge(dict(head=dict(b=2)))", HEAD | dict(b=2)),
    ("model.merge(dict(head=dict(_delete_=True, b=2)))", dict(b=2)),
    ("model.head = dict(b=dict(c=1))\nmodel.head.update(b=dict(d=2))", dict(b=dict(c=1, d=2))),
    ("model.head.pop('absent')\nmodel['head'].pop('a')", dict(type="absent.layers.Head")),
    ("model = dict(head=dict(b=1))\nmodel.update(head=dict(c=2))", dict(c=2)),
    ("import os.path as osp\nmodel.head.a = osp.join('x', 'y')", HEAD | dict(a="x/y")),
]


@pytest.mark.parametrize("edit, head", EDITS)
def test_read_base_needs_no_package(work, edit, head):
    work.write("base/net.py", NET)
    config = to_dict(load_config(work.write("child.py", LAZY + edit)))
    assert (list(config), config["model"]["head"]) == (["model", "_hidden"], head)


def test_each_reader_of_a_parent_gets_a_copy(work):
    work.write("base/net.py", NET)
    work.write("other.py", LAZY + "model.head.a = 2")
    config = load_config(work.write("child.py", LAZY + "    from other import model as second\nmodel.head.b = 3"))
    assert (config.model.head, config.second.head) == (HEAD | dict(b=3), HEAD | dict(a=2))
    assert "child.py:5" in str(explain(config, "model.head.b")) and "net.py:4" in str(explain(config, "model.sizes"))


@pytest.mark.parametrize("form", ["py", "yaml"])
def test_imports_are_names_until_building(work, form):
    config = load_config(work.write("a.py", "from toys import Box, Colour\nx = dict(type=Box, colours=[Colour.RED])"))
    for each in (config, load_config(work.write(f"saved.{form}", show(config, format=form)))):
        assert to_dict(each) == dict(x=dict(type="toys.Box", colours=["toys.Colour.RED"]))
        assert instantiate(each) == dict(x=dict(type=work.toys.Box, colours=[work.toys.Colour.RED]))


def test_a_file_that_computes_with_its_imports_still_runs_them(work):
    assert load_config(work.write("a.py", "import toys\nx = dict(type=toys.Box, n=toys.five())")).x.n == 5


@pytest.mark.parametrize(
    "text, words",
    [
        (LAZY + "x = Network()", ["absent.nets.Net is only a name", "child.py:4"]),
        (LAZY + "x = 1 if absent.FLAG else 2", ["absent.FLAG is only a name"]),
        (LAZY + "from absent import *", ["import *` is not read"]),
        (LAZY + "from .base.net import model", ["inside `with read_base():`"]),
        (LAZY + "    from .base.nett import *", ["no parent config .base.nett", "child.py:4"]),
        (LAZY + "    from .child import *", ["child.py -> child.py"]),
        (LAZY + "_base_ = []", ["cannot be mixed"]),
        ("_base_ = 'mmdet::a.py'", ["package::path is not read"]),
        ("x = '{{$UNSET_HERE:}}'", ["UNSET_HERE is empty or not set", "child.py:1"]),
        ("x = {{'$UNSET_HERE:exit()'}}", ["no Python literal"]),
    ],
)
def test_what_is_not_read_is_refused(work, text, words):
    work.write("base/net.py", NET)
    work.refusal(lambda: load_config(work.write("child.py", text)), *words)


def test_update_and_merge_through_base_go_deep(work):
    work.write("p.py", "a = dict(z=dict(p=1))\nb = dict(z=dict(p=1))")
    text = "_base_ = 'p.py'\n_base_.a.update(z=dict(q=2))\n_base_.b.merge(dict(z=dict(_delete_=True, q=2)))"
    assert load_config(work.write("c.py", text)) == dict(a=dict(z=dict(p=1, q=2)), b=dict(z=dict(q=2)))


@pytest.mark.parametrize(
    "name, text",
    [
        ("a.py", "n = {{'$COUNT:80'}} + 0\nm = {{'$UNSET_HERE:1.5'}}\nroot = '{{$UNSET_HERE:data}}' + '/{{$COUNT:}}'"),
        ("a.yaml", "n: {{$COUNT:80}}\nm: {{'$UNSET_HERE:1.5'}}\nroot: '{{$UNSET_HERE:data}}/{{$COUNT:}}'"),
    ],
)
def test_environment_placeholders_are_filled_in(work, monkeypatch, name, text):
    monkeypatch.setenv("COUNT", "20")
    assert repr(to_dict(load_config(work.write(name, text)))) == repr(dict(n=20, m=1.5, root="data/20"))


def test_mindformers_joins_parents_by_section_and_the_child_deeply(work):
    work.write("root.yaml", "run: {a: 0}")
    work.write("one.yaml", "base_config: root.yaml\nopt: {type: SGD, momentum: 0.9}\nrun: {b: 1}\ndata: {n: 1}")
    work.write("two.yaml", "base_config: root.yaml\nopt: {type: AdamW, lr: 0.1}")
    config = load_config(work.write("child.yaml", "base_config: [one.yaml, two.yaml]\nopt: {lr: 0.2}"))
    assert config == dict(opt=dict(type="AdamW", lr=0.2), run=dict(a=0), data=dict(n=1))


@pytest.mark.parametrize(
    "anchored", ["x" * 100_000, "[" + "x" * 100_000 + "]", "{? " + "x" * 100_000 + ": 1}"], ids=len
)
def test_aliases_of_a_long_text_are_refused(work, anchored):
    path = work.write("a.yaml", f"a: &a {anchored}\nb: [{','.join(['*a'] * 20_000)}]")
    work.refusal(lambda: load_config(path), "characters", "a.yaml:2")


@pytest.mark.parametrize("name, text", [("a.py", "key = '{{$HUB_TOKEN:}}'"), ("a.yaml", "key: {{$HUB_TOKEN:none}}")])
def test_a_secret_in_a_placeholder_is_not_written(work, monkeypatch, name, text):
    monkeypatch.setenv("HUB_TOKEN", "hunter2-secret")
    config = load_config(work.write(name, text))
    assert config.key == "hunter2-secret"
    assert "hunter2" not in show(config) + show(config, format="py") + str(explain(config, "key"))
