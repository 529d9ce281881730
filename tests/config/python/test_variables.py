"""A child sets a module's variable: for its load alone, and nothing computed from the old value stays in use."""

import gc
import pickle
import sys
import weakref

import pytest

from neko_cfg import instantiate, load_config, show

CHILD = "import base\nbase.n = 5"


@pytest.mark.parametrize(
    "above, value",
    [
        ("m = n * 2\nk = m + 1", "k"),
        ("def double(by=n):\n    return 2 * by", "double()"),
        ("@neko_cfg\ndef double(*, by=n):\n    return 2 * by", "double()"),
        ("def double():\n    return 2 * n\nm = double()", "m"),
        ("def start():\n    global m\n    m = n\nm = 0\nstart()", "m"),
        ("class Sizes:\n    m = n * 2", "Sizes.m"),
        ("class Sizes:\n    def __init__(self):\n        self.m = n\nsizes = Sizes()", "sizes.m"),
        ("m = []\nfor i in range(n):\n    m.append(i)\nk = len(m)", "[m, k]"),
        ("m = dict(a=1)\nm['b'] = n\nm.update(c=2)", "m"),
        ("t = 1\nm = t + n\nt = 100\nt += 1", "[m, t]"),
        ("t = n * 2\nm = t\ndel t", "m"),
        ("m = 'small'\nif n > 3:\n    m = 'large'", "m"),
        ("m = [i * n for i in range(2)]", "m"),
        ("import random\nsource = random.Random(0)\na = source.random()\nm = source.random() * n", "[a, m]"),
        ("import random\nrandom.seed(n)\nm = random.random()", "m"),
        ("print(n)\nassert n > 0", "n"),
    ],
)
def test_what_was_computed_from_it_follows(work, above, value):
    expected = instantiate(work.load(f"x={value}", f"n = 5\n{above}"))
    work.python(f"x={value}", f"n = 1\n{above}", name="base")
    config = work.load("_base_=[base]", CHILD)
    assert instantiate(config) == expected
    assert instantiate(load_config(work.write("written.py", show(config, format="py")))) == expected


@pytest.mark.parametrize("middle", ["m = base.n * 2", "from base import n\nm = n * 2", "from base import *\nm = twice"])
def test_it_follows_through_other_files(work, middle):
    work.python("n=n", "n = 1\ntwice = 2 * n", name="base")
    work.python("_base_=[base], m=m", f"import base\n{middle}", name="middle")
    assert work.load("_base_=[middle]", f"import middle\n{CHILD}") == {"n": 5, "m": 10}


def test_the_setters_own_lines_keep_pythons_order(work):
    work.python("n=n, m=m, k=k", "n = 1\nm = 2 * n\nk = 3 * n", name="base")
    above = "import base\nfrom base import m\nold = base.n\nbase.k = 0\nbase.n *= 5"
    assert work.load("_base_=[base], old=old, mine=m", above) == {"n": 5, "m": 10, "k": 0, "old": 1, "mine": 10}


def test_a_list_that_the_child_gives_is_not_added_to(work):
    work.python("n=n, size=size", "n = []\nfor i in range(3):\n    n.append(i)\nsize = len(n)", name="base")
    assert work.load("_base_=[base]", "import base\nbase.n = [9]") == {"n": [9], "size": 1}


@pytest.mark.parametrize(
    "parent, child, line",
    [
        ("m = 2 * n", "import base\nkept = base.m\nbase.n = 5", "kept = base.m"),
        ("m = [n]", "import base\nbase.m.append(2)\nbase.n = 5", "base.m.append(2)"),
        ("made.append(n)", CHILD, "made.append(n)"),
        ("import toys\ntoys.made.append(n)", CHILD, "toys.made.append(n)"),
    ],
)
def test_what_cannot_follow_is_refused_with_both_lines(work, parent, child, line):
    work.python("x=n", f"n = 1\n{parent}", name="base")
    work.refusal(lambda: work.load("_base_=[base]", child), "base.n = 5", line)


def test_a_setting_that_comes_after_the_parents_make_cfg_is_refused(work):
    work.python("x=n", "n = 1", name="base")
    work.python("_base_=[base]", CHILD, name="setter")
    work.python("_base_='base.py'", name="left")
    work.python("_base_='setter.py'", name="right")
    work.refusal(lambda: work.load("_base_=['left.py', 'right.py']"), "base.n = 5", "def make_cfg")


@pytest.mark.parametrize("rest, derived", [("m = dict(k=n + 1)", {"m": {"k": 6}}), ("def helper():\n    pass", {})])
def test_a_parent_with_no_make_cfg(work, rest, derived):
    work.write("base.py", f"n = 1\n{rest}")
    assert work.load("_base_=[base]", CHILD) == {"n": 5, **derived}
    assert work.load("_base_=[base]", "import base").n == 1
    work.refusal(lambda: work.load("_base_=[base]", "import base\nbase.nn = 5"), "no variable 'nn'")


def test_a_module_of_constants_is_read_afresh_for_each_load(work):
    work.write("sizes.py", "SIZE = 32\nAREA = SIZE**2")
    work.python("size=SIZE, area=lambda: sizes.AREA", "import sizes\nfrom sizes import SIZE", name="base")
    changed = instantiate(work.load("_base_=[base]", "import base, sizes\nsizes.SIZE = 2"))
    work.write("sizes.py", "SIZE = 3\nAREA = SIZE**2")
    edited = instantiate(load_config("base.py"))
    assert [(built["size"], built["area"]()) for built in (changed, edited)] == [(2, 4), (3, 9)]
    work.refusal(lambda: work.load("x=1", "import sizes\nsizes.SISE = 2"), "'SIZE'")


@pytest.mark.parametrize(
    "setting", ["sizes.SIZE = 2", "sizes.TABLE['k'] = 2", "helpers.scale = 2", "helpers.scale += 1"]
)
def test_ordinary_modules_see_a_setting_while_its_config_builds(work, setting):
    work.write("sizes.py", "SIZE = 1\nTABLE = {'k': 1}")
    work.write("helpers.py", "import sizes\nscale = 1\ndef size():\n    return sizes.SIZE * sizes.TABLE['k'] * scale")
    changed = work.load("x=helpers.size()", f"import helpers, sizes\n{setting}")
    written = work.write("written.py", show(changed, format="py"))
    unchanged = work.load("x=helpers.size(), now=helpers.size() + 0", "import helpers")
    assert [instantiate(config)["x"] for config in (changed, unchanged, load_config(written))] == [2, 1, 2]
    assert unchanged.now == 1


def test_what_an_ordinary_module_computed_must_be_set_too(work):
    work.write("helpers.py", "size = 1\narea = size**2\nclass Part: pass")
    work.python("x=twice, y=helpers.area", "import helpers\ntwice = 2 * helpers.size", name="base")
    setting = "import base, helpers\nhelpers.size = 3"
    work.refusal(lambda: work.load("_base_=[base]", setting), "helpers.size = 3", "area = size**2")
    assert work.load("_base_=[base]", f"{setting}\nhelpers.area = 9") == {"x": 6, "y": 9}


def test_a_runs_config_does_only_what_it_says(work):
    work.write("sizes.py", "SIZE = 1\nAREA = SIZE**2")
    work.write(
        "helpers.py",
        "import sizes\nscale = 1\ntwice = 2 * scale\ndef seen():\n    return sizes.SIZE, sizes.AREA, twice",
    )
    above = "import helpers, random, sizes\nsizes.SIZE = helpers.scale = 3"
    work.write("run/run.json", "{}")
    config = load_config(work.python("x=helpers.seen(), y=random.random()", above, name="run/config"))
    assert instantiate(config.x) == (3, 1, 2) and "_target_" in config.y


def test_each_project_gets_its_own_modules(work):
    for name in ("one", "two"):
        work.write(f"{name}/shared_name.py", "from nets.inner import which\nclass Part:\n    name = which()")
        work.write(f"{name}/nets/inner.py", f"def which():\n    return {name!r}")
        work.python("x=Part()", "from shared_name import Part", name=f"{name}/c")
        work.write(f"{name}/c.yaml", "x: {_target_: shared_name.Part}")
        work.write(f"runs/{name}/config.py", show(f"{name}/c.py", format="py"))
    files = [form % name for form in ("%s/c.py", "%s/c.yaml", "runs/%s/config.py") for name in ("one", "two")]
    parts = [instantiate(load_config(file))["x"] for file in files]
    assert [part.name for part in parts] == ["one", "two"] * 3
    assert len(set(map(type, parts))) == 2


def test_a_module_lives_as_long_as_something_of_it_does(work):
    above = (
        "import dataclasses\nclass Bare: pass\n@dataclasses.dataclass\nclass Point:\n    x: 'int' = 1\nmarker = Crate()"
    )
    built = instantiate(work.load("bare=Bare(), point=Point()", above))
    name, marker = type(built["bare"]).__module__, weakref.ref(work.toys.made.pop())
    gc.collect()
    assert vars(sys.modules[name])["marker"] is marker()
    del built["point"]
    gc.collect()
    assert marker() is None and type(pickle.loads(pickle.dumps(built["bare"]))) is type(built["bare"])
    del built
    gc.collect()
    work.load("f=lambda: 1")
    assert name not in sys.modules


@pytest.mark.parametrize("sizes", ["SIZE = 1", "SIZE = 1\ndef unused():\n    pass"])
@pytest.mark.parametrize(
    "above", ["import helpers, sizes\nsizes.SIZE = 2", "import sizes\nsizes.SIZE = 2\nimport helpers"]
)
def test_a_setting_reaches_the_copies_that_ordinary_modules_imported(work, sizes, above):
    work.write("sizes.py", sizes)
    work.write("inner.py", "from sizes import *\ndef unused():\n    pass")
    work.write("helpers.py", "from inner import SIZE as N\ndef size():\n    return N")
    changed = work.load("x=helpers.size()", above)
    written = work.write("written.py", show(changed, format="py"))
    unchanged = work.load("x=helpers.size()", "import helpers")
    assert [instantiate(config)["x"] for config in (changed, unchanged, load_config(written))] == [2, 1, 2]


@pytest.mark.parametrize(
    "helpers", ["import sizes\narea = sizes.SIZE**2", "from sizes import SIZE\ndef area(side=SIZE):\n    pass"]
)
def test_what_another_ordinary_module_computed_is_refused(work, helpers):
    work.write("sizes.py", "SIZE = 1")
    work.write("helpers.py", f"{helpers}\nclass Part: pass")
    work.refusal(lambda: work.load("x=1", "import helpers, sizes\nsizes.SIZE = 2"), "sizes.SIZE = 2", "helpers.py:2")


def test_a_module_that_building_imported_under_a_setting_does_not_serve_the_next_config(work):
    work.write("sizes.py", "SIZE = 1")
    work.write("helpers.py", "from sizes import SIZE\nAREA = SIZE**2\ndef area():\n    return AREA")
    call = "x=dict(_target_='helpers.area')"
    assert [instantiate(work.load(call, above))["x"] for above in ("import sizes\nsizes.SIZE = 3", "")] == [9, 1]


@pytest.mark.parametrize("body, above", [("helpers.scale = 2", ""), ("", "if True:\n    helpers.scale = 2")])
def test_a_written_config_makes_every_setting(work, body, above):
    work.write("helpers.py", "scale = 1\ndef size():\n    return scale")
    config = work.load(f"{body}\nreturn dict(x=helpers.size())", f"import helpers\n{above}")
    assert instantiate(load_config(work.write("written.py", show(config, format="py")))) == {"x": 2}


def test_a_setting_outlasts_a_load_made_by_one_of_its_calls(work):
    work.write("helpers.py", "scale = 1\ndef size():\n    return scale")
    work.python("x=1", name="other")
    above = "import helpers\nfrom neko_cfg import load_config\nhelpers.scale = 2"
    assert instantiate(work.load("size=helpers.size, other=load_config('other.py')", above))["size"]() == 2


READERS = """
scale = 1
def size():
    return scale
class Late:
    def __call__(self):
        return size()
class Early:
    def __init__(self):
        self.take()
    def take(self):
        self.scale = scale
    def __call__(self):
        return self.scale
def wrapped():
    return Early(), Late()
"""


def with_scale(work, body, scale=None):
    work.write("helpers.py", READERS)
    return work.load(body, "import helpers" + f"\nhelpers.scale = {scale}" * (scale is not None))


@pytest.mark.parametrize("value", ["helpers.Late()", "helpers.size", "partial(helpers.size)"])
def test_what_a_config_has_built_keeps_its_settings_while_others_load_and_build(work, value):
    first = instantiate(with_scale(work, f"x={value}", 2))["x"]
    other = with_scale(work, "x=helpers.size()")
    assert first() == 2
    assert (instantiate(other), first()) == ({"x": 1}, 2)


@pytest.mark.parametrize("scales", [(2, 3), (2, None), (None, 3)])
@pytest.mark.parametrize("value", ["helpers.Late()", "Layer(helpers.size, 0)"])
def test_live_objects_that_need_two_values_of_one_variable_are_refused(work, scales, value):
    first = instantiate(with_scale(work, "x=helpers.Late()", scales[0]))["x"]
    config = with_scale(work, f"x={value}", scales[1])
    work.refusal(lambda: instantiate(config), "helpers.scale", "Late", "as an argument")
    assert first() == (scales[0] or 1)
    del first
    second = instantiate(config)["x"]
    assert getattr(second, "inputs", second)() == (scales[1] or 1)


def test_objects_that_took_the_value_as_they_were_made_or_agree_on_it_live_side_by_side(work):
    early = [instantiate(with_scale(work, "x=helpers.Early()", scale))["x"] for scale in (2, 3, None)]
    late = [instantiate(with_scale(work, "x=helpers.Late()", 4))["x"] for _ in range(2)]
    assert [made() for made in early + late] == [2, 3, 1, 4, 4]


def test_a_setting_does_not_reach_a_yaml_config(work):
    with_scale(work, "x=1", 2)
    assert instantiate(load_config(work.write("c.yaml", "x: {_target_: helpers.size}"))) == {"x": 1}


def test_objects_that_read_different_variables_each_keep_their_own(work):
    work.write("others.py", READERS)
    first = instantiate(with_scale(work, "x=helpers.Late()", 2))["x"]
    second = instantiate(work.load("x=others.Late()", "import others\nothers.scale = 3"))["x"]
    assert (first(), second()) == (2, 3)


def test_a_config_never_gets_the_programs_module_in_place_of_the_one_beside_it(work):
    work.write("other/toys.py", "class Box: pass")
    assert work.toys.five() == 5
    work.refusal(lambda: load_config(work.python("x=Box()", name="other/c")), "other/toys.py", "already imported")


def test_so_does_a_reader_deep_inside_an_object(work):
    work.write(
        "nesting.py",
        "import helpers, toys\ndef deep(n):\n    return toys.Layer([deep(n - 1)], 0) if n else helpers.Late()",
    )
    work.write("helpers.py", READERS)
    part = whole = instantiate(work.load("x=nesting.deep(9)", "import helpers, nesting\nhelpers.scale = 2"))["x"]
    assert instantiate(with_scale(work, "x=helpers.size()")) == {"x": 1}
    while type(part) is type(whole):
        (part,) = part.inputs
    assert part() == 2
