"""Calls whose results depend on when they run give what plain Python gives."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neko_cfg import instantiate, load_config, show, to_dict
from neko_cfg.config.python.sites import with_calls_waiting

ABOVE = """
import collections, contextlib, itertools, random
import numpy as np
random.seed(1)
np.random.seed(1)
live, count = random.Random(2), itertools.count()
def make_rng():
    return random.Random(3)
def noise():
    return live.random() + np.random.rand()
def take(source):
    return source.random()
def numbers():
    yield from range(9)
class Net:
    def __init__(self, source):
        self.weight = source.random()
    def __eq__(self, other):
        return self.weight == other.weight
@neko_cfg
def parsed(text):
    return dict(n=int(text))
"""


def plain(path):
    source = path.read_text().replace("@neko_cfg\n", "")
    exec(source, scope := {"__name__": "plain"})
    return scope["make_cfg"]()


@pytest.mark.parametrize(
    "start, first, second",
    [
        ("", "random.random()", "random.randint(0, 99)"),
        ("", "np.random.rand(2).tolist()", "np.random.sample()"),
        ("", "live.random()", "take(live)"),
        ("", "next(count)", "list(itertools.islice(count, 2))"),
        ("", "sorted(itertools.islice(count, 2))", "next(count)"),
        ("", "noise()", "noise()"),
        ("", "noise()", "live.random()"),
        ("", "Net(live)", "Net(live)"),
        ("", "Net(live)", "live.random()"),
        ("", "noise()", "(live.seed(5), np.random.seed(5), 1)[2]"),
        ("s = random.Random(0)", "s.sample(range(99), 3)", "s.sample(range(99), 3)"),
        ("s = random.Random(0)", "take(s)", "Net(s)"),
        ("s = random.Random(0)", "take(source=s)", "s.random() + 0"),
        ("s = random.Random(0)\ns.random()\nunused = s.random()", "s.random()", "s.random()"),
        ("s = np.random.default_rng(0)", "s.normal()", "s.integers(99)"),
        ("s = np.random.RandomState(0)", "s.randn()", "s.randn()"),
        ("s = make_rng()", "s.random()", "s.random()"),
        ("s = iter('abc')", "next(s)", "next(s)"),
        ("s = numbers()", "next(s)", "sum(s)"),
        ("s = (n * n for n in itertools.count())", "next(s)", "next(s)"),
        ("s = (n for n in range(4))", "max(s)", "next(s, 'spent')"),
        ("s = zip('ab', 'cd')", "next(s)", "sorted(s)"),
        ("s = sorted('abc')", "s.pop()", "s.pop()"),
        ("s = collections.deque('abc')", "s.popleft()", "len(s)"),
    ],
)
def test_draws_keep_their_order_whatever_the_order_of_the_keys(work, start, first, second):
    path = work.python(f"{start}\nfirst = {first}\nsecond = {second}\nreturn dict(second=second, first=first)", ABOVE)
    assert instantiate(load_config(path)) == plain(path)


@pytest.mark.parametrize(
    "value",
    ["Net(live)", "take(random.Random(0))", "random.Random(0).random()", "noise()", "random.randint(0, '${n}')"],
)
def test_what_cannot_come_out_of_order_still_waits(work, value):
    assert "_target_" in to_dict(work.load(f"n=5, x={value}", ABOVE))["x"]


def test_a_helper_waits_through_draws_on_other_generators(work):
    above = "def table():\n    return Box(np.random.randn(2))\ndef seeded():\n    return Box(np.random.RandomState(0).randn())"
    work.load("a=table(), b=seeded(), c=random.random()", f"{ABOVE}\n{above}")
    work.load("b=seeded(), c=np.random.randn()", f"{ABOVE}\n{above}")
    assert work.toys.made == []


def test_a_written_config_keeps_its_draws_waiting(work):
    body = "s = random.Random(0)\nreturn dict(a=s.random(), b=s.random(), c=random.random())"
    path = work.python(body, ABOVE)
    path.write_text(with_calls_waiting(path.read_text()))
    again = load_config(work.write("written.py", show(path, format="py")))
    assert all("_target_" in value for value in to_dict(again).values())


@pytest.mark.parametrize(
    "statement",
    ["x = int('many')", "x = dict(a=[abs(int('many'))])", "x = parsed('many')", "x = Box().absent", "x = int('7')"],
)
@pytest.mark.parametrize(
    "form",
    [
        "try:\n    %s\nexcept (ValueError, AttributeError):\n    x = 4",
        "x = 4\nwith contextlib.suppress(ValueError, AttributeError):\n    %s",
    ],
)
def test_a_try_catches_what_its_body_raises(work, form, statement):
    path = work.python(f"{form % statement}\nreturn dict(x=x)", ABOVE)
    assert instantiate(load_config(path)) == plain(path)


def test_calls_beside_the_body_of_a_try_wait(work):
    work.load("try:\n    int('x')\nexcept ValueError:\n    a = Box()\nb = Box()\nreturn dict(a=a, b=b)")
    assert work.toys.made == []


def test_a_try_cannot_hide_that_a_reference_has_no_value(work):
    body = "try:\n    x = int('${n}')\nexcept Exception:\n    x = 0\nreturn dict(n=1, x=x)"
    work.refusal(lambda: work.load(body), "is a reference", "`try`", "main.py:8")


def test_a_lambda_gets_real_objects_from_a_config_function_after_the_build(work):
    assert instantiate(work.load("f=lambda: parsed('7')", ABOVE))["f"]() == {"n": 7}


# Nothing in the source of a config shows that these share a state.
HIDDEN = """
class Drawn:
    def __init__(self, *parts):
        self.parts, self.number = parts, eval("next(__import__('toys').count)")
    def __repr__(self):
        return f"{self.number}{self.parts}"
"""


@st.composite
def shuffled_calls(draw):
    lines = []
    for index in range(draw(st.integers(2, 6))):
        parts = draw(st.lists(st.sampled_from(["Drawn()", "[Drawn(1)]", *(f"v{n}" for n in range(index))]), max_size=2))
        lines.append(f"v{index} = " + draw(st.sampled_from(["Drawn(%s)", "[%s]"])) % ", ".join(parts))
    keys = [f"v{index}=v{index}" for index in draw(st.permutations(range(len(lines))))]
    return "\n".join([*lines, f"return dict(first=Drawn(), {', '.join(keys)})"])


@settings(max_examples=60)
@given(body=shuffled_calls())
def test_calls_are_built_in_the_order_of_writing_and_so_are_those_of_the_written_config(work, body):
    path = work.python(body, HIDDEN)
    written = work.write("written.py", show(path, format="py"))
    results = []
    for make in (plain, lambda _: instantiate(load_config(path)), lambda _: instantiate(load_config(written))):
        work.toys.count = itertools.count()
        results.append(repr(make(path)))
    assert results[1:] == results[:1] * 2


def test_that_order_outlasts_a_childs_edits_and_makes_no_call_outside_the_part(work):
    body = "a = Box(n=1)\nunused = Box(n=2)\nb = Box(n=3)\nreturn dict(part=Crate(b=b, a=a), other=unused)"
    config = work.inherit(body, "part=dict(a=dict(n=4))")
    for keywords, expected in (({}, [4, 3, None]), ({"a": 0}, [3, None])):
        work.toys.made.clear()
        instantiate(config.part, **keywords)
        assert [box.options.get("n") for box in work.toys.made] == expected


FILES = """
import pathlib, shutil
NAME = "data/text"
def write(path, text):
    with open(path, "w") as file:
        return file.write(text)
def fill(folder):
    pathlib.Path(folder, "text").write_text("filled")
def fill_named():
    write(NAME, "named")
def read(path):
    return pathlib.Path(path).read_text()
"""


@pytest.mark.parametrize(
    "writing", ["write(NAME, 'new')", "fill('data')", "fill_named()", "shutil.copyfile('toys.py', NAME)"]
)
@pytest.mark.parametrize(
    "body",
    [
        "done = %s\ntext = read(NAME)\nreturn dict(text=text, done=done)",
        "dropped = %s\nreturn dict(text=read(NAME))",
        "done = %s\nreturn dict(text=read(NAME) + '!', done=done)",
        "text = read(NAME)\n%s\nreturn dict(text=text)",
    ],
)
def test_a_file_is_read_as_python_reads_it(work, body, writing):
    results = []
    for run in (plain, lambda path: instantiate(load_config(path))):
        work.write("data/text", "old")
        results.append(run(work.python(body % writing, FILES)))
    assert results[0] == results[1]


def test_calls_on_one_file_wait_where_building_keeps_their_order(work):
    config = work.load("done=write(NAME, 'new'), text=read(NAME), other=len(read('toys.py')) + 0", FILES)
    assert "_target_" in config.done and "_target_" in config.text


def test_a_config_function_that_plain_python_calls_takes_its_turn(work):
    above = f"{ABOVE}\n@neko_cfg\ndef drawn():\n    return [live.random()]\ndef helper():\n    return drawn()"
    path = work.python("first = Net(live)\nreturn dict(second=helper()[0], first=first)", above)
    assert instantiate(load_config(path)) == plain(path)


@pytest.mark.parametrize(
    "waiting, needed",
    [
        ("write(NAME, '${n}')", "f'{os.path.basename(NAME)}{NAME.upper()}{pathlib.Path(NAME).stem}'"),
        ("Caching(NAME, '${n}')", "read(NAME) + ''"),
    ],
)
def test_a_shared_path_alone_makes_no_call_run_early(work, waiting, needed):
    work.write("data/text", "old")
    above = f"{FILES}\nclass Caching:\n    def __init__(self, path, n):\n        write(path, n)"
    assert "_target_" in work.load(f"n='1', x={waiting}, y={needed}", above).x
