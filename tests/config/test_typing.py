"""`ref`, `replace` and `DELETE` mean what the markers mean, and configs that use them pass a type checker."""

import shutil

import pytest

from neko_cfg import instantiate, load_config, ref, replace, to_dict

NAMES = "from neko_cfg import DELETE, ref, replace"
CHILD = """
from cfgs.py.train.classify import multi_class
from neko_cfg import DELETE, neko_cfg, ref, replace
from neko_cfg.models import MLP, SmallConvNet

@neko_cfg
def network(classes: int) -> MLP:
    return MLP(64, classes, hidden=DELETE)

def make_cfg() -> dict[str, object]:
    small: SmallConvNet = replace(SmallConvNet(num_classes=ref("classes")))
    return dict(_base_=[multi_class], classes=10, a=small, b=network(ref("classes")), evaluator=DELETE)
"""
MISTAKEN = 'from child import network\nfrom neko_cfg import replace\n\nnetwork("ten")\nreplace(1).absent\n'


@pytest.mark.parametrize(
    "typed, marked",
    [
        ("x=Layer(ref('n'), bias=DELETE)", "x=Layer('${n}', bias='---')"),
        ("x=replace(Box(k=ref('.j'), j=2))", "x=Box(k='${.j}', j=2, _replace_=True)"),
        ("x=replace(partial(Box, 1))", "x=partial(Box, 1, _replace_=True)"),
        ("x=replace(dict(k=Box()))", "x=dict(k=Box(), _replace_=True)"),
        ("x=replace([1]), y=f'run-{ref(str(\"n\"))}'", "x=[1], y='run-${n}'"),
    ],
)
def test_the_typed_spellings_mean_the_markers(work, typed, marked):
    work.python("n=3, x=Layer(1, 2, bias=False)", name="base")
    first, second = (to_dict(work.load(f"_base_='base.py', {body}", NAMES)) for body in (typed, marked))
    assert first == second


def test_a_replacing_call_is_still_one_object(work):
    built = instantiate(work.load("box = Box()\nreturn dict(a=replace(box), b=box)", NAMES))
    assert built["a"] is built["b"]


def test_they_work_outside_a_config_function(work):
    assert load_config({"_base_": {"x": {"a": 1}}, "n": 2, "x": replace({"b": ref("n")})}).x == {"b": 2}
    work.refusal(lambda: ref("${n}"), "key path")


@pytest.mark.slow
def test_the_starter_configs_and_a_child_pass_mypy(work, monkeypatch):
    from mypy import api

    shutil.copytree(work.repository / "cfgs", "cfgs")
    work.write("child.py", CHILD)
    work.write("mistaken.py", MISTAKEN)
    work.write("mypy.ini", "[mypy]\ncheck_untyped_defs = True\n[mypy-mindspore.*]\nfollow_imports = skip")
    monkeypatch.setenv("MYPYPATH", str(work.repository))
    options = ["--explicit-package-bases", "--follow-imports=silent", "--ignore-missing-imports"]
    report = api.run([*options, "cfgs", "child.py", "mistaken.py"])[0]
    places = [line.partition(": ")[0] for line in report.splitlines() if ": error:" in line]
    assert places == ["mistaken.py:4", "mistaken.py:5"], report
