import pytest

from neko_cfg import instantiate, load_config, to_dict


@pytest.mark.parametrize(
    "parent, child, merged",
    [
        ("x=dict(a=dict(b=1, c=2))", "x=dict(a=dict(c=3), d=4)", {"a": {"b": 1, "c": 3}, "d": 4}),
        ("x=dict(a=1)", "x=dict(_replace_=True)", {}),
        ("x=dict(a=1)", "x=dict(_replace_=False, b=2)", {"a": 1, "b": 2}),
        ("x=dict(a=1)", "x=dict(_delete_=True, b=2)", {"b": 2}),
        ("x=dict(a=1, b=2)", "x=dict(a='---')", {"b": 2}),
        ("x=[1, 2]", "x=dict(a=1)", {"a": 1}),
        ("x=(1, 2, 3)", "x={0: '---', -1: 9, '_append_': [4]}", (2, 9, 4)),
        ("x=1", r"x=['\\---', '\\???', '\\$<a>']", ["---", "???", "$<a>"]),
        ("t=[1], x='${t}'", "x=dict(_append_=[2])", [1, 2]),
        ("t=dict(n=1, m='${.n}'), x='${t}'", "x=dict(n=2)", {"n": 2, "m": 2}),
        ("t=None, x='${t}'", "x=dict(n=2)", {"n": 2}),
        ("g=dict(k=1, t=dict(a='${..k}')), k=2, x='${g.t}'", "x=dict(b='${..k}')", {"a": 1, "b": 2}),
        ("sizes = [1, 2]\nreturn dict(x=sizes, y=sizes)", "y={0: 9}", [1, 2]),
    ],
)
def test_a_child_merges_with_its_parent(work, parent, child, merged):
    assert to_dict(work.inherit(parent, child))["x"] == merged


@pytest.mark.parametrize(
    "parent, child, fields",
    [
        ("Layer(1, 2)", "dict(inputs=7)", dict(inputs=7, outputs=2, bias=True)),
        ("Layer(1, 2, False)", "Layer(7)", dict(inputs=7, outputs=2, bias=False)),
        ("Layer(1, outputs=2)", "Layer(7, 8)", dict(inputs=7, outputs=8, bias=True)),
        ("Layer(1, 2, False)", "dict(bias='---')", dict(inputs=1, outputs=2, bias=True)),
        ("Layer(dict(a=1), 2)", "dict(inputs=dict(b=2))", dict(inputs=dict(a=1, b=2), outputs=2, bias=True)),
        ("Layer(1, 2)", "Flipped()", dict(inputs=1, outputs=2)),
        ("Layer(1, outputs=2)", "dict(inputs='${.outputs}')", dict(inputs=2, outputs=2, bias=True)),
        ("Box(1, 2, 3)", "Box(9)", dict(items=(9,), options={})),
        ("Box(1, 2)", "dict(k=1)", dict(items=(1, 2), options={"k": 1})),
        ("{'_target_': 'toys.Layer', '_args_': [1, 2]}", "dict(outputs=8)", dict(inputs=1, outputs=8, bias=True)),
        (
            "{'_target_': 'toys.Layer', 'inputs': 1, 'outputs': 2}",
            "dict(_args_=[5])",
            dict(inputs=5, outputs=2, bias=True),
        ),
    ],
)
def test_arguments_merge_by_parameter(work, parent, child, fields):
    assert vars(instantiate(work.inherit(f"x={parent}", f"x={child}").x)) == fields


def test_a_chain_is_edited_at_its_last_call(work):
    box = instantiate(work.inherit("x=Box(k=1).with_label('a')", "x=dict(_args_=['b'], _self_=dict(k=2))").x)
    assert (box.options, box.items[0].options) == ({"label": "b"}, {"k": 2})


@pytest.mark.parametrize("parent", ["box = Box(k=1)\nreturn dict(a=box, b=box)", "a=Box(k=1), b='${shared:a}'"])
@pytest.mark.parametrize(
    "child, options", [("b=dict(j=2)", {"k": 1, "j": 2}), ("b=Crate(_replace_=True, j=2)", {"j": 2})]
)
def test_an_edit_reaches_every_use(work, parent, child, options):
    built = instantiate(work.inherit(parent, child))
    assert built["a"] is built["b"]
    assert built["a"].options == options


def test_a_childs_shared_call_stays_one_object(work):
    built = instantiate(work.inherit("b=Box(k=1)", "box = Box(j=2)\nreturn dict(a=box, b=box)"))
    assert built["a"] is built["b"]
    assert built["a"].options == {"k": 1, "j": 2}


def test_a_built_object_can_be_replaced_everywhere(work):
    built = instantiate(work.inherit("box = Box()\nbox.grow()\nreturn dict(a=box, b=box)", "b=Crate(_replace_=True)"))
    assert built["a"] is built["b"]
    assert type(built["a"]) is work.toys.Crate


@pytest.mark.parametrize(
    "parent, child, words",
    [
        ("x=[1]", "x={3: 1}", ["x.3", "1 items", "_append_"]),
        ("x=[1]", "y=dict(_append_=[1])", ["no parent has a list"]),
        ("x=[1]", "x=dict(_append_=1)", ["takes a list"]),
        ("x=dict()", "x=dict(_replce_=True)", ["'_replace_'"]),
        ("x=1", "y=dict(_base_='absent')", ["no config file 'absent'"]),
        ("x=Layer(1, 2)", "x=Layer('---')", ["positional"]),
        ("x=1", "y=Box('---')", ["positional"]),
        ("box = Box()\nbox.grow()\nreturn dict(x=box)", "x=dict(k=1)", ["base.py:8", "box.grow()", "_replace_"]),
        ("box = Box()\nreturn dict(a=box, b=box)", "a=dict(k=1), b=dict(k=2)", ["a.k", "b.k", "shared"]),
        ("a=Box(k=1), b=Box(k=2)", "box = Box()\nreturn dict(a=box, b=box)", ["inherits another 'k'"]),
        ("x=Box(colour=1)", "x=Layer(1, 2)", ["colour", "base.py", "main.py", "_replace_", "'---'"]),
        ("x=Layer(1, 2, False)", "x=Flipped()", ["'bias'", "left over from Layer"]),
        ("x=dict(epochs=1)", "x=dict(epocs='---')", ["'epochs'"]),
        ("x=partial(Box, colour=1)", "x=Layer()", ["left over from Box"]),
        ("x=Box().with_label(label=1)", "x=Crate()", ["_self_", "_replace_"]),
    ],
)
def test_a_faulty_child_is_refused_with_its_fix(work, parent, child, words):
    work.refusal(lambda: instantiate(work.inherit(parent, child)), *words)


def test_parents_are_ordered_as_base_classes_are(work):
    work.write("root.yaml", "{a: root, b: root, c: root, gone: 1}")
    work.write("one.yaml", "{_base_: root.yaml, a: one}")
    work.write("two.json", '{"_base_": "root.yaml", "a": "two", "b": "two", "gone": "---"}')
    assert load_config({"_base_": ["one.yaml", "two.json"]}) == {"a": "one", "b": "two", "c": "root"}
    work.refusal(lambda: load_config({"_base_": ["root.yaml", "one.yaml"]}), "cannot be ordered")


def test_a_cycle_shows_its_chain(work):
    work.python("_base_=[b]", "import b", name="a")
    work.python("_base_=[a]", "import a", name="b")
    work.refusal(lambda: load_config("a.py"), "a.py -> b.py -> a.py")


def test_a_missing_parent_gets_a_suggestion(work):
    work.write("optimizer.yaml", "a: 1")
    work.refusal(lambda: work.load("_base_='optimiser.yaml'"), "'optimizer.yaml'", "main.py:7")


@pytest.mark.parametrize(
    "above, parent",
    [
        ("import deep.er.base", "deep.er.base"),
        ("from deep.er import base", "base"),
        ("from .deep.er import base", "base"),
    ],
)
def test_a_parents_variable_holds_for_one_load_and_its_helpers(work, above, parent):
    work.python("x=doubled()", "n = 1\ndef doubled():\n    return 2 * n", name="deep/er/base")
    changed = work.load(f"_base_=[{parent}]", f"{above}\n{parent}.n = 5")
    unchanged = work.load(f"_base_=[{parent}]", above)
    assert (instantiate(changed), instantiate(unchanged)) == ({"x": 10}, {"x": 2})
    work.refusal(lambda: work.load("x=1", f"{above}\n{parent}.nn = 5"), "no variable 'nn'", "'n'")


def test_files_are_read_as_they_now_are(work):
    assert [work.inherit(f"x={value}", "y=0").x for value in (1, 2)] == [1, 2]


def test_a_projects_own_modules_are_found_from_anywhere(work, tmp_path_factory, monkeypatch):
    work.write("project/own_code/maths.py", "def seven():\n    return 7")
    config = work.write("project/cfgs/a.yaml", "x: {_target_: own_code.maths.seven}")
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    assert instantiate(load_config(config)) == {"x": 7}


def test_a_childs_variable_wins_whatever_the_order_of_execution(work):
    work.python("x=n", "n = 1", name="base")
    for name, value in dict(left=2, right=3).items():
        work.python("_base_=[base]", f"import base\nbase.n = {value}", name=name)
    assert work.load("_base_='left.py'", "import base\nbase.n = 9").x == 9
    assert work.load("_base_=[left]", "import base, left\nbase.n = 9").x == 9
    assert work.load("_base_=[left, right]", "import left, right").x == 2


@pytest.mark.parametrize(
    "parent, child, merged",
    [
        ("x=[1, 2]", "x={'_append_': [3], -2: 0}", [0, 2, 3]),
        ("x=[1, 2]", "x={'-1': 9}", [1, 9]),
        ("x=1", "x=dict(a='---', b=[1, '---', 2], c=dict(_replace_=True, e='---', d=1))", {"b": [1, 2], "c": {"d": 1}}),
        ("t=dict(s=dict(a=1, b=2)), x='${t}'", "x=dict(s=dict(a='---'))", {"s": {"b": 2}}),
        ("x=dict(layer1=1)", "x=dict(layer2='---')", {"layer1": 1}),
        ("x=dict(epochs=1)", "x=dict(epochs=2, epocs='---')", {"epochs": 2}),
        ("x=dict(a=1)", "pair = tuple(sorted([2, 1]))\nreturn dict(x=dict(a=pair))", {"a": (1, 2)}),
        ("x=1", "n = five()\nassert n\nreturn dict(x=dict(a=n))", {"a": 5}),
    ],
)
def test_markers_and_indices_are_spent_wherever_they_stand(work, parent, child, merged):
    assert to_dict(work.inherit(parent, child))["x"] == merged


@pytest.mark.parametrize(
    "parent, child, words",
    [
        ("x=[1]", "x={1: 1}", ["no index 1"]),
        ("x=dict(a=1)", "x=dict(_append_=[1])", ["no parent has a list"]),
        ("x=Box()", "x={'_args_': 1}", ["must be a list"]),
        ("x=Box()", "x=dict(_partial_='False')", ["is the text 'False'"]),
        ("b = Box(o={})\nreturn dict(a=b, b=b)", "a=dict(o=dict(k=1)), b=dict(o=dict(k=2))", ["a.o.k", "b.o.k"]),
        ("t=dict(a=1), x='${t}'", "x=dict(b='???')", ["x.b", "main.py"]),
    ],
)
def test_a_misplaced_marker_or_edit_is_refused(work, parent, child, words):
    work.refusal(lambda: instantiate(work.inherit(parent, child)), *words)


def test_two_uses_of_a_shared_call_may_edit_different_parts(work):
    config = work.inherit("b = Box(o={})\nreturn dict(a=b, b=b)", "a=dict(o=dict(j=1)), b=dict(o=dict(k=2))")
    assert config.a.o == dict(j=1, k=2)


def test_a_child_may_name_the_target_and_refer_to_the_positional_arguments(work):
    built = instantiate(work.inherit("x=Box()", "items=[1], x=dict(_target_='toys.Crate', _args_='${items}')").x)
    assert (type(built), built.items) == (work.toys.Crate, (1,))


def test_an_object_built_while_loading_replaces_the_parents_call(work):
    built = instantiate(work.inherit("x=Box(k=1)", "box = Crate()\nbox.grow()\nreturn dict(x=box)").x)
    assert (built.items, built.options) == ((0,), {})


def test_a_number_computed_while_loading_can_be_replaced_by_a_dict(work):
    assert work.inherit("n = five()\nassert n\nreturn dict(x=n)", "x=dict(a=1)").x == dict(a=1)


@pytest.mark.parametrize(
    "parent, child",
    [
        ("box = Box(k='${.._k}')\nreturn dict(one=dict(_k=1, x=box), two=dict(_k=2, x=box))", "more=1"),
        (
            "one=dict(_k=1, x=Box()), two=dict(_k=2, x=Box())",
            "box = Box(k='${.._k}')\nreturn dict(one=dict(x=box), two=dict(x=box))",
        ),
    ],
)
def test_a_shared_calls_relative_references_read_from_its_first_use(work, parent, child):
    assert instantiate(work.inherit(parent, child).two.x).options == dict(k=1)


def test_a_list_that_a_built_object_holds_stays_that_list(work):
    parent = (
        "sizes = [1]\nbox, old = Box(sizes), Box()\nbox.grow()\nold.grow()\nreturn dict(b=box, sizes=sizes, old=old)"
    )
    built = instantiate(work.inherit(parent, "old=Crate(_replace_=True)"))
    assert built["sizes"] is built["b"].items[0]
