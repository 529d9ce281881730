"""One case for each form of syntax in a config function."""

import functools
import traceback

import pytest

from neko_cfg import ConfigError, disable_neko_cfg, explain, instantiate, load_config, neko_cfg, to_dict


@pytest.mark.parametrize(
    "body",
    [
        "x=Box()",
        "x=[Box(), (Box(), {1: Box()})]",
        "x=[Box(n) for n in range(2) if n]",
        "x={n: Box() for n in range(five())}",
        "x=Box() if five() else Crate()",
        "x=0 or Box(), y=1 and Box()",
        "x=[Box()] * 2 + [Crate()]",
        "x=dict(a=Box()) | {'b': Box()}",
        "x=Box(*[Box()], **{'k': Box()})",
        "x=Box(Box() for _ in range(2))",
        "x=tuple(Box() for _ in range(2))",
        "x=dict(zip('ab', [Box(), Box()]))",
        "x=[item for _, item in enumerate([Box()])]",
        "x=Box(dict(a=Box()).values())",
        "x=Box().with_label(Box()).size",
        "x=(kept := Box()), y=kept",
        "x=[Box(), Box()][1:]",
        "x={'_target_': Box}",
        "a, b = Box(), Box()\nreturn dict(x=a, y=b)",
        "x: object = Box()\nreturn dict(x=x)",
        "x = [Box()]\nx += [Box()]\nx.insert(0, Box())\nx.extend([Box()])\nreturn dict(x=x, n=len(x) + 1)",
        "x = {}\nx['a'] = Box()\nx.update(b=Box())\nx.setdefault('c', Box())\nassert 'a' in x\nreturn dict(x=x)",
        "x = Box()\nx['extra'] = Box()\nreturn dict(x=x)",
        "try:\n    x = Box()\nfinally:\n    y = Box()\nreturn dict(x=x, y=y)",
    ],
)
def test_a_stored_call_waits(work, body):
    config = work.load(body)
    assert work.toys.made == []
    instantiate(config)
    assert work.toys.made


@pytest.mark.parametrize(
    "body, value",
    [
        ("x=five() + 1", 6),
        ("a = sorted('ba')\nn = len(a)\na.append('c')\nreturn dict(x=n)", 2),
        ("import copy\na = copy.deepcopy(dict(k=1))\na['k'] = 2\nreturn dict(x=a)", {"k": 2}),
        ("x=not five()", False),
        ("x=1 < five() < 9", True),
        ("x=five() or 1", 5),
        ("x=f'{five():>{five() - 2}}'", "  5"),
        ("x='%d!' % (five(),)", "5!"),
        ("x=pair()[1]", 2),
        ("x=list(range(9))[five()]", 5),
        ("x=list(range(9))[: five() - 3]", [0, 1]),
        ("x=[*pair()]", ["key", 2]),
        ("x={five(): 1}", {5: 1}),
        ("x={five()}", {5}),
        ("x=dict([pair()])", {"key": 2}),
        ("x={5: 'a'}.get(five())", "a"),
        ("x=sum(five() for _ in range(2)) + 0", 10),
        ("x=max([five(), 1]) + 0", 5),
        ("x=[five()] == [5]", True),
        ("(a, b), c = pair(), 1\nreturn dict(x=b)", 2),
        ("n = five()\nn += 1\nreturn dict(x=n)", 6),
        ("n = five()\nwhile n > 2:\n    n -= 1\nreturn dict(x=n)", 2),
        ("n = [five(), 1]\nn.sort()\nreturn dict(x=n)", [1, 5]),
        ("match pair():\n    case (_, n) if five():\n        return dict(x=n)", 2),
        ("n = five()\nreturn dict(x=(lambda: n + 1)() + 0)", 6),
        ("n = five()\nwith disable_neko_cfg:\n    n += 1\nreturn dict(x=n)", 6),
        ("n = int('x')\ntry:\n    n + 1\nexcept ValueError:\n    n = 0\nreturn dict(x=n)", 0),
        ("with open('toys.py') as file:\n    text = file.read(7)\nreturn dict(x=text)", "\nimport"),
    ],
)
def test_a_needed_call_runs(work, body, value):
    assert to_dict(work.load(body)) == {"x": value}


def test_partials_methods_and_attributes_are_stored_as_calls(work):
    toys = work.toys
    config = work.load("a=partial(Box, 1, k=2), b=Box().with_label('x'), c=Box().size")
    assert to_dict(config) == {
        "a": {"_target_": toys.Box, "_args_": [1], "k": 2, "_partial_": True},
        "b": {"_target_": ".with_label", "_self_": {"_target_": toys.Box}, "_args_": ["x"]},
        "c": {"_target_": getattr, "_self_": {"_target_": toys.Box}, "_args_": ["size"]},
    }
    assert isinstance(instantiate(config.a), functools.partial)


def test_a_call_keeps_its_arguments_as_they_were(work):
    built = instantiate(
        work.load("sizes = [1]\nfirst = Box(sizes)\nsizes.append(2)\nreturn dict(a=first, b=Box(sizes), c=sizes)")
    )
    assert built["a"].items == ([1],)
    assert built["b"].items[0] is built["c"]


def test_what_was_read_does_not_see_a_later_change(work):
    built = instantiate(
        work.load("box = Box()\nbefore = box.size\nbox.grow()\nreturn dict(before=before, after=box.size)")
    )
    assert built == {"before": 0, "after": 1}


def test_nothing_deferred_leaks_into_a_real_object(work):
    box = instantiate(
        work.load(
            "box = Box(inner=[])\nbox.options['inner'].append(Crate())\nbox.lid = [Crate()]\nreturn dict(box=box)"
        )
    )["box"]
    assert type(box.options["inner"][0]) is type(box.lid[0]) is work.toys.Crate


def test_a_lambda_shares_the_object_that_it_reads(work):
    built = instantiate(work.load("read = lambda: box\nbox = Box()\nreturn dict(box=box, read=read)"))
    assert built["read"]() is built["box"]


def test_a_helper_sees_the_variable_as_it_was_at_the_call(work):
    body = "values = []\nfor n in range(2):\n    def current():\n        return n\n    values.append(current())\nreturn dict(x=values)"
    assert instantiate(work.load(body)) == {"x": [0, 1]}


def test_a_stored_generator_serves_every_build(work):
    config = work.load("x=sum(five() for _ in range(2))")
    assert [instantiate(config)["x"] for _ in range(2)] == [10, 10]


def test_aliases_are_recognised(work):
    above = "from neko_cfg import neko_cfg as lazy, disable_neko_cfg as eager\ntable = dict\n@lazy\ndef part():\n    return table(box=Box())"
    config = work.load("with eager:\n    now = Crate()\nreturn dict(x=part(), now=now)", above)
    assert to_dict(config.x) == {"box": {"_target_": work.toys.Box}}
    assert work.toys.made == [config.now]


def test_closures_methods_and_private_names_keep_their_meaning():
    width = 3

    class Base:
        def depth(self):
            return 2

    class Recipe(Base):
        __scale = 10

        @neko_cfg
        def part(self, extra=1):
            with disable_neko_cfg:
                now = abs(-extra)
            return dict(call=max(width, super().depth() * self.__scale), now=now)

    assert Recipe().part() == {"call": {"_target_": max, "_args_": [3, 20]}, "now": 1}


def test_a_function_of_a_notebook_cell_is_rewritten(monkeypatch):
    import linecache

    cell = "@neko_cfg\ndef make_cfg():\n    return dict(x=abs(-1))\n"
    monkeypatch.setitem(linecache.cache, "<cell-1>", (len(cell), None, cell.splitlines(True), "<cell-1>"))
    exec(compile(cell, "<cell-1>", "exec"), scope := {"neko_cfg": neko_cfg})
    assert to_dict(load_config(scope["make_cfg"])) == {"x": {"_target_": abs, "_args_": [-1]}}


def test_an_exception_keeps_its_real_place(work):
    error = work.refusal(
        lambda: work.load("n = 1\nreturn dict(x=explode() + 1)"), "main.py:8", "explode() + 1", "on fire"
    )
    frames = [(frame.name, frame.lineno) for frame in traceback.extract_tb(error.__cause__.__traceback__)]
    assert ("make_cfg", 8) in frames


@pytest.mark.parametrize(
    "body, words",
    [
        ("x='${n}' * 2", ["calc", "main.py:7"]),
        ("x='${n}' + 1", ["calc"]),
        ("x=1 if '${n}' else 2", ["calc"]),
        ("x=int('${n}') + 1", ["calc"]),
        ("n = int('${n}')\nreturn dict(x=n + 1)", ["calc", "main.py:8", "main.py:7"]),
        ("x=f'{\"${n}\":>9}'", ["calc"]),
        ("n = '${a}'\nreturn dict(x=lambda: n)", ["plain text to it"]),
        ("x='%.2f' % '${n}'", ["calc"]),
        ("x='???' * 2", ["no value yet"]),
        ("n = Box(k='---')\nreturn dict(x=n.size + 1)", ["cannot delete"]),
        ("x=Bxo()", ["Bxo", "'Box'"]),
        ("x=os.pth", ["'path'"]),
        ("x=Box(n for n in __import__('itertools').count())", ["generator", "100,000"]),
        ("x = []\nx.append(x)\nreturn dict(x=x)", ["contains itself"]),
        ("x=(", ["not valid Python", "main.py:"]),
        ("return [1]", ["make_cfg gives", "return dict"]),
        ("block = disable_neko_cfg\nwith block:\n    return dict()", ["with disable_neko_cfg:"]),
    ],
)
def test_faulty_config_code_is_refused_with_its_line(work, body, words):
    work.refusal(lambda: work.load(body), *words)


def test_a_reference_may_join_text(work):
    body = "root = '${a}'\nreturn dict(a='r', b=root + '/x', c=f'{root}/y', d='%s/z' % root, e=root.upper())"
    assert instantiate(work.load(body)) == {"a": "r", "b": "r/x", "c": "r/y", "d": "r/z", "e": "R"}


def test_only_a_def_can_be_decorated():
    with pytest.raises(ConfigError, match="plain `def`"):
        neko_cfg(lambda: 1)


def test_a_plain_helper_gets_real_objects_from_a_config_function(work):
    above = "@neko_cfg\ndef inner():\n    return Crate()\ndef outer():\n    return Box(inner())"
    built = instantiate(work.load("later=outer(), now=outer().items[0]", above))
    assert type(built["later"].items[0]) is type(built["now"]) is work.toys.Crate


def test_very_many_keywords_keep_their_lines(work):
    keywords = ",\n".join(f"k{number}={number}" for number in range(600))
    work.refusal(lambda: instantiate(work.load(f"{keywords},\nlast='???'")), "main.py:607")
    work.refusal(lambda: work.load(f"{keywords}, k0=1"), "repeated")


@pytest.mark.parametrize("plain", ["", "# global "])  # the word keeps a file from being planned
@pytest.mark.parametrize("mistake", ["Bxo()", "os.pth", "failing()", "dict(1)", "Box(k=Box.absent)"])
def test_a_mistake_inside_a_literal_expression_keeps_its_line(work, plain, mistake):
    above = f"{plain}\n@neko_cfg\ndef failing():\n    return 1 / 0"
    error = work.refusal(lambda: work.load(f"a=Box(),\nb=[\n{mistake}]", above))
    frames = [(frame.name, frame.lineno) for frame in traceback.extract_tb(error.__cause__.__traceback__)]
    assert [line for name, line in frames if name == "make_cfg"][-1] == 12


def test_a_name_is_read_when_python_would_read_it(work):
    above = "n = 1\n@neko_cfg\ndef bump():\n    global n\n    n += 1"
    assert to_dict(work.load("a=n, b=bump(), c=n", above)) == {"a": 1, "b": None, "c": 2}


@pytest.mark.parametrize(
    "value", ["'---'", "GONE", "[1, '---']", "{'_replace_': True}", "Box(_replace_=True)", "[Box(1)]"]
)
def test_a_tree_that_is_taken_uncopied_equals_the_copied_one(work, value):
    work.python("", name="empty")
    taken = work.load(f"x={value}, y=Box(n=1)", "GONE = '---'")
    assert taken == work.load(f"_base_='empty.py', x={value}, y=Box(n=1)", "GONE = '---'")


def test_edits_of_one_load_of_a_function_reach_no_other(work):
    work.write(
        "recipes.py",
        "import neko_cfg, toys\n@neko_cfg.neko_cfg\ndef config():\n    return dict(x=toys.Box(n=1, m=[1]))",
    )
    function = __import__("recipes").config
    for source in (function(), load_config(function)):
        assert (load_config(source, ["x.n=2"]).x.n, load_config(source).x.n) == (2, 1)
    assert load_config(function, ["x.n=2"]).x.n == 2
    assert [setting.value for setting in explain(function, "x.n").history] == ["1"]
