import copy
import pickle

import pytest

from neko_cfg import Builder, instantiate, load_config, to_dict


def test_keys_can_be_read_and_assigned(work):
    config = work.load("n=1, group=dict(m='${n}', sizes=[1, dict(k=2)], pair=(1, Box()))")
    group, before = config.group, copy.deepcopy(config)
    config.n = 2
    group.sizes[1].k = 3
    group.sizes.append(4)
    assert (group.m, group["sizes"], group.pair[0], group.get("absent")) == (2, [1, {"k": 3}, 4], 1, None)
    assert type(instantiate(group.pair)[1]) is work.toys.Box
    config.group = dict(only=1)
    del config.n
    assert (config, before.n) == ({"group": {"only": 1}}, 1)
    work.refusal(lambda: config.gruop, "'group'")


def test_inserting_keeps_sharing(work):
    config = work.load("box = Box()\nreturn dict(a=box, items=[box])")
    config["items"].insert(0, 1)
    built = instantiate(config)
    assert built["items"][1] is built["a"]


def test_keywords_win_and_displace(work):
    config = work.load("x=Layer(explode(), outputs='???')")
    assert vars(instantiate(config.x, inputs="${raw}", outputs=2)) == dict(inputs="${raw}", outputs=2, bias=True)


def test_a_builder_keeps_its_objects_and_follows_assignments(work):
    config = work.load("box = Box()\nreturn dict(n=1, a=box, b=Crate(box, n='${n}'))")
    build = Builder(config)
    box = build(config.a)
    config.n = 2
    assert (build(config.b).items, build(config.b).options) == ((box,), {"n": 2})
    assert instantiate(config.a) is not box
    work.refusal(lambda: build(work.load("a=Box()").a), "not one")


def test_results_are_not_walked(work):
    above = "def recipe():\n    return {'_target_': 'no.where', 'text': '${nothing}'}"
    config = work.load("now = recipe()\nassert now\nreturn dict(later=recipe(), now=now)", above)
    assert instantiate(config) == {key: {"_target_": "no.where", "text": "${nothing}"} for key in ("later", "now")}


@pytest.mark.parametrize(
    "target, value",
    [
        ("builtins.dict.fromkeys", {"a": None}),
        ("os.path.basename", "a"),
        ("len", 1),
        ({"_target_": "operator.itemgetter", "_args_": [0]}, "a"),
    ],
)
def test_every_kind_of_target_is_called(target, value):
    assert instantiate({"_target_": target, "_args_": ["a"]}) == value


@pytest.mark.parametrize(
    "call, words",
    [
        ("Layer(1, 2, bais=0)", ["x.bais", "'bias'", "main.py:7"]),
        ("partial(Wide, bais=0)", ["'bias'"]),
        ("Layer(1)", ["needs 'outputs'"]),
        ("Layer(1, 2, 3, 4)", ["3 positional arguments, not 4"]),
        ("Layer(1, 2, inputs=1)", ["twice"]),
        ("explode()", ["OSError", "on fire", "explode()"]),
        ("dict(_partial_=True)", ["no _target_"]),
        ("{'_target_': 5}", ["cannot be called"]),
        ("{'_target_': '.method'}", ["_self_"]),
        ("{'_target_': 'toys.Lyaer'}", ["'Layer'"]),
        ("{'_target_': 'nowhere.Thing'}", ["No module named 'nowhere'"]),
        ("{'_target_': 'broken.Thing'}", ["No module named 'absent_dependency'"]),
    ],
)
def test_a_call_that_cannot_be_made_is_refused_with_its_cause(work, call, words):
    work.write("broken.py", "import absent_dependency")
    work.refusal(lambda: instantiate(work.load(f"x={call}")), *words)


def test_the_engine_imports_nothing_heavy(work):
    work.write("a.yaml", "n: 1\nx: {_target_: toys.Layer, _args_: ['${n}', 2]}")
    code = """if True:
        import sys, neko_cfg
        neko_cfg.to_dict(neko_cfg.load_config('a.yaml', ['x.outputs=3']))
        print({'mindspore', 'numpy', 'omegaconf', 'toys'} & set(sys.modules))"""
    assert work.script("-c", code).strip() == "set()"


def test_a_secret_stays_out_of_the_repr(monkeypatch):
    monkeypatch.setenv("NEKO_SECRET", "hunter2")
    config = load_config({"token": "${oc.env:NEKO_SECRET}"})
    assert to_dict(config) == {"token": "hunter2"}
    assert "hunter2" not in repr(config)


def test_a_view_keeps_what_it_showed_when_that_moves():
    config = load_config({"items": [{"n": 1}, {"n": 2}, {"n": 3}], "group": {"k": 1}})
    items = config["items"]
    items.reverse()
    items[0], items[-1] = items[-1], items[0]
    assert (items.pop(0), config.pop("group"), items) == ({"n": 1}, {"k": 1}, [{"n": 2}, {"n": 3}])
    config.setdefault("fresh", []).append(1)
    assert pickle.loads(pickle.dumps(config)).fresh == [1]
