import pytest
from omegaconf import OmegaConf

from neko_cfg import instantiate, load_config, to_dict, to_omegaconf

CONTEXT = dict(n=4, key="deep", word="cat", sizes=[1, dict(deep=2)], group=dict(deep=3), number={7: "seven"})


@pytest.mark.parametrize(
    "text, value",
    [
        ("${n}", 4),
        ("${ n }", 4),
        ("${sizes[1].deep}", 2),
        ("${sizes.-1.deep}", 2),
        ("${number.7}", "seven"),
        ("$<.n>", 4),
        ("${word}s: $<n> > 3", "cats: 4 > 3"),
        ("${group.${key}}", 3),
        ("$<group.$<key>>", 3),
        ("$<calc:$<n> / 8>", 0.5),
        ("${calc:'max(${n}, 2) ** (1 + 1)'}", 16),
        ("${calc:${calc:-${n}} ** 2}", 16),
        ("${oc.env:NEKO_TEST}/x", "from the environment/x"),
        ("${oc.env:NEKO_UNSET,${word}}", "cat"),
        ("${oc.select:absent,5}", 5),
        ("${oc.select:group}", {"deep": 3}),
        ("${oc.decode:'[1, ${n}]'}", [1, 4]),
        ("${oc.dict.keys:group}", ["deep"]),
        ("${import:builtins.int}", int),
        ("\\${n} is ${n}", "${n} is 4"),
        ("\\\\${n}", "\\4"),
        ("C:\\data\\$5", "C:\\data\\$5"),
    ],
)
def test_each_form_gives_its_value(text, value, monkeypatch):
    monkeypatch.setenv("NEKO_TEST", "from the environment")
    assert to_dict(load_config(CONTEXT | {"x": text}))["x"] == value


@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_a_users_resolver_is_asked():
    OmegaConf.register_new_resolver("sibling", lambda name, *, _parent_: _parent_[name] + 1, replace=True)
    assert load_config({"a": {"n": "${calc:1 + 1}", "x": "${sibling:n}"}}).a.x == 3


def test_arguments_count_as_a_level_and_go_by_name(work):
    built = instantiate(work.load("n=3, layer=Layer('${...n}', '${..bias}', bias=7), width='${layer.inputs}'"))
    assert (built["layer"].inputs, built["layer"].outputs, built["width"]) == (3, 7, 3)


def test_a_copy_keeps_its_own_sharing(work):
    built = instantiate(
        work.load(
            "inner = Box()\nreturn dict(a=Box(inner, inner, tied='${shared:._args_.0}'), b='${a}', c='${shared:b}')"
        )
    )
    copy = built["b"]
    assert copy.items[0] is copy.items[1] is copy.options["tied"] is not built["a"].items[0]
    assert built["c"] is copy


def test_a_computed_number_is_computed_once(work):
    config = work.load(
        "early='${calc:${n} + 100}', again='${n}', n=counted()",
        "numbers = iter(range(9))\ncounted = lambda: next(numbers)",
    )
    assert to_dict(config)["early"] == "${calc:${n} + 100}"  # nothing is built
    assert config.early == 100
    assert instantiate(config) == {"early": 100, "again": 0, "n": 0}


@pytest.mark.parametrize(
    "body, words",
    [
        ("group=dict(size=1), x='${group.szie}'", ["x:", "main.py:7", "'size'"]),
        ("group=dict(size=1, x='${size}')", ["${.size}"]),
        ("x='${...n}'", ["above the root"]),
        ("n=[1], x='${n.4}'", ["1 items"]),
        ("n=1, x='${n.m}'", ["finished int"]),
        ("a='${b}', b='-${c}', c='${a}'", ["a -> b -> c -> a"]),
        ("a=dict(x='${b}'), b=dict(y='${a}')", ["circle"]),
        ("a=Box('${shared:a}')", ["circle"]),
        ("a=dict(x='in ${a}')", ["circle"]),
        ("x='${open'", ["cannot read the reference"]),
        ("x='cc $< -o'", ["cannot read the reference", "escape"]),
        ("x='${oc.evn:A}'", ["'oc.env'"]),
        ("x='${oc.env:NEKO_UNSET}'", ["NEKO_UNSET", "default"]),
        ("x='${calc:${oc.env:PATH} + 1}'", ["${oc.env:PATH} is not one"]),
        ("x='${calc:1 / 0}'", ["ZeroDivisionError"]),
        ("x='${calc:\"__import__(1)\"}'", ["__import__"]),
        ("x='${calc:\"(1).real\"}'", ["not arithmetic"]),
        ("box=Box(), x='a ${box}'", ["gives a Box"]),
        ("box = Box()\nbox.grow()\nreturn dict(a=box, x='${a}')", ["cannot copy", "${shared:a}", "main.py:8"]),
        ("group=dict(x='???')", ["group.x=VALUE"]),
    ],
)
def test_a_faulty_reference_is_refused_with_its_fix(work, body, words):
    work.refusal(lambda: instantiate(work.load(body)), *words)


def test_a_config_goes_to_omegaconf_and_back(work):
    config = work.load("box = Box(k='$<n>')\nreturn dict(n=1, m='${calc:${n} + 1}', a=box, b=box, layer=Layer(1, 2))")
    converted = to_omegaconf(config)
    assert (converted.m, converted.b.k, converted.layer._target_) == (2, 1, "toys.Layer")
    built = instantiate(load_config(converted))
    assert built["a"] is built["b"]
    assert instantiate(converted.a).options == {"k": 1}


@pytest.mark.parametrize(
    "function",
    [
        lambda section: section.width,
        lambda section: section.double,
        lambda section: section.sizes[1].n,
        lambda section: [type(section).__name__, type(section.sizes).__name__, section._target_],
        lambda section: section.text,
    ],
)
def test_a_resolver_gets_a_section_as_omegaconf_gives_it(function, monkeypatch):
    from omegaconf import OmegaConf
    from omegaconf.basecontainer import BaseContainer

    from neko_cfg.config.exchange import register

    monkeypatch.setattr(BaseContainer, "_resolvers", dict(BaseContainer._resolvers))
    register("part", function)
    model = {
        "_target_": "collections.OrderedDict",
        "width": 8,
        "double": "${.width}${.width}",
        "sizes": [1, {"n": "${n}"}],
    }
    config = {"n": 3, "model": model | {"later": "???", "text": "\\${n}"}, "v": "${part:${model}}"}
    assert instantiate(load_config(config).v) == OmegaConf.create(config).v
