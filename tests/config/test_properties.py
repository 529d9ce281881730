"""Generated configs, against plain Python, against OmegaConf, and against their own written forms."""

import functools

import omegaconf
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from omegaconf import OmegaConf

from neko_cfg import instantiate, load_config, show, to_dict

NAMES = ["v0", "v1", "v2"]
LITERALS = [
    "1",
    "2.5",
    "None",
    "True",
    "'text'",
    "'图像'",
    "Box",
    "Colour.RED",
    "five()",
    "five() * 2",
    "f'{five()}!'",
    "-1e999",
    "'1e3'",
]
FORMS = [
    "[{0}, {1}]", "({0},)", "dict(a={0}, b={1})", "{{1: {0}, 'a b': {1}}}", "Box({0}, k={1})", "Crate(*[{0}], **dict(k={1}))",
    "partial(Box, {0})", "Box({0}).with_label({1})", "Box({0}, {1}).size", "({0} if five() > 1 else {1})", "(None or {0})",
    "([{0}] + [{1}])", "([{0}] * 2)", "[{0} for _ in range(2)]", "[{0}, {1}][1]", "tuple([{0}])", "dict(zip('ab', [{0}, {1}]))",
]  # fmt: skip
NEEDING = [
    "assert Box({0}).size",
    "scratch = Box()\nscratch.kept = {0}\nnote.append(scratch)",
    "note.append({0})",
    "note += [{0}]",
]

DRAWS = ["source.random()", "next(count)", "next(letters, None)", "live.randrange(99)", "draw(source)", "noise()", "scaled", "twice()"]  # fmt: skip
TRYING = [
    "try:\n    note.append([{0}, int('many')])\nexcept ValueError:\n    note.append('caught')",
    "try:\n    tried = {0}\nexcept ValueError:\n    tried = None\nnote.append(tried)",
    "unused = {0}",
]
PARENT = """
import itertools, random
factor = %d
scaled = factor * 2
count, live = itertools.count(), random.Random(factor)
def twice(value=scaled):
    return 2 * value
def draw(source):
    return source.random()
def noise():
    return live.random()
"""


def expressions(names):
    leaves = st.sampled_from(LITERALS + names * 4)
    return st.recursive(leaves, lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner), max_leaves=6)


@st.composite
def programs(draw, statements, leaves=()):
    lines = ["note = []", *["source, letters = random.Random(0), iter('abc')"] * bool(leaves)]
    leaves = list(leaves)
    for index, name in enumerate(NAMES):
        lines.append(f"{name} = {draw(expressions(leaves + NAMES[:index]))}")
        if draw(st.booleans()):
            lines.append(draw(st.sampled_from(statements)).format(draw(expressions(leaves + NAMES[: index + 1]))))
    return "\n".join(
        [
            *lines,
            f"return dict(x={draw(expressions(leaves + NAMES))}, y={draw(expressions(leaves + NAMES))}, note=note)",
        ]
    )


def shape(value, seen, shared_types):
    """Values, types and sharing, as something that `==` can compare."""
    if isinstance(value, functools.partial):
        parts = [value.func, *value.args]
    elif hasattr(value, "options"):
        parts = [*value.items, *vars(value)["options"].items(), getattr(value, "kept", None)]
    elif isinstance(value, (list, tuple, dict)):
        parts = list(value.items() if isinstance(value, dict) else value)
    else:
        return type(value), value
    if not isinstance(value, (list, tuple, dict)) or isinstance(value, shared_types):
        if id(value) in seen:
            return "again", seen[id(value)]
        seen[id(value)] = len(seen)
    return type(value), [shape(part, seen, shared_types) for part in parts]


@settings(max_examples=250)
@given(body=programs(NEEDING))
def test_a_config_means_what_its_python_means(work, body):
    path = work.python(body)
    exec(path.read_text(), scope := {})
    expected, built = scope["make_cfg"](), instantiate(load_config(path))
    assert shape(built, {}, (list, dict)) == shape(expected, {}, (list, dict))


@settings(max_examples=150)
@given(body=programs(NEEDING + TRYING, DRAWS))
def test_so_it_does_with_draws_try_and_a_variable_that_a_child_sets(work, body):
    path = work.python(body, PARENT % 5, name="plain")
    exec(path.read_text(), scope := {})
    work.python(body, PARENT % 1, name="base")
    expected, built = scope["make_cfg"](), instantiate(work.load("_base_=[base]", "import base\nbase.factor = 5"))
    assert shape(built, {}, (list, dict)) == shape(expected, {}, (list, dict))


@settings(max_examples=120)
@given(body=programs(NEEDING[2:]), format=st.sampled_from(["py", "yaml"]))
def test_a_written_config_loads_to_an_equal_one(work, body, format):
    config = work.load(body)
    again = load_config(work.write(f"written.{format}", show(config, format=format)))
    shared_types = (list, dict) if format == "py" else ()  # YAML keeps the sharing of calls only
    assert shape(instantiate(again), {}, shared_types) == shape(instantiate(config), {}, shared_types)
    assert show(again, format=format) == show(config, format=format)


keys = st.sampled_from("abc")
scalars = st.sampled_from([1, 2.5, True, None, "text"])
references = st.builds(
    lambda form, dots, path: form % ("." * dots + ".".join(path)),
    st.sampled_from(["${%s}", "${%s}", "<${%s}>"]),
    st.sampled_from([0, 0, 1, 2]),
    st.lists(keys, min_size=1, max_size=2),
)


def trees(leaves):
    values = st.recursive(
        leaves, lambda inner: st.dictionaries(keys, inner) | st.lists(inner, max_size=2), max_leaves=5
    )
    return st.fixed_dictionaries(dict.fromkeys("ab", values), optional={"c": values})


@settings(max_examples=250)
@given(parent=trees(scalars), child=trees(scalars | scalars | references))
def test_merging_and_references_agree_with_omegaconf(parent, child):
    try:
        expected = OmegaConf.to_container(OmegaConf.merge(parent, child), resolve=True)
    except (omegaconf.errors.OmegaConfBaseException, TypeError, RecursionError):
        expected = None
    # OmegaConf puts a container into text with its references unresolved.
    assume(expected is not None and "${" not in repr(expected))
    assert repr(to_dict(load_config({"_base_": [parent], **child}))) == repr(expected)


@settings(max_examples=60)
@given(body=programs(NEEDING[2:]))
def test_planned_expressions_equal_compiled_ones(work, body):
    body = body.replace(", k=", ",\n k=").replace(", b=", ",\n b=")  # so that lines tell origins apart
    planned, compiled = (work.load(body, comment) for comment in ("#", "# global names keep a file from being planned"))
    assert show(planned) == show(compiled)
