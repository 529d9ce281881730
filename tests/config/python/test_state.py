"""Calls that share an object or a variable give what plain Python gives, or are refused."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neko_cfg import instantiate, load_config, show, to_dict

ABOVE = """
import collections, dataclasses, heapq, io, random
from functools import partial
class Counter:
    def __init__(self):
        self.n, self.table = 0, None
    def bump(self, by=1):
        self.n += by
        return self.n
    def twice(self):
        return self.bump() + self.bump()
    def peek(self):
        return self.n
    def cached(self):
        if self.table is None:
            self.table = [1]
        return self.table
    def frozen(self):
        self.is_frozen = True
        return self
    __call__ = bump
class Holder:
    def __init__(self, counter):
        self.counter = counter
    def bump_inner(self):
        return self.counter.bump()
class Seen(int):
    def __new__(cls, counter):
        return int.__new__(cls, counter.n)
@dataclasses.dataclass(init=False)
class Numbered:
    n: int
    count = 0
    def __init__(self):
        Numbered.count += 1
        self.n = Numbered.count
live, names, total = Counter(), [], 0
def fresh():
    global total
    total += 1
    return total
def current():
    return total
def note(name):
    names.append(name)
    return len(names)
def push(items, item):
    kept = items
    kept.append(item)
    return len(kept)
def bump(counter):
    return counter.bump()
def bump_all(*counters):
    for counter in counters:
        counter.n += 1
    return counters[0].n
class Child(Counter):
    def __init__(self):
        super().__init__()
        self.source, self.numbers = random.Random(0), iter(range(99))
    def bump(self):
        return super().bump()
    def draw(self):
        return self.source.random()
    def take(self):
        return next(self.numbers)
    tick = property(bump)
def grow(items):
    items += [0]
    return len(items)
def bump_part(parts):
    return parts["c"].bump()
bump_live = partial(bump, live)
def make():
    return Counter()
"""
# For each kind of state: the lines that make it, and expressions that change or read it.
KINDS = [
    ("c = Counter()", ["c.bump()", "c.twice()", "c()", "bump(c)", "bump_all(c)", "c.peek()", "c.n", "Seen(c)"]),
    ("m = make()\nh = Holder(m)", ["m.bump()", "h.bump_inner()", "m.n", "h.counter.n"]),
    ("", ["live.bump()", "bump(counter=live)", "bump_live()", "live.peek()", "live.n", "Seen(live)"]),
    ("c = Child()", ["c.bump()", "c.tick", "c.draw()", "c.take()"]),
    ("c = Counter()\nf = partial(bump, c)", ["f()", "bump_part(dict(c=c))"]),
    ("", ["fresh()", "current()", "total"]),
    ("", ["note(1)", "len(names)", "(names.append(2) or 0)"]),
    ("", ["Numbered()", "Numbered.count"]),
    ("x = [1, 2, 3, 4, 5, 6]", ["push(x, 9)", "grow(x)", "heapq.heappop(x)", "len(x)"]),
    ("s = set()", ["s.add(len(s) + 0)", "sorted(s)"]),
    ("d = collections.OrderedDict()", ["d.setdefault('a', 1)", "d.setdefault('a', 2)", "len(d)"]),
    ("text = io.StringIO()", ["text.write('a')", "text.getvalue()"]),
    ("k = 0\ndef inner():\n    nonlocal k\n    k += 1\n    return k", ["inner()", "k"]),
]


def assert_as_python(work, body):
    path = work.python(body, ABOVE)
    exec(path.read_text(), scope := {})
    expected = repr(scope["make_cfg"]())
    assert repr(instantiate(load_config(path))) == expected, body


@pytest.mark.parametrize("start, uses", KINDS, ids=[uses[0] for _, uses in KINDS])
def test_any_two_uses_keep_their_order(work, start, uses):
    for first, second in itertools.product(uses, repeat=2):
        assert_as_python(work, f"{start}\nfirst = {first}\nsecond = {second}\nreturn dict(second=second, first=first)")


@st.composite
def programs(draw):
    start, uses = draw(st.sampled_from(KINDS))
    lines = draw(
        st.lists(st.tuples(st.sampled_from(["%s", "%s", "[%s]", "(%s or 0)"]), st.sampled_from(uses)), max_size=5)
    )
    names = draw(st.permutations([f"v{index}" for index in range(len(lines))]))[draw(st.integers(0, 1)) :]
    assignments = [f"v{index} = {form % use}" for index, (form, use) in enumerate(lines)]
    return "\n".join([start, *assignments, f"return dict({', '.join(f'{name}={name}' for name in names)})"])


@settings(max_examples=150)
@given(body=programs())
def test_so_do_many_whether_stored_needed_or_dropped(work, body):
    assert_as_python(work, body)


@pytest.mark.parametrize(
    "body",
    [
        "c = Counter()\nseen = Seen(c)\nc.n = 5\nreturn dict(seen=seen)",
        "c = Counter()\ndropped = c.bump()\nreturn dict(n=vars(c)['n'])",
        "os.environ['ORDER'] = 'old'\nold = os.getenv('ORDER')\nos.environ['ORDER'] = 'new'\nreturn dict(x=old)",
    ],
)
def test_so_do_assignments(work, body, monkeypatch):
    monkeypatch.setenv("ORDER", "")
    assert_as_python(work, body)


def test_a_dropped_change_is_made(work):
    assert instantiate(work.load("c = Counter()\ndropped = c.bump()\nreturn dict(c=c)", ABOVE))["c"].n == 1


@pytest.mark.parametrize(
    "body",
    [
        "x=Counter().frozen().bump()",
        "c = Counter().frozen()\nreturn dict(x=Seen(c), y=Holder(c))",
        "c = Counter()\nfirst, second = c.peek(), c.cached()\nreturn dict(y=second, x=first)",
        "c = Counter()\nheld = Holder(c)\nc.n = 2\nreturn dict(x=held)",
        "x=fresh()",
        "x=push([], 1)",
        "x=Box(), y=Box()",
        "x=Counter().bump('${y}'), y=1",
    ],
)
def test_what_cannot_come_out_of_order_still_waits(work, body):
    assert "_target_" in to_dict(work.load(body, ABOVE))["x"]


@pytest.mark.parametrize(
    "start, call",
    [
        ("c = Counter()", "c.bump(%s)"),
        ("", "live.bump(%s)"),
        ("r = random.Random(0)", "r.randint(0, %s)"),
        ("", "random.randint(0, %s)"),
    ],
)
@pytest.mark.parametrize("second", ["9", "'${n}'"])
def test_a_call_that_waits_for_a_reference_is_never_overtaken(work, start, call, second):
    first = call % "'${n}'"
    body = f"{start}\nfirst = {first}\nsecond = {call % second}\nreturn dict(n=9, second=second, first=first)"
    work.refusal(lambda: work.load(body, ABOVE), f"first = {first}", "Python variable")


def test_a_written_config_keeps_them_waiting(work):
    work.write("parts.py", ABOVE)
    config = work.load(
        "first = Numbered()\nlast = Numbered()\nreturn dict(a=first, b=last, c=last)", "from parts import *"
    )
    again = load_config(work.write("written.py", show(config, format="py")))
    assert [part.n for part in instantiate(again).values()] == [1, 2, 2]
    assert "call waits" not in show(work.load("x=Counter().frozen().frozen()", "from parts import *"), format="py")
