"""Arguments merge by parameter, whether each side gave them by position or by name."""

import pytest

from neko_cfg import instantiate, load_config, to_dict

ABOVE = """
def spread(first, *rest):
    return first, rest
def sized(inputs, outputs):
    return inputs, outputs
def renamed(width, outputs):
    return width, outputs
def three(a=0, b=0, c=0):
    return a, b, c
"""


def merged(work, parent, child):
    work.write("parts.py", ABOVE)
    work.python(f"k='root', x={parent}", "from parts import *", name="base")
    return work.load(f"_base_=[base], x={child}", "import base\nfrom parts import *")


@pytest.mark.parametrize(
    "parent, child, result",
    [
        ("spread(1, 2, 3)", "spread(9)", (9, (2, 3))),
        ("spread(1, 2, 3)", "spread(9, 8)", (9, (8,))),
        ("spread(1, 2, 3)", "dict(_args_=[])", (1, ())),
        ("sized(1, 2)", "renamed(7)", (7, 2)),
        ("Box(1, 2)", "sized()", (1, 2)),
        ("three(1, 2)", "dict(a='---')", (0, 2, 0)),
        ("three(1, 2, 3)", "dict(a='---', c=9)", (0, 2, 9)),
        ("three(1, 2, 3)", "dict(a='---', b='---')", (0, 0, 3)),
    ],
)
def test_each_parameter_gets_the_latest_value(work, parent, child, result):
    assert instantiate(merged(work, parent, child).x) == result


@pytest.mark.parametrize(
    "parent, child, result",
    [
        ("three(1)", "dict(a=dict(own=1, near='${.own}', far='${...k}'))", (dict(own=1, near=1, far="root"), 0, 0)),
        ("three(1, ['${....k}', '${.0}'])", "dict(a='---')", (0, ["root", "root"], 0)),
        ("three(1)", "dict(a=max('${....k}', 'a'))", ("root", 0, 0)),
        ("three(1, '${..c}', c=3)", "dict(a='---')", (0, 3, 3)),
    ],
)
def test_relative_references_point_where_they_did_when_an_argument_moves(work, parent, child, result):
    assert instantiate(merged(work, parent, child).x) == result


def test_a_shared_call_that_moves_stays_one_object(work):
    child = "box = Box(j=1, k='${%s}')\nreturn dict(k=1, box=box, x=dict(inputs=box))"
    built = instantiate(work.inherit("box=None, x=Layer(1, 2)", child % ".j"))
    assert built["x"].inputs is built["box"]
    work.refusal(lambda: work.inherit("box=None, x=Layer(1, 2)", child % "..k"), "relative reference", "from the root")


@pytest.mark.parametrize(
    "parent, child, result",
    [
        (dict(_args_=[1]), dict(_args_=[2]), None),
        (dict(_args_=[1], k=1), dict(k=2), dict(_args_=[1], k=2)),
        (dict(_args_=[1]), dict(_partial_=True), dict(_args_=[1], _partial_=True)),
        (dict(_partial_=True), dict(_args_=[2]), dict(_partial_=True, _args_=[2])),
    ],
)
def test_only_an_edit_that_needs_a_named_targets_signature_waits(parent, child, result):
    config = load_config({"_base_": [dict(x=dict(_target_="absent.Class", **parent))], "x": child})
    assert ("_edits_" in repr(config)) == (result is None)
    assert result is None or to_dict(config.x) == dict(_target_="absent.Class", **result)
