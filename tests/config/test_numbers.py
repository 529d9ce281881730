"""A number that a call gave is reused while the call is the same, and only then."""

import json

import pytest

from neko_cfg import Builder, load_config, show
from neko_cfg.config.numbers import with_recipes
from neko_cfg.config.tools.own_modules import own_modules

ABOVE = "import toys\nscale = 2.0\ndef drawn(x, by=0.5):\n    Box()\n    return x * scale + len(toys.made)"
BODY = "rate=1, a=drawn('${rate}'), b=drawn(len('n${a}')), c=drawn(five()), copy='${c}', text=str(1), huge=float('inf')"


def first_build(work):
    config = work.load(BODY, ABOVE)
    build = Builder(config)
    return config, build(config), json.loads(json.dumps(build.numbers()))


def test_numbers_are_listed_by_key_path(work):
    _, built, numbers = first_build(work)
    values = {key: entry["value"] for key, entry in numbers.items()}
    assert values == {"a": 3.0, "b": built["b"], "c": built["c"], "b._args_.0": 4, "c._args_.0": 5}


def test_they_are_reused_by_the_written_config_and_handed_on(work):
    config, built, numbers = first_build(work)
    again = load_config(work.write("written.py", show(config, format="py")))
    build = Builder(again, numbers=numbers)
    assert (build(again), len(work.toys.made), build.numbers()) == (built, 3, numbers)


@pytest.mark.parametrize("override, changed", [("rate=2", {"a", "b", "rate"}), ("c=7", {"c", "copy"})])
def test_a_call_whose_input_changed_is_made_again(work, override, changed):
    _, built, numbers = first_build(work)
    config = load_config("main.py", [override])
    again = Builder(config, numbers=numbers)(config)
    assert {key for key in built if again[key] != built[key]} == changed


def test_bare_numbers_get_their_recipes_from_the_config(work):
    _, _, numbers = first_build(work)
    assert with_recipes(load_config("main.py"), {key: entry["value"] for key, entry in numbers.items()}) == numbers


def test_own_modules_are_found_without_running_them(work):
    work.write("nets/__init__.py", "from . import blocks")
    work.write("nets/blocks.py", "import json, yaml\ndef late():\n    import lazily\nraise SystemExit")
    for name in ("nets/big", "nets/unused", "lazily", "registers", "unrelated"):
        work.write(f"{name}.py", "raise SystemExit")
    work.write("base.yaml", "x: {_target_: nets.big.Net}\ncustom_imports: [registers]\nname: unrelated.py")
    work.python("y=1", name="parent")
    found = own_modules(work.load("_base_=['base.yaml', parent]", "import parent"))
    names = ["lazily", "nets/__init__", "nets/big", "nets/blocks", "registers", "toys"]
    assert found == [str(work.root / f"{name}.py") for name in names]
