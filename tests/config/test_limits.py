"""Runaway input is refused, and odd input raises nothing but ConfigError."""

import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neko_cfg import ConfigError, check, load_config, to_dict
from neko_cfg.data.keymap import as_arguments, parse_key_map


def doubling(item):
    return {"k0": item, **{f"k{n + 1}": [f"${{k{n}}}"] * 2 if item == [1] else f"${{k{n}}}" * 2 for n in range(60)}}


RUNAWAYS = {
    "nested.yaml": ("a: " + "[" * 50_000 + "]" * 50_000, "100 levels"),
    "nested.json": ('{"a": ' + "[" * 50_000 + "]" * 50_000 + "}", "100 levels"),
    "nested.py": ("a = " + "[" * 150 + "]" * 150, "100 levels"),
    "sum.py": ("def make_cfg():\n    return dict(a=" + "1+" * 20_000 + "1)", "100 levels"),
    "aliases.yaml": (
        "k0: &k0 [1]\n" + "".join(f"k{n + 1}: &k{n + 1} [*k{n}, *k{n}]\n" for n in range(60)),
        "aliases expand",
    ),
    "copies.json": (json.dumps(doubling([1])), "references expand"),
    "texts.json": (json.dumps(doubling("ab")), "characters"),
    "chain.json": (json.dumps({f"k{n}": f"${{k{n + 1}}}" for n in range(5000)}), "lead one to another"),
    "braces.json": (json.dumps({"a": "${a." * 500 + "b" + "}" * 500}), "brackets"),
    "power.json": (json.dumps({"a": "${calc:9 ** 9 ** 9}"}), "bits"),
    "long.json": (json.dumps({"a": "${calc:" + "1+" * 1000 + "1}"}), "longer than"),
    "squares.json": (
        json.dumps({"k0": 99, **{f"k{n + 1}": f"${{calc:${{k{n}}} * ${{k{n}}}}}" for n in range(60)}}),
        "longer than",
    ),
}


@pytest.mark.parametrize("name", RUNAWAYS)
def test_a_runaway_file_is_refused(work, name):
    text, words = RUNAWAYS[name]
    work.refusal(lambda: to_dict(load_config(work.write(name, text))), words)


def test_inheritance_is_limited_in_depth(work):
    for number in range(200):
        work.write(f"{number}.yaml", f"_base_: {number - 1}.yaml\nn: {number}" if number else "n: 0")
    assert load_config("140.yaml").n == 140
    work.refusal(lambda: load_config("199.yaml"), "150 files deep")


def test_a_chain_of_imports_may_be_as_deep(work):
    for number in range(141):
        work.python(
            f"_base_=[f{number - 1}]" if number else "n=0", f"import f{number - 1}" * bool(number), f"f{number}"
        )
    assert load_config("f140.py").n == 0


PIECES = [
    *"ab01.,:=[](){}<>$\\'\" ~+-*#é²\n\0",
    "${",
    "$<",
    "calc:",
    "shared:",
    "oc.env:",
    "oc.select:",
    "---",
    "???",
    "_args_",
    "_append_",
    "_target_",
    "_edits_",
    "_copy_",
    "->",
]
odd_text = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
BASE = {"a": {"b": [1, {"a": "text"}], "0": None}, "b": "${a}"}


@settings(max_examples=400)
@given(st.sampled_from(["", "a=", "b.b.", "+a.", "a.b."]), odd_text, st.sampled_from(["", "=1", "=[1]"]))
def test_a_runaway_override_is_refused(start, text, end):
    with contextlib.suppress(ConfigError):
        assert isinstance(to_dict(load_config(BASE, [start + text + end])), dict)


@settings(max_examples=400)
@given(st.sampled_from(["%s", "${%s}", "${calc:%s}", "${shared:%s}", "$<%s>"]), odd_text)
def test_runaway_references_are_refused(form, text):
    with contextlib.suppress(ConfigError):
        assert to_dict(load_config(BASE | {"x": form % text}))["b"] == BASE["a"]


@given(st.lists(odd_text | st.builds("{} -> {}".format, odd_text, odd_text), max_size=3))
def test_any_key_map_is_read_or_refused(texts):
    with contextlib.suppress(ConfigError):
        assert sum(map(len, as_arguments(parse_key_map(texts)))) == len(texts)


def test_texts_are_limited_together(work):
    texts = {"a": "x" * 100_000} | {f"b{n}": "${a}" * 9 for n in range(2000)}
    (problem,) = check(texts)
    assert "10,000,000 characters" in str(problem)


def test_a_resolver_that_reads_other_keys_reads_each_once():
    sums = {"a0": 1} | {f"a{n + 1}": "${calc:" + "+".join([f"${{oc.select:a{n}}}"] * 5) + "}" for n in range(14)}
    assert to_dict(load_config(sums))["a14"] == 5**14


def test_copies_through_a_resolver_count(work):
    lists = {"a0": [1]} | {f"a{n + 1}": [f"${{oc.select:a{n}}}"] * 200 for n in range(3)}
    work.refusal(lambda: to_dict(load_config(lists)), "references expand")


def test_many_mistakes_are_all_reported_with_few_searches():
    problems = check({f"key{n}": f"${{kye{n}}}" for n in range(500)})
    assert len(problems) == 500 and "'key0'" in problems[0].fix
    assert sum(bool(problem.fix) for problem in problems) <= 20
