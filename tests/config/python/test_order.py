"""Calls whose results depend on when they run give what plain Python gives."""

import pytest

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
