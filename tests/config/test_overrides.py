import pytest

from neko_cfg import instantiate, load_config, to_dict

BASE = dict(
    n=1, name="x", ref="${n}", sizes=[1, dict(k=2)], group=dict(a=1, b=2), nothing=None, layers={"head.bias": 1}
)


@pytest.mark.parametrize(
    "override, key, value",
    [
        ("n=1e-3", "n", 1e-3),
        ("n=-2", "n", -2),
        ("n=(1, 'a')", "n", (1, "a")),
        ("n={'a': null}", "n", {"a": None}),
        ("n=[a, b c, [1, true], 'x,y']", "n", ["a", "b c", [1, True], "x,y"]),
        ("n=007", "n", "007"),
        ("n=1 # one", "n", "1 # one"),
        ("n=C:\\data\\new", "n", "C:\\data\\new"),
        ("n=", "n", ""),
        ("name=1e3", "name", "1e3"),
        ("name=true", "name", "true"),
        ("name=null", "name", None),
        ("name='None'", "name", "None"),
        ("name=${n}", "name", 1),
        ("ref=2", "ref", 2),
        ("sizes[1].k=5", "sizes", [1, {"k": 5}]),
        ("sizes._append_=[3]", "sizes", [1, {"k": 2}, 3]),
        ("group={'a': 5}", "group", {"a": 5, "b": 2}),
        ("~group.a", "group", {"b": 2}),
        ("+nothing.deep.key=1", "nothing", {"deep": {"key": 1}}),
        ("layers['head.bias']=2", "layers", {"head.bias": 2}),
    ],
)
def test_a_value_is_a_literal_or_else_text(override, key, value):
    result = to_dict(load_config(BASE, [override]))[key]
    assert (result, type(result)) == (value, type(value))


def test_an_override_reaches_through_references(work):
    body = "a=Box(k=1), copy='${a}', alias='${shared:a}'"
    built = instantiate(work.load(body, overrides=["copy.k=2", "alias.j=3"]))
    assert (built["a"].options, built["copy"].options) == ({"k": 1, "j": 3}, {"k": 2, "j": 3})


def test_a_named_target_decides_when_it_is_built(work):
    work.write("a.yaml", "x: {_target_: toys.Layer, _args_: [1, 2]}")
    assert instantiate(load_config("a.yaml", ["x.outputs=5"]).x).outputs == 5
    work.refusal(lambda: instantiate(load_config("a.yaml", ["x.bais=0"])), "x.bais=0", "'bias'")


@pytest.mark.parametrize(
    "override, words",
    [
        ("n", ["key.path=value"]),
        ("~n=1", ["not an override"]),
        ("a..b=1", ["not an override"]),
        ("layre.bias=1", ["'layer'", "+layre.bias"]),
        ("layer.bais=1", ["'bias'"]),
        ("outputs=1", ["layer.outputs"]),
        ("wide.colour=1", ["no key 'colour'"]),
        ("~absent", ["no key 'absent'"]),
        ("n.deeper=1", ["finished int"]),
        ("built.k=1", ["built while its file loaded", "main.py:8"]),
    ],
)
def test_a_faulty_override_is_refused_with_its_fix(work, override, words):
    body = "box = Box()\nbox.grow()\nreturn dict(n=1, layer=Layer(1, 2), wide=Wide(), built=box)"
    work.refusal(lambda: work.load(body, overrides=[override]), repr(override), *words)
