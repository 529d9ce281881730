import json

import pytest

from neko_cfg import diff, explain, instantiate, load_config, show, to_dict

AWKWARD = """
    box = Box((3, 3), big=1e999, text='图像\\n---', number='1e3', kind=Layer, colour=Colour.RED, dtype=mindspore.float32)
    return dict(n=1, a=box, b=[box], half=partial(Layer, inputs='$<n>'), secret='${oc.env:NEKO_SECRET}', path=HERE, **{'not a name': {1: ()}})
"""


@pytest.mark.parametrize("format", ["py", "yaml"])
def test_a_written_config_loads_in_a_new_process(work, format, monkeypatch):
    monkeypatch.setenv("NEKO_SECRET", "hunter2")
    original = work.python(AWKWARD, "import mindspore, pathlib\nHERE = pathlib.Path('a/b')")
    text = show(original, ["n=2"], format)
    assert "hunter2" not in text
    work.write(f"written.{format}", text)
    code = "import sys, neko_cfg; built = neko_cfg.instantiate(neko_cfg.load_config(sys.argv[1])); box = built.pop('a')"
    code += "; print(built.pop('b')[0] is box, vars(box), built)"
    expected = instantiate(load_config(original, ["n=2"]))
    box = expected.pop("a")
    assert (
        work.script("-c", code, f"written.{format}").strip() == f"{expected.pop('b')[0] is box} {vars(box)} {expected}"
    )
    assert list(map(str, diff(original, f"written.{format}"))) == ["~ n: 1 -> 2"]


def test_the_python_form_is_what_a_person_would_write(work):
    assert show(
        work.python("box = Box()\nreturn dict(a=partial(Layer, 1, bias=box), b=box.size)"), format="py"
    ).endswith(
        "from functools import partial\nfrom toys import Box, Layer\n\n\ndef make_cfg():\n    bias = Box()\n"
        "    return dict(\n        a=partial(Layer, 1, bias=bias),\n        b=bias.size,\n    )\n"
    )


def test_helpers_lambdas_and_classes_are_carried(work):
    above = """
        import math
        scale = 2
        def scaled(x, plus=math.pi):
            return round(x * scale + plus)
        class Doubler:
            def __call__(self, x):
                return scaled(x)
        """
    work.python("a=scaled(1), b=Doubler()", above, name="base")
    body = "n = five()\nreturn dict(_base_=[base], fs=[lambda: scale, lambda: n, lambda: base.scale] + [lambda k=k: k for k in (1.5, 2.5)])"
    work.write("written.py", show(work.python(body, "import base\nbase.scale = 10\nscale = 3"), format="py"))
    for name in ("base.py", "main.py"):
        (work.root / name).unlink()
    built = instantiate(load_config("written.py"))
    assert (built["a"], built["b"](2), [f() for f in built["fs"]]) == (13, 23, [3, 5, 10, 1.5, 2.5])


@pytest.mark.parametrize("format", ["py", "yaml"])
def test_edits_that_wait_are_written_too(work, format):
    config = work.inherit(
        "t=dict(a=1, b=1), x='${t}', y={'_target_': 'toys.Layer', '_args_': [1, 2]}",
        "x=dict(a='---'), y=dict(outputs=3)",
    )
    built = instantiate(load_config(work.write(f"written.{format}", show(config, format=format)), ["t.b=2"]))
    assert (built["x"], built["y"].outputs) == ({"b": 2}, 3)


@pytest.mark.parametrize(
    "body, format",
    [
        ("box = Box()\nbox.grow()\nreturn dict(a=dict(x=box))", "py"),
        ("a=dict(x=lambda: 1)", "yaml"),
        ("a=dict(x='{{fileDirname}}')", "json"),
    ],
)
def test_what_cannot_be_written_is_refused_by_key(work, body, format):
    work.refusal(lambda: show(work.python(body), format=format), "a.x", "cannot be written", "main.py:")


def test_the_tree_and_json_forms_show_the_values(work):
    config = work.python("return dict(\n  x=partial(Layer, 1,\n  bias=(1, 2)))")
    assert [" ".join(line.split()) for line in show(config).splitlines()] == [
        "x: Layer (partial) # main.py:8", "inputs: 1 # main.py:8", "bias: (1, 2) # main.py:9",
    ]  # fmt: skip
    assert json.loads(show(config, format="json"))["x"]["_target_"] == "toys.Layer"


def test_explain_says_who_set_a_key(work):
    work.write("a.yaml", "base: 1\nrate: ${base}\ngroup:\n  lr: 0.1\n  gone: 1\nuser: lr ${group.lr}")
    work.write("b.yaml", "_base_: a.yaml\ngroup:\n  _replace_: true\n  lr: 0.2")
    found = explain("b.yaml", "group.lr", ["group.lr=${rate}"])
    assert found.value == "1"
    assert [(s.value, str(s.origin)) for s in found.history] == [
        ("'${rate}'", "override 'group.lr=${rate}'"),
        ("0.2", "b.yaml:4"),
        ("0.1", "a.yaml:4"),
    ]
    assert ([s.key for s in found.passes_through], [s.key for s in found.referrers]) == (["rate", "base"], ["user"])
    assert "a.yaml:5" in str(explain("b.yaml", "group.gone"))
    work.refusal(lambda: explain("b.yaml", "group.rl"), "no key 'rl'")


def test_diff_lists_the_keys_that_differ(work):
    one = work.python("a=Layer(1, 2), b=dict(c=dict(d=1)), f=lambda: n, t=(1,)", "n = 1", name="one")
    other = work.python("a=Layer(1, outputs=3), e=1.0, f=lambda: n, t=[1]", "n = 2", name="other")
    found = diff(one, other)
    assert [(d.key, d.before is None, d.after is None) for d in found] == [
        ("a.outputs", False, False), ("b", False, True), ("f", False, False), ("t", False, False), ("e", True, False),
    ]  # fmt: skip
    assert diff(one, one) == []


def test_reading_yaml_runs_nothing_that_it_names(work):
    work.write("trap.py", "open('sprung', 'w')\nThing = value = int")
    work.write(
        "a.yaml", "custom_imports: [trap]\nx: {_target_: trap.Thing, _args_: [1]}\ny: ${import:trap.value}\nz: a${x}"
    )
    code = """if True:
        import sys, neko_cfg
        for format in ('tree', 'py', 'yaml', 'json'):
            neko_cfg.show('a.yaml', ['x.base=2'], format)
        neko_cfg.diff('a.yaml', 'a.yaml'), neko_cfg.explain('a.yaml', 'y'), neko_cfg.explain('a.yaml', 'z')
        print('mindspore' in sys.modules)"""
    assert work.script("-c", code).strip() == "False"
    assert not (work.root / "sprung").exists()
    assert to_dict(load_config("a.yaml"))["y"] is int


def test_changes_to_other_code_are_carried(work):
    above = "import random, toys\nclass Rate:\n    k = 1\nRate.k = 7\ntoys.Box.size = 3\nrandom.seed(1)"
    work.write(
        "written.py", show(work.python("a=Rate().k, b=Box().size, c=random.randint(0, 999)", above), format="py")
    )
    code = "import neko_cfg; print(neko_cfg.instantiate(neko_cfg.load_config('written.py')))"
    assert work.script("-c", code).strip() == "{'a': 7, 'b': 3, 'c': 137}"


def test_a_copy_of_written_yaml_shares_within_itself(work):
    text = show(work.python("box = Box()\nreturn dict(a=Crate(box, box), b='${a}')"), format="yaml")
    built = instantiate(load_config(work.write("written.yaml", text)))
    assert built["b"].items[0] is built["b"].items[1] is not built["a"].items[0]


@pytest.mark.parametrize("made", ["Box(%d)", "Box(np.eye(200, k=%d))", "Own({%d})"])
def test_diff_looks_inside_objects_that_were_built_while_loading(work, made):
    above = "import numpy as np\nclass Own(Box): pass\nheld = "
    one, again, other = (work.python("x=held", above + made % n, f"c{i}") for i, n in enumerate((1, 1, 2)))
    assert diff(one, again) == [] and "other contents" in str(diff(one, other)[0])
